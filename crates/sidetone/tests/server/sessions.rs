//! Legacy sessions on HTTP.

use std::time::Duration;

use sidetone::Caller;
use sidetone::http::HttpService;

use crate::support::requests::Post;
use crate::support::*;

const HOUR: Duration = Duration::from_secs(3_600);

async fn open(service: &HttpService) -> String {
    Post::initialize().send(service).await.header("mcp-session-id").into()
}

fn request(session: &str, method: &str) -> Post {
    let message = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": { "name": "work" } });
    Post::new(&message).header("mcp-session-id", session)
}

async fn ping(service: &HttpService, session: &str) -> u16 {
    request(session, "ping").send(service).await.status.as_u16()
}

#[tokio::test(start_paused = true)]
async fn deleting_a_session_ends_it_and_its_work() {
    let server = serving(never);
    let service = server.http().into_service();
    let session = open(&service).await;
    let running = request(&session, "tools/call").send(&service).await;
    assert_eq!(request(&session, "ping").verb("DELETE", "/mcp").send(&service).await.status, 200);
    assert_eq!(running.messages().await, [] as [Value; 0]);
    assert_eq!((ping(&service, &session).await, ping(&service, "made-up").await), (404, 404));
    eventually(|| server.stats().in_flight == 0).await;
}

#[tokio::test]
async fn a_header_that_fetch_has_doubled_counts_once() {
    let service = serving(ok).http().into_service();
    let session = open(&service).await;
    assert_eq!(ping(&service, &format!("{session}, {session}")).await, 200);
    assert_eq!(ping(&service, &format!("{session}, other")).await, 404);
}

#[tokio::test(start_paused = true)]
async fn an_idle_session_expires_and_a_busy_one_does_not() {
    let service = serving(never).http().into_service();
    let (idle, used, busy) = (open(&service).await, open(&service).await, open(&service).await);
    drop(request(&busy, "tools/call").send(&service).await);
    for _ in 0..4 {
        sleep(HOUR * 3 / 4).await;
        assert_eq!(ping(&service, &used).await, 200);
    }
    assert_eq!((ping(&service, &idle).await, ping(&service, &busy).await), (404, 200));
}

#[tokio::test(start_paused = true)]
async fn past_the_limit_no_session_opens_until_one_ends() {
    let service = builder().limits(|limits| limits.sessions = 2).build().unwrap().http().into_service();
    let (first, _) = (open(&service).await, open(&service).await);
    let (status, _, cause) = Post::initialize().send(&service).await.refusal().await;
    assert!(status == 503 && cause.contains("2 sessions"), "{cause}");
    assert_eq!(ping(&service, &first).await, 200);
    sleep(HOUR * 2).await;
    assert_eq!(ping(&service, &open(&service).await).await, 200);
}

#[tokio::test]
async fn a_session_is_its_callers_alone() {
    let service = serving(ok).http().into_service();
    let opened = Post::initialize().caller(Caller::new("owner")).send(&service).await;
    let ping_as = |subject| request(opened.header("mcp-session-id"), "ping").caller(Caller::new(subject));
    assert_eq!(ping_as("guest").verb("DELETE", "/mcp").send(&service).await.status, 404);
    assert_eq!(ping_as("guest").send(&service).await.status, 404);
    assert_eq!(ping_as("owner").send(&service).await.status, 200);
}

#[tokio::test]
async fn an_error_in_a_session_keeps_status_200_but_an_unknown_version_does_not() {
    let service = serving(ok).http().into_service();
    let session = open(&service).await;
    assert_eq!(request(&session, "tools/dance").send(&service).await.refusal().await.0, 200);
    assert_eq!(request(&session, "ping").header("mcp-protocol-version", "1999").send(&service).await.status, 400);
}
