use schemars::JsonSchema;
use serde::Deserialize;
use sidetone::{CompletionRequest, Context, Prompt, Result, Server};

use crate::support::*;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Tone {
    Informal,
    /// With a comment, the schema has another shape.
    Formal,
    Blunt,
}

#[derive(Deserialize, JsonSchema)]
struct Letter {
    country: String,
    city: String,
    tone: Option<Tone>,
}

async fn cities(_: Context, request: CompletionRequest) -> Result<Vec<String>> {
    let country = request.argument("country").unwrap_or("anywhere");
    Ok((0..250).rev().chain([7]).map(|n| format!("{}{n} of {country}", request.value())).collect())
}

fn writing() -> Server {
    let letter = async |_: Context, args: Letter| Ok(format!("{} {} {:?}", args.country, args.city, args.tone));
    builder().prompt(Prompt::new("letter", "").complete("city", cities), letter).build().unwrap()
}

async fn complete(client: &mut Connection, prompt: &str, name: &str, value: &str) -> Reply {
    let (target, context) =
        (json!({ "type": "ref/prompt", "name": prompt }), json!({ "arguments": { "country": "Peru" } }));
    let params = json!({ "ref": target, "argument": { "name": name, "value": value }, "context": context });
    client.request("completion/complete", params).await
}

#[tokio::test]
async fn at_most_a_hundred_distinct_values_come_in_order_with_their_total() {
    for mut client in everywhere(&writing()).await {
        let reply = complete(&mut client, "letter", "city", "L").await;
        let completion = &reply.result()["completion"];
        assert_eq!(
            (completion["values"].as_array().unwrap().len(), &completion["values"][0]),
            (100, &json!("L249 of Peru"))
        );
        assert_eq!((&completion["total"], &completion["hasMore"]), (&json!(250), &json!(true)));
    }
}

#[tokio::test]
async fn an_enum_completes_by_itself_best_first() {
    let mut client = Connection::stream(&writing(), MODERN).await;
    let expected = json!({ "values": ["formal", "informal"], "total": 2, "hasMore": false });
    assert_eq!(complete(&mut client, "letter", "tone", "For").await.result()["completion"], expected);
    assert_eq!(complete(&mut client, "letter", "country", "").await.result()["completion"]["values"], json!([]));
}

#[tokio::test]
async fn an_unknown_prompt_or_argument_is_invalid() {
    let mut client = Connection::stream(&writing(), MODERN).await;
    assert_eq!(complete(&mut client, "memo", "city", "").await.error(), (-32602, "Unknown prompt: memo"));
    assert_eq!(complete(&mut client, "letter", "town", "").await.error(), (-32602, "Unknown argument: town"));
}

#[tokio::test]
async fn the_capability_exists_only_with_a_completer() {
    assert_eq!(Connection::stream(&writing(), LEGACY).await.opening["capabilities"]["completions"], json!({}));
    let mut client = Connection::stream(&serving(ok), LEGACY).await;
    assert_eq!(client.opening["capabilities"].get("completions"), None);
    assert_eq!(complete(&mut client, "letter", "city", "").await.error().0, -32601);
}

#[tokio::test(start_paused = true)]
async fn each_caller_has_a_rate() {
    let server = writing();
    let mut eager = Connection::of_caller(&server, MODERN, "eager").await;
    for _ in 0..200 {
        complete(&mut eager, "letter", "tone", "").await.result();
    }
    assert!(complete(&mut eager, "letter", "tone", "").await.error().1.contains("50 completions a second"));
    complete(&mut Connection::of_caller(&server, MODERN, "other").await, "letter", "tone", "").await.result();
    sleep(ms(20)).await;
    complete(&mut eager, "letter", "tone", "").await.result();
}
