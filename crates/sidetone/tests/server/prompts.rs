use schemars::JsonSchema;
use serde::Deserialize;
use sidetone::{Context, Prompt, Server};

use crate::support::*;

#[derive(Deserialize, JsonSchema)]
struct Review {
    /// The code's language.
    language: String,
    depth: Option<u8>,
}

fn reviewing() -> Server {
    let review = async |_: Context, args: Review| Ok(format!("{} {:?}", args.language, args.depth));
    builder().prompt(Prompt::new("review", "Asks for a review"), review).build().unwrap()
}

async fn get(client: &mut Connection, arguments: Value) -> Reply {
    client.request("prompts/get", json!({ "name": "review", "arguments": arguments })).await
}

#[tokio::test]
async fn arguments_are_listed_from_the_type_with_the_required_ones_first() {
    let reply = Connection::stream(&reviewing(), MODERN).await.request("prompts/list", json!({})).await;
    let expected = json!([
        { "name": "language", "description": "The code's language.", "required": true },
        { "name": "depth", "required": false },
    ]);
    assert_eq!(reply.result()["prompts"][0]["arguments"], expected);
}

#[tokio::test]
async fn strings_become_their_types_and_a_blank_is_absent() {
    for mut client in everywhere(&reviewing()).await {
        for (depth, text) in [("3", "rust Some(3)"), ("", "rust None")] {
            let reply = get(&mut client, json!({ "language": "rust", "depth": depth })).await;
            assert_eq!(
                reply.result()["messages"],
                json!([{ "role": "user", "content": { "type": "text", "text": text } }])
            );
        }
    }
}

#[tokio::test]
async fn an_unknown_prompt_or_a_bad_argument_is_invalid_and_named() {
    let mut client = Connection::stream(&reviewing(), LEGACY).await;
    assert_eq!(client.request("prompts/get", json!({ "name": "x" })).await.error(), (-32602, "Unknown prompt: x"));
    for (arguments, name) in [(json!({}), "language"), (json!({ "language": "c", "depth": "deep" }), "depth")] {
        assert!(matches!(get(&mut client, arguments).await.error(), (-32602, text) if text.contains(name)));
    }
}
