//! A call's progress, logs, result and cancellation.

use std::sync::Mutex;

use serde_json::json;
use sidetone::Level;
use sidetone::client::ClientError;
use tokio::sync::mpsc;

use crate::script::*;

#[tokio::test]
async fn progress_and_logs_in_the_same_read_as_the_result_come_before_it_in_order() {
    for revision in ERAS {
        let (client, mut script) = connect(builder(), revision).await;
        let seen = Mutex::new(Vec::new());
        let call = client
            .call_tool("work", ())
            .on_progress(|update| seen.lock().unwrap().push(json!(update.progress)))
            .on_log(|message| seen.lock().unwrap().push(message.data));
        let server = async {
            if !revision.is_modern() {
                assert_eq!(script.answer("logging/setLevel", json!({})).await["params"]["level"], "info");
            }
            let call = script.expect("tools/call").await;
            script
                .send([progress(&call, 1), log("info", "half"), progress(&call, 2), result(&call, text("done"))])
                .await;
        };
        assert_eq!(tokio::join!(call, server).0.unwrap().text(), "done");
        assert_eq!(*seen.lock().unwrap(), [json!(1.0), json!("half"), json!(2.0)]);
    }
}

#[tokio::test]
async fn progress_that_is_late_or_does_not_rise_is_ignored_and_counted() {
    let (client, mut script) = connect(builder(), MODERN).await;
    let mut seen = Vec::new();
    let call = client.call_tool("work", ()).on_progress(|update| seen.push(update.progress));
    let server = async {
        let call = script.expect("tools/call").await;
        script.send([0, 3, 2, 3].map(|value| progress(&call, value))).await;
        script.send([result(&call, text("done")), progress(&call, 4)]).await;
        script.settle().await;
    };
    tokio::join!(call, server).0.unwrap();
    assert_eq!(seen, [0.0, 3.0]);
    assert_eq!(client.stats().progress_refused, 3);
}

#[tokio::test]
async fn a_dropped_call_is_cancelled_on_the_wire_and_its_late_response_is_counted() {
    for revision in ERAS {
        let (client, mut script) = connect(builder(), revision).await;
        let dropped = spawn(client.call_tool("slow", ()));
        let slow = script.expect("tools/call").await;
        dropped.abort();
        assert_eq!(script.expect("notifications/cancelled").await["params"]["requestId"], slow["id"]);

        let next = spawn(client.call_tool("quick", ()));
        let quick = script.expect("tools/call").await;
        script.send([result(&slow, text("late")), result(&quick, text("mine"))]).await;
        assert_eq!(next.await.unwrap().unwrap().text(), "mine");
        let stats = client.stats();
        assert_eq!((stats.late_responses, stats.cancelled, stats.in_flight), (1, 1, 0));
    }
}

#[tokio::test]
async fn a_call_that_was_answered_or_never_awaited_is_not_cancelled() {
    let (client, mut script) = connect(builder(), LEGACY).await;
    drop(client.call_tool("never", ()));
    tokio::join!(client.call_tool("work", ()), script.answer("tools/call", text("done"))).0.unwrap();
    script.settle().await;
}

#[tokio::test]
async fn a_stalled_consumer_delays_no_other_call_and_its_backlog_is_bounded() {
    let (client, mut script) = connect(builder(), MODERN).await;
    let (mut updates, mut logs) = (Vec::new(), 0);
    let call = client.call_tool("flood", ()).on_progress(|update| updates.push(update.progress)).on_log(|_| logs += 1);
    let mut stalled = call.into_future();
    let flood = tokio::select! {
        _ = &mut stalled => unreachable!(),
        request = script.expect("tools/call") => request,
    };
    let line = "x".repeat(1_000);
    script.send((1..=3_000).flat_map(|value| [progress(&flood, value), log("info", &line)])).await;
    script.send([result(&flood, text("flooded"))]).await;

    let (other, _) = tokio::join!(client.call_tool("other", ()), script.answer("tools/call", text("quick")));
    assert_eq!(other.unwrap().text(), "quick");
    assert_eq!(stalled.await.unwrap().text(), "flooded");
    assert!(updates.len() <= 16 && updates.is_sorted() && updates.last() == Some(&3_000.0), "{updates:?}");
    assert!(logs < 1_100 && logs + client.stats().logs_dropped == 3_000, "{logs}");
}

