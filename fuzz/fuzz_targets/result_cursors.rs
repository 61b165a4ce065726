//! The cursor of a result's piece opens only as it was given. The input says which part of a good one to replace.

#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use sidetone::{Context, Server, Tool};
use sidetone_fuzz::request;

static CUT: LazyLock<(Server, String)> = LazyLock::new(|| {
    let long = async |_: Context, _: ()| Ok("x".repeat(100));
    let builder = Server::builder("fuzz", "0").tool(Tool::new("long", "").max_result(10), long);
    let server = builder.build().unwrap();
    let first = request(&server, "tools/call", json!({ "name": "long" }));
    let cursor = first["result"]["_meta"]["sidetone/nextCursor"].as_str().unwrap().into();
    (server, cursor)
});

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &str)| {
    let (server, good) = &*CUT;
    let (start, length, replacement) = input;
    let start = usize::from(start).min(good.len());
    let mut cursor = good.clone();
    cursor.replace_range(start..good.len().min(start + usize::from(length)), replacement);
    let response = request(server, "tools/call", json!({ "name": "result_page", "arguments": { "cursor": cursor } }));
    assert_eq!(response["result"]["isError"] == true, cursor.trim() != good, "{response}");
});
