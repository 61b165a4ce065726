//! A cursor opens only if it is exactly as it was sealed. The input says which part of a good one to replace.

#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use sidetone::model::Resource;
use sidetone::{Context, Server};
use sidetone_fuzz::request;

static SEALED: LazyLock<(Server, String)> = LazyLock::new(|| {
    let empty = async |_: Context, _: ()| Ok("");
    let builder = Server::builder("fuzz", "0").limits(|limits| {
        (limits.resource_page, limits.cursor_lifetime, limits.cursor_loop_alert) = (1, std::time::Duration::MAX, 0);
    });
    let server =
        builder.resource(Resource::new("a:1", ""), empty).resource(Resource::new("a:2", ""), empty).build().unwrap();
    let cursor = request(&server, "resources/list", json!({}))["result"]["nextCursor"].as_str().unwrap().into();
    (server, cursor)
});

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &str)| {
    let ((server, good), (start, length, replacement)) = (&*SEALED, input);
    let (mut cursor, start) = (good.clone(), usize::from(start).min(good.len()));
    cursor.replace_range(start..good.len().min(start + usize::from(length)), replacement);
    let response = request(server, "resources/list", json!({ "cursor": cursor }));
    // An empty cursor stands for none.
    assert_eq!(response["error"]["code"] == -32602, cursor != *good && !cursor.is_empty(), "{response}");
});
