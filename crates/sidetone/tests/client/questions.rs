//! A server's questions, and the callbacks that answer them.

use serde_json::{Value, json};
use sidetone::model::{ElicitAction, ElicitResult, Root, SamplingMessage, SamplingRequest, SamplingResult};
use sidetone::testing::TestClient;
use sidetone::{Context, Server, Tool};
use tokio::sync::mpsc;

use crate::script::*;

fn question(method: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": "q", "method": method, "params": { "message": "Sure?" } })
}

#[tokio::test]
async fn the_same_callbacks_serve_both_eras() {
    async fn ask(cx: Context, _: ()) -> sidetone::Result<String> {
        let form = json!({ "type": "object", "properties": { "size": { "type": "integer", "default": 3 } } });
        let answer = cx.elicit_schema::<Value>("form", "Size?", form).await?.accepted();
        let sampled = cx.sample("model", SamplingRequest::new(vec![SamplingMessage::user("hi")], 9)).await?;
        Ok(format!("{} {} {}", json!(answer), sampled.text(), cx.roots("roots").await?[0].uri))
    }
    let server = Server::builder("asker", "1").tool(Tool::new("ask", "Asks"), ask).build().unwrap();
    for revision in ERAS {
        let client = builder()
            .revision(revision)
            .on_elicit(async |_| Ok(ElicitResult::new(ElicitAction::Accept)))
            .on_sample(async |request| Ok(SamplingResult::assistant(request.messages[0].text() + "!", "echo")))
            .on_roots(async || Ok(vec![Root::new("file:///work")]));
        let client = TestClient::connect_with(&server, client).await.unwrap();
        assert_eq!(client.call_tool("ask", ()).await.unwrap().text(), r#"{"size":3} hi! file:///work"#);
    }
}

#[tokio::test]
async fn a_question_with_no_callback_or_a_panicking_one_still_gets_an_answer() {
    let (_client, mut script) = connect(builder().on_elicit(async |_| panic!("a bug in the host")), LEGACY).await;
    for (method, code) in [("sampling/createMessage", -32601), ("elicitation/create", -32603)] {
        script.send([question(method)]).await;
        assert_eq!(script.next().await.unwrap()["error"]["code"], code);
    }
}

#[tokio::test]
async fn a_withdrawn_question_drops_its_callback_and_gets_no_answer() {
    let (sender, mut asked) = mpsc::unbounded_channel();
    let client = builder().on_elicit(move |_| {
        let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
        sender.send(dropped).unwrap();
        async move {
            let _alive = alive;
            std::future::pending().await
        }
    });
    let (_client, mut script) = connect(client, LEGACY).await;
    script.send([question("elicitation/create")]).await;
    let dropped = asked.recv().await.unwrap();
    script.send([notification("cancelled", json!({ "requestId": "q" }))]).await;
    dropped.await.unwrap_err();
    script.settle().await;
}

#[tokio::test(start_paused = true)]
async fn a_server_that_asks_for_ever_is_given_up_on() {
    let (client, mut script) = connect(builder(), MODERN).await;
    let server = async {
        script.answer("tools/call", json!({ "resultType": "input_required", "requestState": "again" })).await;
        loop {
            let asking = json!({ "resultType": "input_required", "requestState": "again" });
            assert_eq!(script.answer("tools/call", asking).await["params"]["requestState"], "again");
        }
    };
    tokio::select! {
        outcome = client.call_tool("nag", ()) => assert_names(outcome, "after 32 rounds"),
        never = server => never,
    }
}
