//! Whatever the bytes and however they are cut, the server writes JSON-RPC and goes on to the next line.

#![no_main]

use std::sync::LazyLock;

use serde_json::Value;
use sidetone::{Context, Level, Progress, Server, Tool};

const OPENINGS: [&str; 3] = [
    "",
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}"#,
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}"#,
];
const LAST: &str = r#"{"jsonrpc":"2.0","id":"the last","method":"ping"}"#;

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let echo = async |cx: Context, arguments: Value| {
        cx.progress(Progress::new(1).message(&arguments));
        cx.log(Level::Info, &arguments);
        Ok("ok")
    };
    let builder = Server::builder("fuzz", "0").limits(|limits| (limits.message_bytes, limits.nesting) = (1_000, 12));
    builder.tool(Tool::new("echo", ""), echo).build().unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [knob, bytes @ ..] = data else { return };
    let input = [OPENINGS[usize::from(knob % 3)].as_bytes(), bytes, LAST.as_bytes()].join(&b'\n');
    let messages = sidetone_fuzz::converse(&SERVER, &input, 1 + usize::from(*knob) * 4);
    assert!(messages.iter().all(|message| message.is_array() || message["jsonrpc"] == "2.0"));
    assert!(messages.iter().any(|message| message["id"] == "the last"));

    // One line gets a parse error exactly when serde_json refuses it.
    if let Some(line) = str::from_utf8(bytes).ok().filter(|line| line.starts_with('{') && !line.contains('\n'))
        && line.len() <= 1_000
    {
        let is_json = serde_json::from_str::<&serde_json::value::RawValue>(line.trim_ascii()).is_ok();
        assert_eq!(messages.iter().any(|message| message["error"]["code"] == -32700), !is_json, "{line}");
    }
});
