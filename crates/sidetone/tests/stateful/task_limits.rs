//! Caps, lifetimes and rates.

use std::time::Duration;

use serde_json::json;
use sidetone::{Context, Progress, Result, Tool};
use testbed::{LEGACY, MODERN, eventually};

use crate::support::*;
use crate::workshop::*;

on_stores!([memory, sqlite, postgres] {
    tasks_past_the_cap_wait_in_the_store_up_to_a_limit,
    one_caller_at_its_cap_does_not_hold_up_another,
    a_finished_task_expires_and_a_running_one_does_not,
});

async fn tasks_past_the_cap_wait_in_the_store_up_to_a_limit(store: Store) {
    let server = store.server_with(|limits| (limits.running_tasks, limits.waiting_tasks) = (2, 3)).await;
    for era in ERAS {
        let (mut client, mut tasks, before) = (connect(&server, era).await, Vec::new(), server.state().started());
        for count in 1..=5 {
            tasks.push(create(&mut client, "work").await);
            server.state().until_running(count.min(2)).await;
        }
        assert_error(&client.request("tools/call", task_call("work", "")).await, -31429, "3 tasks that wait");
        client.result("tasks/cancel", tasks.pop().unwrap()).await;
        assert_eq!(server.state().started() - before, 2);

        server.state().let_through(4);
        for task in &tasks {
            assert_eq!(text(&mut client, task).await, "done");
        }
        assert_eq!(server.state().started() - before, 4, "the cancelled task never starts");
    }
}

async fn one_caller_at_its_cap_does_not_hold_up_another(store: Store) {
    let server = store.server_with(|limits| limits.caller_running_tasks = 1).await;
    let site = Site::new(&server);
    let (mut ada, mut bo) = (site.client("ada", MODERN).await, site.client("bo", MODERN).await);
    let tasks = [create(&mut ada, "work").await, create(&mut ada, "work").await];
    let other = create(&mut bo, "echo").await;
    assert_eq!(text(&mut bo, &other).await, "hello");
    server.state().until_running(1).await;
    assert_eq!(server.state().started(), 1);
    server.state().let_through(2);
    assert_eq!(text(&mut ada, &tasks[1]).await, "done");
}

async fn a_finished_task_expires_and_a_running_one_does_not(store: Store) {
    let server = store.server_with(|limits| limits.task_lifetime = Duration::from_millis(100)).await;
    let mut clients = [connect(&server, MODERN).await, connect(&server, LEGACY).await];
    let running = create(&mut clients[0], "work").await;
    for client in &mut clients {
        let finished = create(client, "echo").await;
        let error = async || client.request("tasks/get", finished.clone()).await.get("error").cloned();
        let expired = eventually("the task expires", error).await;
        assert_eq!(expired, client.request("tasks/get", json!({ "taskId": "unknown" })).await["error"]);
    }
    let state = get(&mut clients[0], &running).await;
    assert!(state["status"] == "working" && state["ttlMs"].as_u64() > Some(200), "{state}");
    if let Store::Sql(database) = &store {
        let only_running = async || {
            let ids = database.run("SELECT id FROM sidetone_tasks").await;
            (json!(ids) == json!([running["taskId"]])).then_some(())
        };
        eventually("the expired rows are removed", only_running).await;
    }
}

#[tokio::test]
async fn a_legacy_client_may_ask_for_a_shorter_life_but_not_a_longer_one() {
    let mut client = connect(&builder().build().unwrap(), LEGACY).await;
    for (asked, given) in [(600_000, 600_000), (u64::MAX, 86_400_000)] {
        let created = client.result("tools/call", json!({ "name": "work", "task": { "ttl": asked } })).await;
        assert_eq!(created["task"]["ttl"], given);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_polls_far_too_fast_is_limited_and_recovers() {
    let server = builder().limits(|limits| (limits.task_poll_burst, limits.task_polls_per_second) = (20, 5));
    let mut client = connect(&server.build().unwrap(), MODERN).await;
    let task = create(&mut client, "work").await;
    for _ in 0..20 {
        get(&mut client, &task).await;
    }
    assert_error(&client.request("tasks/get", task.clone()).await, -31429, "5 task polls a second");
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(get(&mut client, &task).await["status"], "working");
}

#[tokio::test(start_paused = true)]
async fn writes_of_progress_are_throttled_for_each_task_and_for_all_together() {
    async fn chatty(cx: Context<Shop>, _: ()) -> Result<()> {
        for step in 1..=1_000 {
            cx.progress(Progress::new(step));
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
    for (tasks, expected) in [(1, 18..=23), (8, 4..=8)] {
        let server = builder().tool(Tool::new("chatty", "Reports for ten seconds").task(), chatty).limits(|limits| {
            (limits.task_poll_interval, limits.task_writes_per_second) = (Duration::from_millis(500), 4);
        });
        let (mut client, mut last) = (connect(&server.build().unwrap(), MODERN).await, json!({}));
        for _ in 0..tasks {
            last = create(&mut client, "chatty").await;
        }
        crate::subscriptions::listen(&mut client, json!({ "taskIds": [last["taskId"]] })).await;
        client.take(|notice| notice["params"]["status"] == "completed").await;
        assert!(expected.contains(&client.unclaimed.len()), "{} writes among {tasks}", client.unclaimed.len());
    }
}
