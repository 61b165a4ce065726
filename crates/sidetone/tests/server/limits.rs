//! Each limit refuses clearly, and the connection goes on. `cargo xtask soak` tries them at their real sizes.

use sidetone::{Context, Limits, Server};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use crate::support::requests::{Post, modern_request};
use crate::support::*;

fn limited(change: impl FnOnce(&mut Limits)) -> Server {
    let large = async |_: Context, _: ()| Ok("x".repeat(10_000));
    builder()
        .limits(change)
        .tool(tool("work"), ok)
        .tool(tool("wait"), never)
        .tool(tool("large"), large)
        .build()
        .unwrap()
}

fn is_limit(reply: &Reply, cause: &str) -> bool {
    matches!(reply.error(), (-31429, text) if text.contains(cause))
}

#[tokio::test(start_paused = true)]
async fn a_message_over_the_limit_is_refused_by_its_id_wherever_that_is() {
    let server = limited(|limits| limits.message_bytes = 1_000);
    let mut client = Connection::stream(&server, LEGACY).await;
    let id_first = |pad: &str| format!(r#"{{"jsonrpc":"2.0","id":7,"method":"ping","params":{{"pad":"{pad}"}}}}"#);
    let id_last =
        |pad: &str| format!(r#"{{"method":"ping","params":{{"id":1,"pad":"{pad}"}},"jsonrpc":"2.0","id":7}}"#);
    let of_size = |shape: &dyn Fn(&str) -> String, size: usize| shape(&"x".repeat(size - shape("").len())) + "\r\n";
    for shape in [&id_first as &dyn Fn(&str) -> String, &id_last] {
        for size in [1_001, 300_000] {
            client.send_bytes(of_size(shape, size)).await;
            assert_eq!(
                client.reply_to(&json!(7)).await.error(),
                (-32600, "The message is larger than the limit of 1000 bytes")
            );
        }
        client.send_bytes(of_size(shape, 1_000)).await;
        client.reply_to(&json!(7)).await.result();
    }
    assert_eq!(Post::raw(of_size(&id_first, 1_001)).send(&server.http().into_service()).await.refusal().await.0, 413);
    assert!(client.call("large", json!({})).await.error().1.contains("over the limit of 1000"));
}

#[tokio::test(start_paused = true)]
async fn nesting_is_served_up_to_its_limit_and_brackets_in_strings_do_not_count() {
    let mut client = Connection::stream(&limited(|_| ()), LEGACY).await;
    let call = |value: String| {
        format!(
            r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{{"name":"work","arguments":{{"a":{value}}}}}}}"#
        ) + "\n"
    };
    let nested = |depth: usize| call("[".repeat(depth - 3) + &"]".repeat(depth - 3));
    for line in [nested(128), call(format!(r#""\"{}""#, "[".repeat(500)))] {
        client.send_bytes(line).await;
        assert_eq!(client.reply_to(&json!(7)).await.text(), "ok");
    }
    for depth in [129, 100_000] {
        client.send_bytes(nested(depth)).await;
        assert!(client.reply_to(&json!(7)).await.error().1.contains("limit of 128 levels"));
    }
}

#[tokio::test(start_paused = true)]
async fn requests_in_flight_are_limited_for_each_caller_and_for_the_server() {
    let server = limited(|limits| (limits.caller_requests, limits.server_requests) = (2, 3));
    let mut first = Connection::of_caller(&server, MODERN, "first").await;
    let mut second = Connection::stream(&server, LEGACY).await;
    let held = first.start_call("wait", json!({})).await;
    first.start_call("wait", json!({})).await;
    assert!(is_limit(
        &Connection::of_caller(&server, LEGACY, "first").await.work().await,
        "This caller is at its limit of 2"
    ));
    second.start_call("wait", json!({})).await;
    assert!(is_limit(&second.work().await, "The server is at its limit of 3"));
    first.cancel(&held).await;
    sleep(ms(1)).await;
    assert_eq!(second.work().await.text(), "ok");
}

#[tokio::test(start_paused = true)]
async fn bytes_in_flight_are_limited() {
    let mut client = Connection::stream(&limited(|limits| limits.caller_bytes = 10_000), MODERN).await;
    let pad = json!({ "pad": "x".repeat(6_000) });
    client.start_call("wait", pad.clone()).await;
    assert!(is_limit(&client.call("work", pad).await, "10000 bytes"));
    assert_eq!(client.work().await.text(), "ok");
}

#[tokio::test(start_paused = true)]
async fn only_an_authenticated_caller_has_a_call_rate_by_default() {
    let server = limited(|limits| limits.caller_calls_per_second = Some(5));
    let (mut known, mut local) =
        (Connection::of_caller(&server, MODERN, "known").await, Connection::stream(&server, MODERN).await);
    for _ in 0..5 {
        known.work().await.result();
        local.work().await.result();
    }
    assert!(is_limit(&known.work().await, "5 tool calls a second"));
    local.work().await.result();
    sleep(ms(200)).await;
    known.work().await.result();
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_does_not_read_is_refused_then_paused_and_loses_nothing() {
    let server = limited(|limits| (limits.unread_bytes, limits.refusal_bytes) = (100_000, 10_000));
    let ((mut to_server, input), (output, from_server)) = (tokio::io::duplex(1_000), tokio::io::duplex(1_000));
    tokio::spawn(server.clone().serve_stream(input, output));
    let mut sent = 0;
    loop {
        let mut request = modern_request("tools/call", json!({ "name": "large" }));
        request["id"] = sent.into();
        if timeout(ms(1_000), to_server.write_all(format!("{request}\n").as_bytes())).await.is_err() {
            break;
        }
        sent += 1;
        assert!(sent < 1_000, "reading never paused");
    }
    assert!(server.stats().answered < 30, "{:?}", server.stats());

    let (mut lines, mut refused) = (BufReader::new(from_server).lines(), 0);
    for _ in 0..sent {
        refused += usize::from(lines.next_line().await.unwrap().unwrap().contains("waiting to be read"));
    }
    assert!(refused > 50, "{refused} of {sent}");
}

#[tokio::test(start_paused = true)]
async fn requests_that_came_together_wait_for_the_peer_to_read() {
    let server = limited(|limits| limits.unread_bytes = 100_000);
    let ((mut to_server, input), (output, from_server)) = (tokio::io::duplex(1 << 16), tokio::io::duplex(1_000));
    for id in 0..200 {
        let mut request = modern_request("tools/call", json!({ "name": "large" }));
        request["id"] = id.into();
        to_server.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    }
    tokio::spawn(server.clone().serve_stream(input, output));
    sleep(ms(1_000)).await;
    assert!(server.stats().answered <= 22, "{:?}", server.stats());

    let mut lines = BufReader::new(from_server).lines();
    for _ in 0..200 {
        assert!(lines.next_line().await.unwrap().unwrap().len() > 10_000);
    }
}

#[test]
fn a_limit_that_cannot_work_fails_at_build() {
    assert!(
        builder().limits(|limits| limits.resource_page = 0).build().unwrap_err().to_string().contains("resource_page")
    );
}
