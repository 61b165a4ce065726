//! Servers that share one PostgreSQL database.

use std::time::Duration;

use serde_json::json;
use sidetone::{Item, Server};
use testbed::{MODERN, Postgres};

use crate::subscriptions::{listen, subscribe};
use crate::support::*;
use crate::workshop::*;

on_stores!([postgres] {
    any_replica_polls_answers_and_cancels_a_task,
    a_change_reaches_subscribers_on_other_replicas,
    so_does_one_whose_uri_is_too_long_for_a_notification,
});

/// Its workers never renew their leases, so only a notice makes them look at the store.
async fn replica(store: &Store) -> Server<Shop> {
    store.server_with(|limits| limits.task_lease = Duration::from_secs(3_600)).await
}

async fn any_replica_polls_answers_and_cancels_a_task(store: Store) {
    let (home, other) = (replica(&store).await, replica(&store).await);
    let (mut creator, mut client) = (connect(&home, MODERN).await, connect(&other, MODERN).await);
    let task = create(&mut creator, "ask").await;
    listen(&mut client, json!({ "taskIds": [task["taskId"]] })).await;
    for (key, name) in [("first", "Ada"), ("second", "Bo")] {
        client.take(|notice| notice["params"]["inputRequests"][key].is_object()).await;
        update(&mut client, &task, key, named(name)).await;
    }
    client.take(|notice| notice["params"]["status"] == "completed").await;
    assert_eq!(text(&mut client, &task).await, "Ada and Bo");

    let task = create(&mut creator, "work").await;
    poll_until(&mut client, &task, |state| state["statusMessage"] == "halfway").await;
    client.result("tasks/cancel", task).await;
    home.state().until_running(0).await;
}

async fn a_change_reaches_subscribers_on_other_replicas(store: Store) {
    let (home, other) = (replica(&store).await, replica(&store).await);
    let _serving = Site::new(&home);
    for era in ERAS {
        let mut client = connect(&other, era).await;
        subscribe(&mut client, &["test://it's"]).await;
        // The first may only say that the replica has begun to listen.
        for _ in 0..3 {
            home.resource_updated("test://it's");
            home.list_changed(Item::Tool("new".into()));
            assert_eq!(client.expect("notifications/resources/updated").await["params"]["uri"], "test://it's");
            client.expect("notifications/tools/list_changed").await;
        }
    }
}

async fn so_does_one_whose_uri_is_too_long_for_a_notification(store: Store) {
    let (home, other) = (replica(&store).await, replica(&store).await);
    let _serving = Site::new(&home);
    let [first, second] = ["1", "2"].map(|end| format!("test://{}{end}", "é".repeat(4_090)));
    let mut client = connect(&other, MODERN).await;
    subscribe(&mut client, &[&first, &second]).await;
    // Once this has come, the replica is listening.
    home.list_changed(Item::Tool("new".into()));
    client.expect("notifications/tools/list_changed").await;

    for _ in 0..3 {
        home.resource_updated(&second);
        client.take(|notice| notice["params"]["uri"] == second).await;
    }
    let of_first = client.unclaimed.iter().filter(|notice| notice["params"]["uri"] == first);
    assert!(of_first.count() <= 1, "only the start of listening may tell of what has not changed");
}

#[tokio::test]
async fn a_crash_of_the_database_loses_no_result_and_subscribers_are_told_to_look_again() {
    let Some(cluster) = Postgres::start() else { return };
    let store = Store::Sql(cluster.database());
    let mut subscriber = connect(&replica(&store).await, MODERN).await;
    subscribe(&mut subscriber, &[]).await;
    let subscriber = tokio::sync::Mutex::new(subscriber);
    crate::databases::ride_out(&store, async |begins| {
        if begins {
            return cluster.crash();
        }
        let mut subscriber = subscriber.lock().await;
        subscriber.result("tools/list", json!({})).await;
        subscriber.unclaimed.clear();
        cluster.resume();
        subscriber.expect("notifications/tools/list_changed").await;
    })
    .await;
}
