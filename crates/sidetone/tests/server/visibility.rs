//! One policy governs everything, and what it hides cannot be told from what is missing.

use sidetone::model::Resource;
use sidetone::{CompletionRequest, Context, Item, Prompt, Result, Server, Template};

use crate::support::*;

/// The one caller who may see what is secret.
type Cx = Context<&'static str>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Named {
    name: String,
}

async fn name_of(_: Cx, args: Named) -> Result<String> {
    Ok(args.name)
}

async fn names(_: Cx, _: CompletionRequest) -> Result<Vec<String>> {
    Ok(vec!["secret".into(), "open".into()])
}

async fn policy(cx: Cx, item: Item) -> Result<bool> {
    tokio::task::yield_now().await;
    Ok(cx.caller().subject() == Some(cx.state()) || !format!("{item:?}").contains("secret"))
}

fn server(names_to_offer: &[&str]) -> Server<&'static str> {
    let mut builder = builder().state("owner").visibility_async(policy);
    for name in names_to_offer {
        builder = builder
            .tool(tool(name), ok)
            .resource(Resource::new(format!("fixed:{name}"), *name), ok)
            .prompt(Prompt::new(*name, "").complete("name", names), name_of)
            .template(Template::new(format!("{name}://{{name}}"), *name).complete("name", names), name_of);
    }
    builder.build().unwrap()
}

fn completion(target: Value) -> Value {
    json!({ "ref": target, "argument": { "name": "name", "value": "" } })
}

#[tokio::test]
async fn a_guest_cannot_tell_a_server_with_secrets_from_one_without() {
    let requests = [
        ("tools/list", json!({})),
        ("prompts/list", json!({})),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        ("tools/call", json!({ "name": "secret" })),
        ("prompts/get", json!({ "name": "secret", "arguments": { "name": "x" } })),
        ("resources/read", json!({ "uri": "fixed:secret" })),
        ("resources/read", json!({ "uri": "secret://x" })),
        ("completion/complete", completion(json!({ "type": "ref/prompt", "name": "secret" }))),
        ("completion/complete", completion(json!({ "type": "ref/resource", "uri": "secret://{name}" }))),
    ];
    let (with, without) = (server(&["open", "secret"]), server(&["open"]));
    for revision in [MODERN, LEGACY] {
        let mut owner = Connection::of_caller(&with, revision, "owner").await;
        let mut guest = Connection::of_caller(&with, revision, "guest").await;
        let mut elsewhere = Connection::of_caller(&without, revision, "guest").await;
        for (method, params) in &requests {
            let hidden = guest.request(method, params.clone()).await.response;
            assert_eq!(hidden, elsewhere.request(method, params.clone()).await.response);
            assert_ne!(hidden.get("result"), Some(owner.request(method, params.clone()).await.result()));
        }
    }
}

#[tokio::test]
async fn hidden_values_are_neither_suggested_counted_nor_accepted() {
    let mut guest = Connection::of_caller(&server(&["open"]), MODERN, "guest").await;
    for target in
        [json!({ "type": "ref/prompt", "name": "open" }), json!({ "type": "ref/resource", "uri": "open://{name}" })]
    {
        let reply = guest.request("completion/complete", completion(target)).await;
        assert_eq!(reply.result()["completion"], json!({ "values": ["open"], "total": 1, "hasMore": false }));
    }
    let reply = guest.request("prompts/get", json!({ "name": "open", "arguments": { "name": "secret" } })).await;
    assert_eq!(reply.error().0, -32602);
}

#[tokio::test]
async fn another_spelling_of_a_hidden_uri_is_hidden_too() {
    let mut guest = Connection::of_caller(&server(&["open"]), MODERN, "guest").await;
    assert_eq!(guest.read("open://%6Fpen").await.column("contents", "text"), ["open"]);
    assert!(guest.read("open://%73ecret").await.error().1.contains("not found"));
}

#[tokio::test]
async fn a_policy_that_fails_shows_nothing() {
    let broken = async |_: Context, _: Item| -> Result<bool> { Err(std::io::Error::other("the directory is down"))? };
    let server = builder().visibility_async(broken).tool(tool("work"), ok).build().unwrap();
    let mut client = Connection::stream(&server, MODERN).await;
    assert_eq!(client.request("tools/list", json!({})).await.error().0, -32603);
    assert!(client.work().await.tool_error().contains("reference"));
}
