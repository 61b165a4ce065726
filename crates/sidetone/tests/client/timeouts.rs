//! Timeouts and probes, on a paused clock.

use serde_json::json;
use sidetone::KeepAlive;
use sidetone::client::ClientError;
use sidetone::model::{ElicitAction, ElicitResult};
use tokio::time::{Instant, sleep};

use crate::script::*;

#[tokio::test(start_paused = true)]
async fn a_minute_of_silence_cancels_a_call_and_logs_do_not_put_that_off() {
    let (client, mut script) = connect(builder(), MODERN).await;
    let (call, began) = (spawn(client.call_tool("slow", ()).on_log(drop)), Instant::now());
    let request = script.expect("tools/call").await;
    sleep(seconds(50)).await;
    script.send([log("info", "still here")]).await;
    assert_eq!(script.expect("notifications/cancelled").await["params"]["requestId"], request["id"]);
    assert_eq!(began.elapsed().as_secs(), 60);
    assert!(matches!(call.await.unwrap(), Err(ClientError::Timeout(_))));
}

#[tokio::test(start_paused = true)]
async fn progress_keeps_a_call_alive_for_half_an_hour_and_no_longer() {
    let (client, mut script) = connect(builder(), LEGACY).await;
    let began = Instant::now();
    let server = async {
        let request = script.expect("tools/call").await;
        for value in 1.. {
            sleep(seconds(59)).await;
            script.send([progress(&request, value)]).await;
        }
    };
    tokio::select! {
        outcome = client.call_tool("endless", ()) => assert_names(outcome, "did not finish within 30m"),
        () = server => unreachable!(),
    }
    assert_eq!(began.elapsed().as_secs(), 1_800);
    script.expect("notifications/cancelled").await;
}

#[tokio::test(start_paused = true)]
async fn a_calls_own_timeout_replaces_the_clients() {
    let (client, _script) = connect(builder().timeout(seconds(5)), MODERN).await;
    assert_names(client.call_tool("a", ()).await, "for 5s");
    assert_names(client.call_tool("a", ()).timeout(seconds(90)).await, "for 1m 30s");
    assert_names(client.call_tool("a", ()).total_timeout(seconds(2)).await, "within 2s");
}

#[tokio::test(start_paused = true)]
async fn both_timeouts_pause_while_the_user_is_asked() {
    let question = json!({ "method": "elicitation/create", "params": { "message": "Sure?" } });
    for revision in ERAS {
        let slow_user = builder().on_elicit(async |_| {
            sleep(seconds(7_200)).await;
            Ok(ElicitResult::new(ElicitAction::Decline))
        });
        let (client, mut script) = connect(slow_user, revision).await;
        let call = spawn(client.call_tool("ask", ()));
        let mut request = script.expect("tools/call").await;
        if revision.is_modern() {
            let asking = json!({ "resultType": "input_required", "inputRequests": { "sure": question } });
            script.send([result(&request, asking)]).await;
            request = script.expect("tools/call").await;
        } else {
            let mut asking = question.clone();
            (asking["jsonrpc"], asking["id"]) = (json!("2.0"), json!(1));
            script.send([asking]).await;
            assert_eq!(script.next().await.unwrap()["result"]["action"], "decline");
        }
        sleep(seconds(50)).await;
        script.send([result(&request, text("done"))]).await;
        assert_eq!(call.await.unwrap().unwrap().text(), "done");
    }
}

#[tokio::test(start_paused = true)]
async fn probes_that_go_unanswered_close_the_connection() {
    let (client, mut script) = connect(builder().keep_alive(KeepAlive::every(seconds(30))), LEGACY).await;
    script.answer("ping", json!({})).await;
    assert!(client.closed().await.to_string().contains("answered none of the last probes"));
    assert_eq!((client.stats().pings, client.stats().ping_failures), (1, 3));
}
