//! Following a task.

use serde_json::{Value, json};
use sidetone::client::{ClientError, Started};
use sidetone::testing::TestClient;
use sidetone::{Context, Progress, Server, Tool};
use tokio::time::{Instant, sleep};

use crate::script::*;

fn task(status: &str) -> Value {
    let time = "2026-01-01T00:00:00Z";
    json!({ "taskId": "t", "status": status, "createdAt": time, "lastUpdatedAt": time, "pollIntervalMs": 7_000 })
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

fn server() -> Server {
    async fn job(cx: Context, _: ()) -> sidetone::Result<&'static str> {
        cx.progress(Progress::new(1).message("under way"));
        sleep(seconds(120)).await;
        Ok("done")
    }
    Server::builder("jobs", "1").tool(Tool::new("job", "Works").task_required(), job).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_call_that_becomes_a_task_just_gives_its_result_in_both_eras() {
    for revision in ERAS {
        let (client, mut messages) = (TestClient::connect(&server(), revision).await.unwrap(), Vec::new());
        let result = client.call_tool("job", ()).on_progress(|update| messages.extend(update.message)).await;
        assert_eq!(result.unwrap().text(), "done");
        assert!(messages.iter().any(|message| message.contains("under way")), "{messages:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_detached_task_can_be_waited_for_or_cancelled_by_its_id() {
    for revision in ERAS {
        let client = TestClient::connect(&server(), revision).await.unwrap();
        let start = async || match client.call_tool("job", ()).detach().await.unwrap() {
            Started::Task(task) => task.task_id,
            Started::Finished(result) => panic!("{result:?}"),
        };
        let (kept, cancelled) = (start().await, start().await);
        client.cancel_task(&cancelled).await.unwrap();
        assert!(matches!(client.wait_task(&cancelled).await, Err(ClientError::TaskCancelled)));
        assert_names(client.wait_task(&kept).total_timeout(seconds(10)).await, "within 10s");
        assert_eq!(client.wait_task(&kept).await.unwrap().text(), "done");
    }
}

#[tokio::test(start_paused = true)]
async fn polls_keep_to_the_servers_interval_and_ride_out_a_failure() {
    let (client, mut script) = connect(builder(), MODERN).await;
    let waiting = spawn(client.wait_task("t"));
    script.answer("tasks/get", task("working")).await;
    let began = Instant::now();
    let poll = script.expect("tasks/get").await;
    script.send([error(&poll, -32603)]).await;
    script.answer("tasks/get", with(task("completed"), "result", text("done"))).await;
    assert_eq!(began.elapsed().as_secs(), 14);
    assert_eq!(waiting.await.unwrap().unwrap().text(), "done");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_or_times_out_cancels_the_task_that_only_it_knows() {
    for is_dropped in [true, false] {
        let (client, mut script) = connect(builder(), MODERN).await;
        let call = spawn(client.call_tool("job", ()).total_timeout(seconds(5)));
        script.answer("tools/call", with(task("working"), "resultType", json!("task"))).await;
        script.answer("tasks/get", task("working")).await;
        script.settle().await;
        if is_dropped {
            call.abort();
        }
        assert_eq!(script.expect("tasks/cancel").await["params"]["taskId"], "t");
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_a_wait_leaves_the_task_running() {
    let (client, mut script) = connect(builder(), MODERN).await;
    let waiting = spawn(client.wait_task("t"));
    script.answer("tasks/get", task("working")).await;
    script.settle().await;
    waiting.abort();
    waiting.await.unwrap_err();
    script.settle().await;
}
