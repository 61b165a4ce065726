use std::convert::Infallible;

use sidetone::{Context, Level, Progress, Result, Server, Tool};

use crate::support::*;

#[derive(Default)]
struct Marks {
    began: Count,
    finished: Count,
    cleaned_up: Count,
}

type Cx = Context<Marks>;

fn server(tool: Tool, handler: impl sidetone::Handler<Marks, (), ()>) -> Server<Marks> {
    builder().state(Marks::default()).tool(tool, handler).tool(crate::support::tool("ok"), ok).build().unwrap()
}

async fn sleeper(cx: Cx, _: ()) -> Result<()> {
    cx.state().began.add();
    sleep(ms(1_000)).await;
    cx.state().finished.add();
    Ok(())
}

async fn start_and_cancel(server: &Server<Marks>, client: &mut Connection) {
    let id = client.start_call("work", json!({})).await;
    server.state().began.reached().await;
    client.cancel(&id).await;
}

#[tokio::test(start_paused = true)]
async fn a_handler_is_dropped_at_its_next_await_and_nothing_follows() {
    let server = server(tool("work"), async |cx: Cx, _: ()| {
        let survivor = cx.clone();
        tokio::spawn(async move {
            survivor.cancelled().await;
            survivor.progress(Progress::new(1));
            survivor.log(Level::Emergency, "late");
        });
        sleeper(cx, ()).await
    });
    for mut client in everywhere(&server).await {
        client.want_logs("debug").await;
        start_and_cancel(&server, &mut client).await;
        client.assert_silent().await;
        assert_eq!(server.state().finished.take(), 0);
        assert_eq!(client.call("ok", json!({})).await.text(), "ok");
    }
    let stats = server.stats();
    assert_eq!((stats.cancelled, stats.cancelled_and_stopped, stats.in_flight), (4, 4, 0));
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_that_matches_nothing_is_ignored() {
    let server = server(tool("work"), sleeper);
    let mut client = Connection::stream(&server, LEGACY).await;
    client.start_as(json!(5), "tools/call", json!({ "name": "work" })).await;
    for params in
        [json!({ "requestId": "5" }), json!({ "requestId": 6 }), json!({ "requestId": [5] }), json!({}), json!([5])]
    {
        client.notify("notifications/cancelled", params).await;
    }
    assert_eq!(client.reply_to(&json!(5)).await.result()["content"], json!([]));
    client.cancel(&json!(5)).await;
    client.assert_silent().await;
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_in_the_same_read_as_its_request_keeps_it_from_starting() {
    let server = server(tool("work"), sleeper);
    let mut client = Connection::stream(&server, LEGACY).await;
    let request = json!({ "jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": { "name": "work" } });
    let cancellation = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": "a" } });
    client.send_bytes(format!("{request}\n{cancellation}\n")).await;
    client.assert_silent().await;
    assert_eq!(server.state().began.take(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_http_disconnect_cancels_a_modern_request_but_not_a_legacy_one() {
    let server = server(tool("work"), sleeper);
    for (revision, finished) in [(MODERN, 0), (LEGACY, 1)] {
        let service = server.http().into_service();
        let mut client = Connection::service(&service, revision, None).await;
        client.start_call("work", json!({})).await;
        server.state().began.reached().await;
        client.disconnect().await;
        sleep(ms(2_000)).await;
        assert_eq!((server.state().finished.take(), server.stats().in_flight), (finished, 0), "{revision}");
    }
}

#[tokio::test]
async fn blocking_work_sees_the_flag() {
    let server = server(tool("work"), async |cx: Cx, _: ()| {
        cx.blocking(|cx| {
            cx.state().began.add();
            loop {
                cx.check_cancelled()?;
                std::thread::sleep(ms(1));
            }
        })
        .await
    });
    for mut client in everywhere(&server).await {
        start_and_cancel(&server, &mut client).await;
    }
    eventually(|| server.stats().cancelled_and_stopped == 4).await;
}

#[tokio::test(start_paused = true)]
async fn a_grace_period_allows_cleaning_up_and_then_ends() {
    let server = server(tool("work").grace(ms(100)), async |cx: Cx, _: ()| {
        cx.state().began.add();
        cx.cancelled().await;
        sleep(ms(90)).await;
        cx.state().cleaned_up.add();
        sleep(ms(20)).await;
        cx.state().finished.add();
        Ok(())
    });
    for mut client in everywhere(&server).await {
        start_and_cancel(&server, &mut client).await;
        client.assert_silent().await;
        assert_eq!((server.state().cleaned_up.take(), server.state().finished.take()), (1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_protected_section_does_not_start_or_runs_to_its_end() {
    let server = server(tool("work").grace(ms(1_000)), async |cx: Cx, _: ()| {
        sleep(ms(100)).await;
        let inner = cx.clone();
        cx.protect(async move {
            inner.state().began.add();
            sleep(ms(5_000)).await;
            inner.state().finished.add();
            Ok::<_, Infallible>(())
        })
        .await
    });
    for mut client in everywhere(&server).await {
        for (cancel_at, commits) in [(50, 0), (150, 1)] {
            let id = client.start_call("work", json!({})).await;
            sleep(ms(cancel_at)).await;
            client.cancel(&id).await;
            client.assert_silent().await;
            assert_eq!((server.state().began.take(), server.state().finished.take()), (commits, commits));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_stops_the_work_and_tells_the_client() {
    let server = server(tool("work").deadline(ms(300)), sleeper);
    for mut client in everywhere(&server).await {
        let (began, reply) = (Instant::now(), client.work().await);
        assert!(reply.tool_error().contains("deadline of 300ms"));
        assert_eq!(reply.at - began, ms(300));
        client.assert_silent().await;
        assert_eq!(server.state().finished.take(), 0);
    }
}
