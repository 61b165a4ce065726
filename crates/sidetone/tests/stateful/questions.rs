//! One handler asks clients of both eras.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sidetone::model::{Resource, SamplingMessage, SamplingRequest};
use sidetone::{Context, Prompt, Result, Server, ServerBuilder, Tool};
use testbed::{LEGACY, MODERN, accept, text_of};

use crate::support::*;

async fn in_turn(cx: Context, _: ()) -> Result<String> {
    let first = ask_name(&cx, "first", "Who?").await?;
    Ok(format!("{first} and {}", ask_name(&cx, "second", &format!("Who is with {first}?")).await?))
}

async fn together(cx: Context, _: ()) -> Result<String> {
    let request = SamplingRequest::new(vec![SamplingMessage::user("Say hello")], 10);
    let (name, sampled, roots) =
        tokio::try_join!(ask_name(&cx, "name", "Who?"), cx.sample("model", request), cx.roots("roots"))?;
    Ok(format!("{} {name} in {}", sampled.text(), roots[0].uri))
}

async fn visit(cx: Context, _: ()) -> Result<String> {
    Ok(format!("{:?}", cx.elicit_url("sign_in", "Sign in", "https://example.com/sign-in").await?))
}

async fn in_a_loop(cx: Context, _: ()) -> Result<String> {
    let mut names = Vec::new();
    for _ in 0..3 {
        names.push(ask_name(&cx, "next", "Who is next?").await?);
    }
    Ok(names.join(" "))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Size {
    /// A cup.
    Small,
    Large,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "it is shown with `Debug`")]
struct Order {
    /// How many.
    #[schemars(range(min = 1, max = 9))]
    count: u8,
    size: Size,
    #[schemars(email)]
    receipt: Option<String>,
    #[serde(default)]
    to_go: bool,
}

async fn order(cx: Context, _: ()) -> Result<String> {
    Ok(format!("{:?}", cx.elicit::<Order>("order", "What will it be?").await?))
}

pub fn builder() -> ServerBuilder {
    Server::builder("questions", "0")
        .tool(Tool::new("in_turn", "Asks twice"), in_turn)
        .tool(Tool::new("together", "Asks three things at once"), together)
        .tool(Tool::new("visit", "Asks for a visit"), visit)
        .tool(Tool::new("in_a_loop", "Uses one key three times"), in_a_loop)
        .tool(Tool::new("order", "Has a form with each kind of field"), order)
        .prompt(Prompt::new("in_turn", "Asks twice"), in_turn)
        .resource(Resource::new("test://in_turn", "in_turn"), in_turn)
}

/// A request of each kind that may ask.
pub fn askers() -> [(&'static str, Value); 3] {
    [
        ("tools/call", json!({ "name": "in_turn" })),
        ("prompts/get", json!({ "name": "in_turn" })),
        ("resources/read", json!({ "uri": "test://in_turn" })),
    ]
}

fn user(question: &Value) -> Value {
    match (question["method"].as_str().unwrap(), question["params"]["message"].as_str()) {
        ("elicitation/create", Some("Who?")) => named("Ada"),
        ("elicitation/create", Some("Who is with Ada?")) => named("Bo"),
        ("sampling/createMessage", _) => {
            json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "Hello" } })
        }
        ("roots/list", _) => json!({ "roots": [{ "uri": "file:///home" }] }),
        _ => panic!("an unexpected question: {question}"),
    }
}

#[tokio::test]
async fn tools_prompts_and_reads_ask_in_both_eras_on_both_transports() {
    let server = builder().build().unwrap();
    let site = Site::new(&server);
    for era in ERAS {
        for mut client in [connect(&server, era).await, site.client("ada", era).await] {
            for (method, params) in askers() {
                let response = converse(&mut client, method, params, user).await;
                assert_eq!(text_of(&response["result"]), "Ada and Bo", "{method} on {era}");
            }
            let response = converse(&mut client, "tools/call", json!({ "name": "together" }), user).await;
            assert_eq!(text_of(&response["result"]), "Hello Ada in file:///home");
        }
    }
}

