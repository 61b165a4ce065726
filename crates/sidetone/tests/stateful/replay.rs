//! Resuming a legacy HTTP stream with `Last-Event-ID`.

use serde_json::{Value, json};
use sidetone::{Context, Level, Limits, Result, Server, Tool};
use testbed::http::{Event, Response};
use testbed::{BareClient, LEGACY, MODERN, text_of};
use tokio::sync::Semaphore;

use crate::support::*;

/// Logs 1, 2 and 3, and waits to be let through before it logs 4 and returns.
async fn count(cx: Context<Semaphore>, _: ()) -> Result<&'static str> {
    (1..=3).for_each(|number| cx.log(Level::Info, number.to_string()));
    cx.state().acquire().await?.forget();
    cx.log(Level::Info, "4");
    Ok("done")
}

async fn session(limits: impl FnOnce(&mut Limits)) -> (Server<Semaphore>, Site, BareClient) {
    let builder = Server::builder("replay", "0").state(Semaphore::new(0)).limits(limits);
    let server = builder.tool(Tool::new("count", "Counts"), count).build().unwrap();
    let site = Site::new(&server);
    let mut client = site.client("ada", LEGACY).await;
    client.result("logging/setLevel", json!({ "level": "info" })).await;
    (server, site, client)
}

async fn call(client: &mut BareClient) -> Response {
    client.post("tools/call", json!({ "name": "count" })).await
}

async fn next_id(stream: &mut Response) -> String {
    stream.next().await.unwrap().id.unwrap()
}

fn said(events: &[Event]) -> Vec<&str> {
    fn text(event: &Event) -> &str {
        event.message["params"]["data"].as_str().unwrap_or_else(|| text_of(&event.message["result"]))
    }
    events.iter().map(text).collect()
}

#[tokio::test]
async fn a_cut_stream_goes_on_from_its_last_event_with_nothing_lost_or_repeated() {
    let (server, _site, mut client) = session(|_| {}).await;
    let mut stream = call(&mut client).await;
    assert_eq!(stream.next().await.unwrap().message, Value::Null, "the first event only gives an id");
    let after_one = next_id(&mut stream).await;
    drop(stream);

    let resumed = client.get(Some(&after_one)).await;
    server.state().add_permits(1);
    assert_eq!(said(&resumed.rest().await), ["2", "3", "4", "done"]);
}

#[tokio::test]
async fn a_result_waits_for_a_client_that_was_away_and_other_streams_are_not_replayed() {
    let (server, _site, mut client) = session(|_| {}).await;
    let start = next_id(&mut call(&mut client).await).await;
    server.state().add_permits(2);
    call(&mut client).await.rest().await;
    testbed::until("both calls have ended", || server.stats().in_flight == 0).await;

    let events = client.get(Some(&start)).await.rest().await;
    assert_eq!(said(&events), ["1", "2", "3", "4", "done"]);
    assert_eq!(client.get(Some(&start)).await.rest().await, events);
    assert_eq!(client.get(events[4].id.as_deref()).await.status, 204);
}

#[tokio::test]
async fn resuming_takes_the_stream_from_a_connection_that_is_still_open() {
    let (server, _site, mut client) = session(|_| {}).await;
    let mut old = call(&mut client).await;
    let mut last = String::new();
    for _ in 0..4 {
        last = next_id(&mut old).await;
    }
    let new = client.get(Some(&last)).await;
    server.state().add_permits(1);
    assert_eq!(said(&new.rest().await), ["4", "done"]);
    assert_eq!(old.rest().await, []);
}

#[tokio::test]
async fn the_get_stream_is_resumed_with_the_notices_that_it_missed() {
    let (server, _site, mut client) = session(|_| {}).await;
    for uri in ["test://a", "test://b"] {
        client.result("resources/subscribe", json!({ "uri": uri })).await;
    }
    let mut stream = client.get(None).await;
    let start = next_id(&mut stream).await;
    server.resource_updated("test://a");
    let sent = stream.next().await.unwrap();
    drop(stream);
    server.resource_updated("test://b");

    let mut resumed = client.get(Some(&start)).await;
    assert_eq!(resumed.next().await.unwrap(), sent);
    assert_eq!(resumed.next().await.unwrap().message["params"]["uri"], "test://b");
}

#[tokio::test]
async fn a_client_that_missed_notices_which_are_no_longer_kept_is_told_to_look_again() {
    let (server, _site, mut client) = session(|limits| limits.replay_bytes = 1).await;
    client.result("resources/subscribe", json!({ "uri": "test://a" })).await;
    let mut stream = client.get(None).await;
    let start = next_id(&mut stream).await;
    server.resource_updated("test://a");
    stream.next().await.unwrap();
    drop(stream);

    let mut resumed = client.get(Some(&start)).await;
    let mut notices = Vec::new();
    for _ in 0..4 {
        notices.push(resumed.next().await.unwrap());
    }
    assert_eq!(notices[0].message["method"], "notifications/tools/list_changed");
    assert_eq!(notices[3].message["params"]["uri"], "test://a");

    // One that has missed nothing is told only of what is new.
    let mut resumed = client.get(notices[3].id.as_deref()).await;
    server.resource_updated("test://a");
    assert_eq!(resumed.next().await.unwrap().message["params"]["uri"], "test://a");
}

#[tokio::test]
async fn an_unknown_or_foreign_event_id_is_gone() {
    let (_server, site, mut client) = session(|_| {}).await;
    let id = next_id(&mut call(&mut client).await).await;
    assert_eq!(site.client("ada", LEGACY).await.get(Some(&id)).await.status, 410);
    let never_sent = format!("{id}99");
    for id in ["nonsense", &never_sent, "999-1", "1-", "-1--1", "99999999999999999999999-1"] {
        assert_eq!(client.get(Some(id)).await.status, 410, "{id}");
    }
}

#[tokio::test]
async fn a_stream_whose_response_has_left_the_buffer_is_gone() {
    let few_bytes: fn(&mut Limits) = |limits| limits.replay_bytes = 1_000;
    for limits in [few_bytes, |limits| limits.replay_streams = 2] {
        let (server, _site, mut client) = session(limits).await;
        let mut starts = Vec::new();
        server.state().add_permits(6);
        for _ in 0..6 {
            starts.push(call(&mut client).await.rest().await.remove(0).id);
        }
        assert_eq!(client.get(starts[0].as_deref()).await.status, 410);
        assert_eq!(said(&client.get(starts[5].as_deref()).await.rest().await), ["1", "2", "3", "4", "done"]);
    }
}

#[tokio::test]
async fn a_modern_stream_has_no_event_ids() {
    let (server, site, _) = session(|_| {}).await;
    server.state().add_permits(1);
    let params = json!({ "name": "count", "_meta": { "io.modelcontextprotocol/logLevel": "info" } });
    let events = site.client("ada", MODERN).await.post("tools/call", params).await.rest().await;
    assert_eq!(said(&events), ["1", "2", "3", "4", "done"]);
    assert!(events.iter().all(|event| event.id.is_none()));
}
