//! Questions before a task exists, and inside it.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{LEGACY, MODERN, accept, text_of};

use crate::support::*;
use crate::workshop::*;

on_stores!([memory, sqlite, postgres] {
    a_task_asks_through_polls_and_updates,
    a_legacy_task_asks_while_its_result_is_awaited,
    answers_from_before_the_task_are_not_asked_for_again,
});

async fn a_task_asks_through_polls_and_updates(store: Store) {
    let mut client = connect(&store.server().await, MODERN).await;
    let task = create(&mut client, "ask").await;
    asked(&mut client, &task, "first").await;
    update(&mut client, &task, "second", named("too early")).await;
    let state = get(&mut client, &task).await;
    assert_eq!(state["status"], "input_required");
    assert_eq!(state["inputRequests"]["first"]["params"]["message"], "Who is first?");

    update(&mut client, &task, "first", named("Ada")).await;
    asked(&mut client, &task, "second").await;
    update(&mut client, &task, "first", named("too late")).await;
    update(&mut client, &task, "second", named("Bo")).await;
    assert_eq!(text(&mut client, &task).await, "Ada and Bo");
}

async fn a_legacy_task_asks_while_its_result_is_awaited(store: Store) {
    let site = Site::new(&store.server().await);
    let (mut client, mut names) = (site.client("ada", LEGACY).await, ["Ada", "Bo"].into_iter());
    let task = create(&mut client, "ask").await;
    poll_until(&mut client, &task, |state| state["status"] == "input_required").await;
    let response = converse(&mut client, "tasks/result", task.clone(), |question| {
        assert_eq!(question["params"]["_meta"]["io.modelcontextprotocol/related-task"], task);
        named(names.next().unwrap())
    });
    assert_eq!(text_of(&response.await["result"]), "Ada and Bo");
}

async fn answers_from_before_the_task_are_not_asked_for_again(store: Store) {
    let server = store.server().await;
    for era in ERAS {
        let mut client = connect(&server, era).await;
        let created = converse(&mut client, "tools/call", task_call("ask_first", ""), |_| named("Ada")).await;
        let task = task_in(&created["result"]);
        if era == MODERN {
            asked(&mut client, &task, "second").await;
            update(&mut client, &task, "second", named("Bo")).await;
        } else {
            converse(&mut client, "tasks/result", task.clone(), |_| named("Bo")).await;
        }
        assert_eq!(text(&mut client, &task).await, "Ada and Bo");
    }
}

#[tokio::test]
async fn a_deferred_tool_that_ends_early_makes_a_task_only_where_one_was_asked_for() {
    let (server, decline) = (builder().build().unwrap(), |_: &Value| json!({ "action": "decline" }));
    let modern = converse(&mut connect(&server, MODERN).await, "tools/call", task_call("ask_first", ""), decline).await;
    assert_eq!(text_of(&modern["result"]), "no name was given");

    let mut legacy = connect(&server, LEGACY).await;
    let created = converse(&mut legacy, "tools/call", task_call("ask_first", ""), decline).await;
    assert_eq!(text(&mut legacy, &task_in(&created["result"])).await, "no name was given");
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_does_not_fit_or_never_comes_ends_the_task() {
    let server = builder().limits(|limits| limits.task_input_timeout = Duration::from_secs(30)).build().unwrap();
    let mut client = connect(&server, MODERN).await;
    let (unfit, ignored) = (create(&mut client, "ask").await, create(&mut client, "ask").await);
    asked(&mut client, &unfit, "first").await;
    update(&mut client, &unfit, "first", accept(json!({ "name": [] }))).await;
    assert_error(&outcome(&mut client, &unfit).await, -32602, "`first` does not fit");
    assert_eq!(text(&mut client, &ignored).await, "The client did not answer `first` within 30s");
}

#[tokio::test]
async fn an_answer_too_deep_to_store_is_one_that_does_not_fit() {
    let mut client = connect(&builder().build().unwrap(), MODERN).await;
    let task = create(&mut client, "ask").await;
    asked(&mut client, &task, "first").await;
    update(&mut client, &task, "first", (0..125).fold(json!(0), |inner, _| json!([inner]))).await;
    assert_error(&outcome(&mut client, &task).await, -32602, "`first` does not fit");
}
