//! Whatever its frontmatter, a `SKILL.md` is refused with a cause, or becomes a skill that a client can read.

#![no_main]

use serde_json::json;
use sidetone::Server;
use sidetone::skills::{Skill, Skills};
use sidetone_fuzz::request;

const OPENINGS: [&str; 3] = ["", "---\n", "---\nname: refunds\ndescription: Gives money back\n"];

libfuzzer_sys::fuzz_target!(|input: (u8, &str)| {
    let (knob, text) = input;
    let opening = OPENINGS[usize::from(knob) % OPENINGS.len()];
    let skill = match Skill::new(format!("{opening}{text}\n---\n")) {
        Ok(skill) => skill,
        Err(error) => return assert!(error.to_string().to_lowercase().contains("skill"), "{error}"),
    };
    let uri = skill.uri();
    let server = Server::builder("fuzz", "0").extension(Skills::new([skill])).build().unwrap();
    let response = request(&server, "resources/read", json!({ "uri": uri }));
    assert!(response["result"]["contents"][0]["text"].is_string(), "{response}");
});
