//! A task's life, in the extension's form and in that of 2025-11-25, on each store.

use serde_json::{Value, json};
use testbed::{BareClient, LEGACY, MODERN, text_of};

use crate::subscriptions::listen;
use crate::support::*;
use crate::workshop::*;

on_stores!([memory, sqlite, postgres] {
    a_task_outlives_its_connection_and_shows_its_progress,
    each_way_to_fail_ends_a_task_as_its_form_says,
    cancelling_a_task_stops_its_work,
    an_unknown_or_foreign_id_gets_one_error,
    a_subscriber_hears_of_a_task_until_it_ends,
    a_list_has_each_of_the_callers_own_tasks_once,
    text_is_stored_as_it_came,
});

async fn a_task_outlives_its_connection_and_shows_its_progress(store: Store) {
    let server = store.server().await;
    for (era, [ttl, interval]) in [(MODERN, ["ttlMs", "pollIntervalMs"]), (LEGACY, ["ttl", "pollInterval"])] {
        let task = create(&mut connect(&server, era).await, "work").await;
        let mut client = connect(&server, era).await;
        let state = poll_until(&mut client, &task, |state| state["statusMessage"] == "halfway").await;
        assert_eq!(json!([state["status"], state[ttl], state[interval]]), json!(["working", 86_400_000, 20]));

        server.state().let_through(1);
        let state = outcome(&mut client, &task).await;
        assert_eq!((state["status"].as_str(), text_of(&state["result"])), (Some("completed"), "done"));
        let related = &state["result"]["_meta"]["io.modelcontextprotocol/related-task"];
        assert_eq!(*related, if era == LEGACY { task } else { Value::Null });
    }
}

async fn each_way_to_fail_ends_a_task_as_its_form_says(store: Store) {
    let server = store.server().await;
    for (era, after_tool_error) in [(MODERN, "completed"), (LEGACY, "failed")] {
        let mut client = connect(&server, era).await;
        let mut run = async |text| {
            let task = task_in(&client.result("tools/call", task_call("echo", text)).await);
            outcome(&mut client, &task).await
        };
        let state = run("tool error").await;
        assert_eq!(json!([state["status"], state["result"]["isError"]]), json!([after_tool_error, true]));
        assert_eq!(text_of(&state["result"]), "it went wrong");
        for (text, cause) in [("protocol error", "it went very wrong"), ("panic", "reference")] {
            let state = run(text).await;
            assert_eq!(json!([state["status"], state["result"]]), json!(["failed", null]));
            assert_error(&state, -32603, cause);
        }
    }
}

async fn cancelling_a_task_stops_its_work(store: Store) {
    let server = store.server().await;
    for era in ERAS {
        let mut client = connect(&server, era).await;
        let task = create(&mut client, "work").await;
        server.state().until_running(1).await;
        client.result("tasks/cancel", task.clone()).await;
        assert_eq!(get(&mut client, &task).await["status"], "cancelled");
        server.state().until_running(0).await;

        let again = client.request("tasks/cancel", task.clone()).await;
        assert_eq!(again["error"]["code"], if era == LEGACY { json!(-32602) } else { Value::Null });
        assert_eq!(outcome(&mut client, &task).await["status"], "cancelled");
    }
}

async fn an_unknown_or_foreign_id_gets_one_error(store: Store) {
    let server = store.server().await;
    let site = Site::new(&server);
    for (era, own_method) in [(MODERN, "tasks/update"), (LEGACY, "tasks/result")] {
        let (mut ada, mut bo) = (site.client("ada", era).await, site.client("bo", era).await);
        let task = create(&mut ada, "work").await;
        for method in ["tasks/get", "tasks/cancel", own_method] {
            let foreign = bo.request(method, task.clone()).await;
            assert_error(&foreign, -32602, "Unknown task");
            for id in ["0".repeat(40), "x'OR'1'='1".into(), "x".repeat(500)] {
                assert_eq!(bo.request(method, json!({ "taskId": id })).await["error"], foreign["error"]);
            }
        }
        assert_eq!(get(&mut ada, &task).await["status"], "working");
        ada.result("tasks/cancel", task).await;
    }
    let with_nul = connect(&server, MODERN).await.request("tasks/get", json!({ "taskId": "a\0b" })).await;
    assert_error(&with_nul, -32602, "Unknown task");
}

async fn a_subscriber_hears_of_a_task_until_it_ends(store: Store) {
    let server = store.server().await;
    let (mut modern, mut legacy) = (connect(&server, MODERN).await, connect(&server, LEGACY).await);
    let id = create(&mut modern, "work").await["taskId"].take();
    let acknowledged = listen(&mut modern, json!({ "taskIds": [id, "unknown", id] })).await;
    assert_eq!(acknowledged["notifications"]["taskIds"], json!([id]));
    assert_eq!(modern.expect("notifications/tasks").await["params"]["status"], "working");

    let call = json!({ "name": "work", "task": {}, "_meta": { "progressToken": "p" } });
    let task = task_in(&legacy.result("tools/call", call).await);
    let progress = legacy.expect("notifications/progress").await["params"].take();
    assert_eq!(json!([progress["progressToken"], progress["message"]]), json!(["p", "halfway"]));
    assert_eq!(progress["_meta"]["io.modelcontextprotocol/related-task"], task);

    server.state().let_through(2);
    let has_ended = |notice: &Value| notice["params"]["status"] == "completed";
    assert_eq!(text_of(&modern.take(has_ended).await["params"]["result"]), "done");
    assert!(modern.unclaimed.iter().all(|notice| notice["method"] == "notifications/tasks"));
    assert_eq!(legacy.take(has_ended).await["method"], "notifications/tasks/status");
}

