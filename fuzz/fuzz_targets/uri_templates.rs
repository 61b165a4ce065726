//! A template is refused or serves. A URI is read or is not found. The input is one of each, on two lines.

#![no_main]

use serde_json::{Value, json};
use sidetone::{Context, Server, Template};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((template, uri)) = input.split_once('\n') else { return };
    let builder =
        Server::builder("fuzz", "0").template(Template::new(template, ""), async |_: Context, _: Value| Ok(""));
    // With a policy, what has matched is also expanded again.
    let Ok(server) = builder.visibility(|_, _| true).build() else { return };
    let response = sidetone_fuzz::request(&server, "resources/read", json!({ "uri": uri }));
    assert!(response["result"]["contents"][0]["uri"] == uri || response["error"]["code"] == -32602, "{response}");
});