#[tokio::test]
async fn questions_that_are_awaited_together_make_one_round_and_only_the_unanswered_return() {
    let mut client = connect(&builder().build().unwrap(), MODERN).await;
    let params = json!({ "name": "together" });
    let first = client.result("tools/call", params.clone()).await;
    assert_eq!(keys(&first["inputRequests"]), ["model", "name", "roots"]);
    let second = client.result("tools/call", retry(&params, &first, json!({ "name": named("Ada") }))).await;
    assert_eq!(keys(&second["inputRequests"]), ["model", "roots"]);
}

#[tokio::test]
async fn an_answer_to_a_question_that_was_not_yet_asked_is_ignored() {
    let mut client = connect(&builder().build().unwrap(), MODERN).await;
    let params = json!({ "name": "in_turn" });
    let first = client.result("tools/call", params.clone()).await;
    let answers = json!({ "first": named("Ada"), "second": named("Bo") });
    let second = client.result("tools/call", retry(&params, &first, answers)).await;
    assert_eq!(keys(&second["inputRequests"]), ["second"]);
}

#[tokio::test]
async fn a_key_that_is_used_in_a_loop_names_a_new_question_each_time() {
    for era in ERAS {
        let (mut client, mut names) = (connect(&builder().build().unwrap(), era).await, ["a", "b", "c"].into_iter());
        let next = |_: &Value| named(names.next().unwrap());
        let response = converse(&mut client, "tools/call", json!({ "name": "in_a_loop" }), next).await;
        assert_eq!(text_of(&response["result"]), "a b c");
    }
}

#[tokio::test]
async fn the_handler_learns_what_the_user_did_with_a_page() {
    for era in ERAS {
        let mut client = connect(&builder().build().unwrap(), era).await;
        for (action, seen) in [("accept", "Accepted(())"), ("decline", "Declined"), ("cancel", "Cancelled")] {
            let response = converse(&mut client, "tools/call", json!({ "name": "visit" }), |question| {
                assert_eq!(question["params"]["mode"], "url");
                assert_eq!(question["params"]["url"], "https://example.com/sign-in");
                assert_eq!(question["params"]["elicitationId"].is_string(), era == LEGACY);
                json!({ "action": action })
            });
            assert_eq!(text_of(&response.await["result"]), seen);
        }
    }
}

#[tokio::test]
async fn a_type_becomes_a_flat_form_and_its_answer_becomes_the_type() {
    let fields = json!({
        "count": { "type": "integer", "description": "How many.", "minimum": 1, "maximum": 9 },
        "size": { "type": "string", "enum": ["large", "small"] },
        "receipt": { "type": "string", "format": "email" },
        "to_go": { "type": "boolean", "default": false },
    });
    for revision in [MODERN, LEGACY, "2025-06-18"] {
        let mut client = connect(&builder().build().unwrap(), revision).await;
        let response = converse(&mut client, "tools/call", json!({ "name": "order" }), |question| {
            let form = json!({ "type": "object", "properties": fields, "required": ["count", "size"] });
            assert_eq!(question["params"]["requestedSchema"], form);
            accept(json!({ "count": "2", "size": "small", "receipt": null }))
        });
        let expected = "Accepted(Order { count: 2, size: Small, receipt: None, to_go: false })";
        assert_eq!(text_of(&response.await["result"]), expected);
    }
}

#[tokio::test]
async fn a_read_that_depends_on_answers_is_not_cached() {
    let mut client = connect(&builder().build().unwrap(), MODERN).await;
    let response = converse(&mut client, "resources/read", json!({ "uri": "test://in_turn" }), user).await;
    assert_eq!((&response["result"]["ttlMs"], &response["result"]["cacheScope"]), (&json!(0), &json!("private")));
}
