use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sidetone::{Context, Error, Json, Result, Server, ServerBuilder};

use crate::support::*;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    Newest,
    Oldest,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Range {
    from: i32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Query {
    /// What to look for.
    text: String,
    limit: Option<u8>,
    exact: Option<bool>,
    order: Option<Order>,
    range: Option<Range>,
    #[serde(default)]
    extra: Value,
}

fn searching() -> Server {
    builder().tool(tool("search"), async |_: Context, query: Query| Ok(Json(query))).build().unwrap()
}

async fn first_listing(server: &Server) -> Value {
    Connection::stream(server, MODERN).await.request("tools/list", json!({})).await.result()["tools"][0].clone()
}

#[tokio::test]
async fn a_generated_schema_is_portable() {
    let expected = json!({
        "type": "object",
        "properties": {
            "text": { "type": "string", "description": "What to look for." },
            "limit": { "type": "integer", "minimum": 0, "maximum": 255 },
            "exact": { "type": "boolean" },
            "order": { "type": "string", "enum": ["newest", "oldest"] },
            "range": { "type": "object", "properties": { "from": { "type": "integer" } }, "required": ["from"] },
            "extra": {},
        },
        "required": ["text"],
    });
    assert_eq!(first_listing(&searching()).await["inputSchema"], expected);
    assert_eq!(first_listing(&serving(ok)).await["inputSchema"], json!({ "type": "object", "properties": {} }));
}

#[tokio::test]
async fn a_structured_result_is_also_text_and_fits_its_schema() {
    let server = searching();
    let reply = Connection::stream(&server, LEGACY).await.call("search", json!({ "text": "a" })).await;
    let data = &reply.result()["structuredContent"];
    assert_eq!(serde_json::from_str::<Value>(reply.text()).unwrap(), *data);
    assert!(jsonschema::is_valid(&first_listing(&server).await["outputSchema"], data));
}

#[tokio::test]
async fn a_models_slips_are_mended_only_where_one_meaning_is_possible() {
    let mut client = Connection::stream(&searching(), MODERN).await;
    let sloppy =
        json!({ "text": "5", "limit": "5", "exact": "true", "order": null, "range": r#"{"from":2.0}"#, "extra": "7" });
    let clean = json!({ "text": "5", "limit": 5, "exact": true, "order": null, "range": { "from": 2 }, "extra": "7" });
    assert_eq!(client.call("search", sloppy).await.result()["structuredContent"], clean);
}

#[tokio::test]
async fn bad_arguments_are_a_tool_error_that_names_the_field_and_not_the_value() {
    let mut client = Connection::stream(&searching(), MODERN).await;
    for (arguments, expected) in [
        (json!({}), ["text", "required"]),
        (json!({ "text": 12345 }), ["`text`", "string"]),
        (json!({ "text": "", "limit": "12345 or so" }), ["`limit`", "integer"]),
        (json!({ "text": "", "limit": 12345 }), ["`limit`", "255"]),
        (json!({ "text": "", "order": "12345" }), ["`order`", "newest, oldest"]),
        (json!({ "text": "", "range": { "from": 0.12345 } }), ["`range.from`", "integer"]),
        (json!({ "text": "", "range": { "from": 123_450_000_000_i64 } }), ["`range.from`", "i32"]),
    ] {
        let reply = client.call("search", arguments).await;
        let text = reply.tool_error();
        assert!(expected.iter().all(|part| text.contains(part)), "{text}");
        assert!(!text.contains("12345") || text.contains("i32"), "{text}");
    }
}

#[tokio::test]
async fn recursive_types_and_maps_are_arguments_too() {
    #[derive(Deserialize, JsonSchema)]
    struct Tree {
        #[serde(default)]
        sizes: BTreeMap<String, u32>,
        #[serde(default)]
        children: Vec<Tree>,
    }
    fn total(tree: &Tree) -> u32 {
        tree.sizes.values().copied().chain(tree.children.iter().map(total)).sum()
    }
    let server =
        builder().tool(tool("sum"), async |_: Context, tree: Tree| Ok(total(&tree).to_string())).build().unwrap();
    let tree = json!({ "sizes": { "a": 1 }, "children": [{ "children": [{ "sizes": { "b": "2" } }] }] });
    assert_eq!(Connection::stream(&server, MODERN).await.call("sum", tree).await.text(), "3");
}

#[tokio::test]
async fn written_schemas_are_sent_as_they_are_and_enforced_both_ways() {
    let schema = json!({
        "type": "object",
        "$defs": { "even": { "type": "integer", "multipleOf": 2 } },
        "properties": { "n": { "$ref": "#/$defs/even" }, "any": true },
    });
    let halve = async |_: Context, args: Value| Ok(Json(json!({ "n": args["n"].as_i64().unwrap() / 2 })));
    let server = builder().tool(tool("halve").input_schema(schema.clone()).output_schema(schema.clone()), halve);
    let server = server.build().unwrap();
    assert_eq!(first_listing(&server).await["inputSchema"], schema);
    let mut client = Connection::stream(&server, MODERN).await;
    assert_eq!(client.call("halve", json!({ "n": 4 })).await.text(), r#"{"n":2}"#);
    assert!(client.call("halve", json!({ "n": 3 })).await.tool_error().contains("multiple of 2"));
    assert!(client.call("halve", json!({ "n": 2 })).await.tool_error().contains("reference"));
}

#[tokio::test]
async fn an_error_for_the_model_is_sent_as_it_is() {
    let server = serving(async |_: Context, _: ()| -> Result<()> { Err(Error::tool("no such branch")) });
    assert_eq!(Connection::stream(&server, MODERN).await.work().await.tool_error(), "no such branch");
}

#[tokio::test]
async fn tools_come_and_go_while_serving() {
    let server = serving(ok);
    let mut client = Connection::stream(&server, MODERN).await;
    server.add_tool(tool("new"), ok).unwrap();
    assert!(server.add_tool(tool("new"), ok).is_err());
    assert_eq!(client.call("new", json!({})).await.text(), "ok");
    assert!(server.remove_tool("work") && !server.remove_tool("work"));
    assert_eq!(client.work().await.error(), (-32602, "Unknown tool: work"));
}

#[test]
fn a_wrong_definition_fails_at_build_and_is_named() {
    let with_schema = |schema| builder().tool(tool("bad").input_schema(schema), ok);
    let remote = json!({ "type": "object", "properties": { "a": { "$ref": "http://127.0.0.1:9/schema" } } });
    let header = json!({ "type": "object", "properties": { "a": { "type": "array", "x-mcp-header": "A" } } });
    let cases: [(ServerBuilder, _); 8] = [
        (builder().tool(tool("bad"), ok).tool(tool("bad"), ok), "defined twice"),
        (builder().tool(tool("bad name"), ok), "a name is"),
        (builder().tool(tool("bad"), async |_: Context, text: String| Ok(text)), "take a struct"),
        (builder().tool(tool("bad").private("txet"), async |_: Context, query: Query| Ok(query.text)), "`txet`"),
        (with_schema(json!({ "type": "object", "required": 5 })), "schema is invalid"),
        (with_schema(remote), "schema is invalid"),
        (with_schema(header), "x-mcp-header"),
        (builder().method("bad", ok).method("bad", ok), "defined already"),
    ];
    for (builder, cause) in cases {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains("`bad") && error.contains(cause), "{error}");
    }
}
