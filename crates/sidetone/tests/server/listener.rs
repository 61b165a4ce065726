//! HTTP on real sockets: our own listener, and a service mounted in axum.

use std::net::SocketAddr;
use std::sync::Barrier;

use sidetone::{Context, Limits, Server};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::requests::modern_request;
use crate::support::*;

fn listen<S>(server: &Server<S>) -> SocketAddr {
    let listener = sidetone::http::bind("0").unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(server.http().serve_until(listener, std::future::pending()));
    address
}

fn limited(change: impl FnOnce(&mut Limits)) -> SocketAddr {
    listen(&builder().limits(change).tool(tool("work"), ok).build().unwrap())
}

fn post(path: &str, method: &str) -> String {
    post_of(path, method, &modern_request(method, json!({ "name": "work" })))
}

fn post_of(path: &str, method: &str, body: &Value) -> String {
    let body = body.to_string();
    format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\nmcp-protocol-version: 2026-07-28\r\n\
         mcp-method: {method}\r\nmcp-name: work\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

async fn send(address: SocketAddr, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

async fn exchange(address: SocketAddr, request: &str) -> String {
    let (mut stream, mut answer) = (send(address, request).await, String::new());
    tokio::time::timeout(ms(30_000), stream.read_to_string(&mut answer)).await.expect("it hangs").unwrap();
    answer
}

#[tokio::test]
async fn a_port_alone_means_loopback_and_a_bad_address_is_named() {
    for address in ["0", ":0", " localhost:0 ", "http://127.0.0.1:0/mcp"] {
        assert!(sidetone::http::bind(address).unwrap().local_addr().unwrap().ip().is_loopback());
    }
    assert!(sidetone::http::bind("127.0.0.1").unwrap_err().to_string().contains("`127.0.0.1` (HOST:PORT"));
}

#[tokio::test]
async fn only_the_endpoint_is_served() {
    let address = limited(|_| ());
    assert!(exchange(address, &post("/mcp/?a=b", "tools/call")).await.contains(r#""text":"ok""#));
    assert!(exchange(address, &post("/", "tools/call")).await.contains("The MCP endpoint is /mcp"));
}

#[tokio::test]
async fn the_service_mounts_in_axum() {
    let app = axum::Router::new().route_service("/api/tools", serving(ok).http().into_service());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    assert!(exchange(address, &post("/api/tools", "tools/call")).await.contains(r#""text":"ok""#));
}

#[tokio::test]
async fn closing_the_socket_cancels() {
    let server = serving(never);
    let stream = send(listen(&server), &post("/mcp", "tools/call")).await;
    eventually(|| server.stats().in_flight == 1).await;
    drop(stream);
    eventually(|| server.stats().cancelled_and_stopped == 1).await;
}

#[tokio::test]
async fn slow_headers_and_slow_bodies_time_out() {
    let (address, request) = (
        limited(|limits| (limits.header_timeout, limits.body_timeout) = (ms(200), ms(200))),
        post("/mcp", "tools/call"),
    );
    assert_eq!(exchange(address, &request[..30]).await, "");
    assert!(exchange(address, &request[..request.len() - 1]).await.starts_with("HTTP/1.1 408"));
}

#[tokio::test]
async fn each_request_on_a_connection_has_its_own_timeouts_and_headers() {
    let slow = async |_: Context, _: ()| {
        tokio::time::sleep(ms(1_500)).await;
        Ok("ok")
    };
    let builder = builder().limits(|limits| (limits.header_timeout, limits.keep_alive) = (ms(1_000), ms(100)));
    let address = listen(&builder.tool(tool("work"), slow).build().unwrap());
    let request = post("/mcp", "tools/call").replace("connection: close", "x-api-key: marmalade");

    let mut stream = TcpStream::connect(address).await.unwrap();
    for _ in 0..2 {
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = Vec::new();
        while !answer.ends_with(b"\r\n0\r\n\r\n") {
            assert_ne!(stream.read_buf(&mut answer).await.unwrap(), 0, "it was cut off");
        }
        let answer = String::from_utf8(answer).unwrap();
        assert!(answer.contains("text/event-stream") && answer.contains(r#""text":"ok""#), "{answer}");
        assert!(!answer.contains("marmalade") && !answer.contains("mcp-name"), "{answer}");
    }
    let closed = tokio::time::timeout(ms(30_000), stream.read(&mut [0])).await;
    assert_eq!(closed.expect("an idle connection is closed").unwrap(), 0);
}

#[tokio::test]
async fn a_header_that_is_not_utf_8_does_not_hide_another_of_its_name() {
    let work = async |cx: Context, _: ()| Ok(format!("it is {}", cx.header("x-place").unwrap_or("absent")));
    let address = listen(&builder().tool(tool("work"), work).build().unwrap());
    let request = post("/mcp", "tools/call");
    let (first_line, rest) = request.split_once("\r\n").unwrap();
    let mut stream = send(address, first_line).await;
    stream.write_all(&[b"\r\nx-place: caf\xe9\r\nx-place: home\r\n", rest.as_bytes()].concat()).await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    assert!(answer.contains("it is home"), "{answer}");
}

#[tokio::test]
async fn connections_past_the_cap_are_turned_away() {
    let address = limited(|limits| limits.connections = 1);
    let _uploading = send(address, post("/mcp", "tools/call").trim_end_matches('}')).await;
    let answer = exchange(address, "").await;
    assert!(answer.starts_with("HTTP/1.1 503") && answer.contains("limit of 1 connections"), "{answer}");
}

#[tokio::test]
async fn at_the_cap_an_idle_connection_gives_way_and_a_busy_one_does_not() {
    let wait = async |cx: Context, _: ()| {
        cx.progress(sidetone::Progress::new(1));
        std::future::pending::<sidetone::Result<()>>().await
    };
    let address = listen(&builder().limits(|limits| limits.connections = 2).tool(tool("work"), wait).build().unwrap());
    let mut call = modern_request("tools/call", json!({ "name": "work" }));
    call["params"]["_meta"]["progressToken"] = json!(1);
    let call = post_of("/mcp", "tools/call", &call);
    let mut first = send(address, &call).await;
    first.read_u8().await.unwrap();
    let mut idle = send(address, &post("/mcp", "tools/list").replace("connection: close\r\n", "")).await;
    idle.read_u8().await.unwrap();
    tokio::time::sleep(ms(1_300)).await;

    let mut second = send(address, &call).await;
    let mut status = [0; 12];
    second.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    tokio::time::timeout(ms(10_000), idle.read_to_end(&mut Vec::new())).await.expect("it stays open").unwrap();

    tokio::time::sleep(ms(1_300)).await;
    assert!(exchange(address, "").await.starts_with("HTTP/1.1 503"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_handler_that_blocks_the_runtime_delays_no_ping() {
    let block = async |cx: Context<Barrier>, _: ()| {
        cx.state().wait();
        cx.state().wait();
        Ok(())
    };
    let server = builder().state(Barrier::new(2)).tool(tool("work"), block).build().unwrap();
    let address = listen(&server);
    let send_blocking = |method| {
        let mut stream = std::net::TcpStream::connect(address).unwrap();
        std::io::Write::write_all(&mut stream, post("/mcp", method).as_bytes()).unwrap();
        stream.set_read_timeout(Some(ms(30_000))).unwrap();
        stream
    };
    let _call = send_blocking("tools/call");
    server.state().wait();
    let answer = std::io::read_to_string(send_blocking("server/discover"));
    server.state().wait();
    assert!(answer.unwrap().contains("supportedVersions"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_handler_that_never_awaits_still_sends_progress_and_can_be_cancelled() {
    let work = async |cx: Context, _: ()| {
        cx.progress(sidetone::Progress::new(1));
        while !cx.is_cancelled() {
            std::thread::sleep(ms(1));
        }
        Ok(())
    };
    let server = serving(work);
    let address = listen(&server);
    let mut call = std::net::TcpStream::connect(address).unwrap();
    let body = modern_request("tools/call", json!({ "name": "work", "_meta": { "progressToken": 1 } }));
    std::io::Write::write_all(&mut call, post_of("/mcp", "tools/call", &body).as_bytes()).unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(call));
    assert!(lines.any(|line| line.unwrap().contains("notifications/progress")));
    drop(lines);
    eventually(|| server.stats().cancelled_and_stopped == 1).await;
}