async fn a_list_has_each_of_the_callers_own_tasks_once(store: Store) {
    let site = Site::new(&store.server_with(|limits| limits.task_page = 2).await);
    create(&mut site.client("bo", LEGACY).await, "echo").await;
    let (mut ada, mut created) = (site.client("ada", LEGACY).await, Vec::new());
    for _ in 0..5 {
        created.push(create(&mut ada, "echo").await["taskId"].to_string());
    }
    let (mut pages, mut params) = (Vec::<Vec<String>>::new(), Some(json!({})));
    while let Some(next) = params {
        let page = ada.result("tasks/list", next).await;
        pages.push(page["tasks"].as_array().unwrap().iter().map(|task| task["taskId"].to_string()).collect());
        params = page.get("nextCursor").map(|cursor| json!({ "cursor": cursor }));
    }
    created.sort();
    assert_eq!(pages, created.chunks(2).collect::<Vec<_>>());
}

async fn text_is_stored_as_it_came(store: Store) {
    let mut client = connect(&store.server().await, MODERN).await;
    let awkward = "nul \0, quotes '\", $1; -- é 🎉 \u{2028}".repeat(5_000);
    let task = task_in(&client.result("tools/call", task_call("echo", &awkward)).await);
    assert!(text(&mut client, &task).await == awkward);
}

#[tokio::test]
async fn a_client_without_tasks_gets_an_ordinary_call_unless_the_tool_requires_them() {
    let server = builder().build().unwrap();
    for (revision, refusal) in [(MODERN, -32021), (LEGACY, -32601), ("2025-06-18", -32601)] {
        let mut client = connect_with(&server, revision, json!({})).await;
        let call = |tool| json!({ "name": tool, "arguments": { "text": "hello" } });
        assert_eq!(text_of(&client.result("tools/call", call("echo")).await), "hello");
        assert_error(&client.request("tools/call", call("only_task")).await, refusal, "task");
    }
    let mut client = connect_with(&server, MODERN, json!({})).await;
    assert_error(&client.request("tasks/get", json!({ "taskId": "a" })).await, -32021, "tasks");
    let filter = json!({ "notifications": { "taskIds": ["a"] } });
    assert_error(&client.request("subscriptions/listen", filter).await, -32021, "tasks");
    let unmarked = connect(&server, LEGACY).await.request("tools/call", task_call("never_task", "")).await;
    assert_error(&unmarked, -32601, "cannot run as a task");
}

#[tokio::test]
async fn anonymous_http_clients_have_tasks_but_no_list() {
    let site = Site::of(builder().build().unwrap().http());
    let mut client = BareClient::http(site.address, Vec::new(), LEGACY, able()).await;
    let task = create(&mut client, "echo").await;
    assert_eq!(text(&mut client, &task).await, "hello");
    assert_error(&client.request("tasks/list", json!({})).await, -32601, "tasks/list");
}

#[tokio::test]
async fn cancelling_a_wait_for_the_result_leaves_the_task_running() {
    let server = builder().build().unwrap();
    let mut client = connect(&server, LEGACY).await;
    let task = create(&mut client, "work").await;
    let (given_up, waiting) =
        (client.start("tasks/result", task.clone()).await, client.start("tasks/result", task.clone()).await);
    client.notify("notifications/cancelled", json!({ "requestId": given_up })).await;
    assert_eq!(get(&mut client, &task).await["status"], "working");
    server.state().let_through(1);
    assert_eq!(text_of(&client.response(waiting).await["result"]), "done");
}

#[cfg(unix)]
#[tokio::test]
async fn cancelling_a_task_ends_its_child_processes() {
    use std::process::Command;

    let directory = tempfile::tempdir().unwrap();
    let (pid_file, script) = (directory.path().join("pid"), r#"sleep 600 & echo $! > "$0"; wait"#);
    let path = pid_file.clone();
    let parent = move |cx: sidetone::Context<Shop>, _: ()| {
        let path = path.clone();
        async move { cx.run(Command::new("sh").args(["-c", script]).arg(path)).await.map(drop) }
    };
    let server = builder().tool(sidetone::Tool::new("parent", "Has a grandchild").task(), parent).build().unwrap();
    let mut client = connect(&server, MODERN).await;
    let task = create(&mut client, "parent").await;
    let read_pid = async || std::fs::read_to_string(&pid_file).ok().filter(|pid| pid.ends_with('\n'));
    let pid = testbed::eventually("the grandchild starts", read_pid).await;
    let is_alive = || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
        state.trim_ascii().first().is_some_and(|state| *state != b'Z')
    };
    assert!(is_alive());
    client.result("tasks/cancel", task).await;
    testbed::until("the grandchild ends", || !is_alive()).await;
}
