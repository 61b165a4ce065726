use std::time::Duration;

use sidetone::{Context, KeepAlive, Next, Request, Server};

use crate::support::*;

fn probing() -> Server {
    let schedule = KeepAlive::every(Duration::from_secs(10)).timeout(Duration::from_secs(1)).failures(3);
    builder().keep_alive(schedule).tool(tool("work"), never).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_ping_is_answered_before_initialize_without_user_code_or_capacity() {
    let server = builder()
        .limits(|limits| limits.server_requests = 0)
        .middleware(async |_: Context, _: Request, _: Next| panic!("user code ran"))
        .build()
        .unwrap();
    assert_eq!(*Connection::unopened(&server, LEGACY).request("ping", json!({})).await.result(), json!({}));
    let discovered = Connection::stream(&server, MODERN).await.request("server/discover", json!({})).await;
    assert_eq!(discovered.result()["ttlMs"], 0);
    assert_eq!(server.stats().answered, 0, "pings are kept apart from real work");
}

#[tokio::test(start_paused = true)]
async fn probing_is_off_by_default_and_for_modern_clients() {
    Connection::stream(&serving(ok), LEGACY).await.assert_silent().await;
    let mut modern = Connection::stream(&probing(), MODERN).await;
    modern.request("tools/list", json!({})).await;
    modern.assert_silent().await;
}

#[tokio::test(start_paused = true)]
async fn any_reply_proves_life() {
    let server = probing();
    let mut client = Connection::stream(&server, LEGACY).await;
    for _ in 0..5 {
        let probe = client.next().await;
        assert_eq!(probe["method"], "ping");
        sleep(ms(20)).await;
        client.send(json!({ "jsonrpc": "2.0", "id": probe["id"], "error": { "code": -32601, "message": "no" } })).await;
    }
    sleep(ms(1)).await;
    let stats = server.stats();
    assert_eq!((stats.pings, stats.ping_failures, stats.ping_latency), (5, 0, ms(100)));
}

#[tokio::test(start_paused = true)]
async fn failures_back_off_and_then_close_the_connection() {
    let server = probing();
    let mut client = Connection::stream(&server, LEGACY).await;
    client.start_call("work", json!({})).await;
    let mut probed = Vec::new();
    while probed.len() < 3 {
        if client.next().await["method"] == "ping" {
            probed.push(Instant::now());
        }
    }
    let waited = |at: usize| (probed[at] - probed[at - 1]).as_secs() - 1;
    assert!((15..=25).contains(&waited(1)) && (30..=50).contains(&waited(2)), "{probed:?}");
    sleep(ms(2_000)).await;
    assert_eq!((server.stats().ping_failures, server.stats().in_flight), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn a_session_without_a_stream_is_not_probed() {
    let server = probing();
    let mut client = Connection::http(&server, LEGACY).await;
    sleep(Duration::from_secs(600)).await;
    assert_eq!(*client.request("ping", json!({})).await.result(), json!({}));
    assert_eq!(server.stats().ping_failures, 0);
}
