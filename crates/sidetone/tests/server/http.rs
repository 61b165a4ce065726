//! Modern requests to the tower service: the form of the answer, and the headers.

use std::time::Duration;

use sidetone::http::HttpService;
use sidetone::{Context, Progress};

use crate::support::requests::{Post, modern_request};
use crate::support::*;

fn service() -> HttpService {
    let region =
        json!({ "type": "object", "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
    let work = async |cx: Context, _: ()| {
        cx.progress(Progress::new(1));
        Ok("ok")
    };
    let slow = async |_: Context, _: ()| {
        sleep(Duration::from_secs(40)).await;
        Ok("ok")
    };
    let server = builder()
        .tool(tool("work"), work)
        .tool(tool("slow"), slow)
        .tool(tool("routed").input_schema(region), ok)
        .tool(tool("sampler").needs(&["sampling"]), ok);
    server.build().unwrap().http().allow_host("mcp.example.com").allow_origin("https://app.example.com/").into_service()
}

fn call(name: &str) -> Post {
    Post::modern("tools/call", json!({ "name": name }))
}

fn with_token(name: &str) -> Post {
    Post::modern("tools/call", json!({ "name": name, "_meta": { "progressToken": 1 } }))
}

#[tokio::test]
async fn the_answer_is_a_stream_only_if_it_was_asked_for_and_is_accepted() {
    for (post, media_type, messages) in [
        (call("work"), "application/json", 1),
        (with_token("work"), "text/event-stream", 2),
        (with_token("work").header("accept", "*/*"), "text/event-stream", 2),
        (with_token("work").without("accept"), "text/event-stream", 2),
        (with_token("work").header("accept", "Application/JSON"), "application/json", 1),
        (with_token("work").header("accept", "*/*, text/event-stream; q=0"), "application/json", 1),
        (call("work").header("accept", "text/event-stream"), "text/event-stream", 1),
        (call("work").header("content-type", "Application/JSON ; charset=UTF-8"), "application/json", 1),
    ] {
        let answer = post.send(&service()).await;
        assert_eq!((answer.status.as_u16(), answer.header("content-type")), (200, media_type));
        assert_eq!(answer.messages().await.len(), messages);
    }
}

#[tokio::test]
async fn a_body_may_have_a_byte_order_mark_and_line_breaks() {
    let body = format!("\u{feff}{:#}\r\n", modern_request("tools/list", json!({})));
    let post = Post::raw(body).header("mcp-protocol-version", " 2026-07-28 ").header("mcp-method", "tools/list");
    assert_eq!(post.send(&service()).await.messages().await[0]["result"]["tools"][0]["name"], "routed");
}

#[tokio::test(start_paused = true)]
async fn a_quiet_answer_starts_its_stream_after_15_s_and_gets_comments() {
    let (began, service) = (Instant::now(), service());
    let mut answer = call("slow").send(&service).await;
    assert_eq!(answer.header("content-type"), "text/event-stream");
    for (seconds, start) in [(15, ":"), (30, ":"), (40, "data: ")] {
        assert!(answer.chunk().await.unwrap().starts_with(start));
        assert_eq!(began.elapsed().as_secs(), seconds);
    }
    assert_eq!(answer.chunk().await, None);
}

#[tokio::test]
async fn each_refusal_has_its_status_its_code_and_its_cause() {
    let routed = || Post::modern("tools/call", json!({ "name": "routed", "arguments": { "region": "eu" } }));
    for (post, status, code, cause) in [
        (Post::raw("{"), 400, -32700, "not valid JSON"),
        (Post::raw(""), 400, -32700, "not valid JSON"),
        (Post::raw(r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#), 400, -32602, "protocolVersion"),
        (Post::modern("tools/dance", json!({})), 404, -32601, "tools/dance"),
        (with_token("sampler"), 400, -32021, "sampling"),
        (call("work").without("mcp-method"), 400, -32020, "mcp-method is missing"),
        (call("work").without("mcp-protocol-version"), 400, -32020, "mcp-protocol-version is missing"),
        (call("work").header("mcp-name", "slow"), 400, -32020, "mcp-name does not match"),
        (routed(), 400, -32020, "mcp-param-region is missing"),
        (routed().header("mcp-param-region", "us"), 400, -32020, "does not match"),
        (call("work").header("content-type", "text/plain"), 415, -32600, "Content-Type"),
        (call("work").header("accept", "text/html"), 406, -32600, "Accept"),
        (call("work").verb("GET", "/mcp"), 405, -32600, "POST"),
        (call("work").header("host", "evil.example:80"), 403, -32600, "Host evil.example"),
        (call("work").header("host", "localhost.evil.example"), 403, -32600, "Host"),
        (call("work").header("origin", "null"), 403, -32600, "Origin"),
        (call("work").header("origin", "http://app.example.com"), 403, -32600, "Origin"),
        (call("work").header("origin", "http://127.0.0.1.evil.example"), 403, -32600, "Origin"),
    ] {
        let refusal = post.send(&service()).await.refusal().await;
        assert!((refusal.0, refusal.1) == (status, code) && refusal.2.contains(cause), "{refusal:?} for {cause}");
    }
}

#[tokio::test]
async fn allowed_hosts_origins_and_encoded_headers_pass() {
    let routed = Post::modern("tools/call", json!({ "name": "routed", "arguments": { "region": "é" } }));
    for post in [
        call("work").header("host", "LOCALHOST:8080").header("origin", "http://127.0.0.1:3000"),
        call("work").header("host", "[::1]:8080"),
        call("work").header("host", "mcp.example.com:443").header("origin", "https://APP.example.com:443"),
        call("work").header("mcp-name", "=?base64?d29yaw==?="),
        routed.header("mcp-param-region", "=?base64?w6k=?="),
    ] {
        assert_eq!(post.send(&service()).await.messages().await[0]["result"]["content"][0]["text"], "ok");
    }
}