#[tokio::test]
async fn a_modern_call_asks_for_logs_only_when_it_wants_them() {
    let (client, mut script) = connect(builder(), MODERN).await;
    let level = "io.modelcontextprotocol/logLevel";
    let (_, quiet) = tokio::join!(client.call_tool("a", ()), script.answer("tools/call", text("")));
    assert_eq!(quiet["params"]["_meta"].get(level), None);
    let call = client.call_tool("a", ()).log_level(Level::Warning).meta("example.com/tenant", "blue");
    let (_, loud) = tokio::join!(call, script.answer("tools/call", text("")));
    assert_eq!(loud["params"]["_meta"][level], "warning");
    assert_eq!(loud["params"]["_meta"]["example.com/tenant"], "blue");
}

#[tokio::test]
async fn a_log_that_belongs_to_no_call_goes_to_the_client_at_its_level() {
    let (sender, mut logs) = mpsc::unbounded_channel();
    let client = builder().log_level(Level::Warning).on_log(move |message| sender.send(message.data).unwrap());
    let (_client, mut script) = connect(client, LEGACY).await;
    script.send([log("debug", "hidden"), log("error", "shown")]).await;
    assert_eq!(logs.recv().await.unwrap(), "shown");
}

#[tokio::test]
async fn ping_takes_any_reply_as_life_in_both_eras() {
    for (revision, method) in [(MODERN, "server/discover"), (LEGACY, "ping")] {
        let (client, mut script) = connect(builder(), revision).await;
        let refuse = async {
            let request = script.expect(method).await;
            script.send([error(&request, -32601)]).await;
        };
        tokio::join!(client.ping(), refuse).0.unwrap();
        assert_eq!((client.stats().pings, client.stats().failed), (1, 0));
    }
}

#[tokio::test]
async fn closing_cancels_and_ends_each_call_and_refuses_new_ones() {
    let (client, mut script) = connect(builder(), LEGACY).await;
    let pending = spawn(client.call_tool("slow", ()));
    script.expect("tools/call").await;
    client.close().await;
    script.expect("notifications/cancelled").await;
    assert_eq!(script.next().await, None);
    assert!(matches!(pending.await.unwrap(), Err(ClientError::Closed)));
    assert!(matches!(client.call_tool("late", ()).await, Err(ClientError::Closed)));
}

#[tokio::test]
async fn a_request_past_the_limit_or_with_bad_arguments_is_refused_unsent() {
    let (client, mut script) = connect(builder().max_requests(1), MODERN).await;
    assert_names(client.call_tool("a", [1, 2]).await, "must be a JSON object");
    let _pending = spawn(client.call_tool("slow", ()));
    script.expect("tools/call").await;
    assert_names(client.call_tool("second", ()).await, "in flight");
    script.settle().await;
}

#[tokio::test]
async fn a_proxy_gets_a_result_whole_with_its_question_unanswered() {
    let (client, mut script) = connect(builder(), MODERN).await;
    let unanswered = json!({ "resultType": "input_required", "requestState": "s", "example": [1] });
    let params = json!({ "name": "a", "_meta": { "example.com/hop": 1, "progressToken": "theirs" } });
    let mut seen = Vec::new();
    let call = client.request("tools/call", params).on_progress(|update| seen.push(update.progress));
    let server = async {
        let request = script.expect("tools/call").await;
        assert_eq!(request["params"]["_meta"]["example.com/hop"], 1);
        script.send([progress(&request, 1), result(&request, unanswered.clone())]).await;
    };
    assert_eq!(json!(tokio::join!(call, server).0.unwrap()), unanswered);
    assert_eq!(seen, [1.0]);
}
