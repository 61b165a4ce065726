//! Checks what the server sends against the specification's schemas, where `SIDETONE_SPEC_DIR` names them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};
use sidetone::Revision;

pub static DIRECTORY: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let directory = std::env::var_os("SIDETONE_SPEC_DIR").map(PathBuf::from);
    if directory.is_none() {
        eprintln!("skipped: checks against the specification's data, since SIDETONE_SPEC_DIR is not set");
    }
    directory
});

/// `method` is that of the request which a response answers.
pub fn check(revision: Revision, message: &Value, method: Option<&str>) {
    // The older schemas have no form for an error whose id could not be read.
    if DIRECTORY.is_none() || (message.get("error").is_some() && message.get("id").is_none()) {
        return;
    }
    conforms(revision, "JSONRPCMessage", message);
    if message.get("method").is_some() {
        conforms(revision, if message.get("id").is_some() { "ServerRequest" } else { "ServerNotification" }, message);
    }
    if let Some((result, method)) = message.get("result").zip(method) {
        conforms(revision, if result.get("task").is_some() { "CreateTaskResult" } else { result_type(method) }, result);
    }
}

fn result_type(method: &str) -> &'static str {
    match method {
        "initialize" => "InitializeResult",
        "server/discover" => "DiscoverResult",
        "tools/call" => "CallToolResult",
        "tools/list" => "ListToolsResult",
        "prompts/get" => "GetPromptResult",
        "prompts/list" => "ListPromptsResult",
        "resources/read" => "ReadResourceResult",
        "resources/list" => "ListResourcesResult",
        "resources/templates/list" => "ListResourceTemplatesResult",
        "completion/complete" => "CompleteResult",
        "tasks/get" => "GetTaskResult",
        _ => "Result",
    }
}

fn conforms(revision: Revision, name: &'static str, value: &Value) {
    type Compiled = HashMap<(Revision, &'static str), Arc<jsonschema::Validator>>;
    static COMPILED: LazyLock<Mutex<Compiled>> = LazyLock::new(Mutex::default);
    let validator = COMPILED.lock().unwrap().entry((revision, name)).or_insert_with(|| compile(revision, name)).clone();
    if let Err(fault) = validator.validate(value) {
        panic!("{value} is no {name} of {revision}: {fault}");
    }
}

fn compile(revision: Revision, name: &str) -> Arc<jsonschema::Validator> {
    let path = DIRECTORY.as_ref().unwrap().join(format!("{revision}.schema.json"));
    let mut schema: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let shelf = if schema.get("$defs").is_some() { "$defs" } else { "definitions" };
    schema["allOf"] = json!([{ "$ref": format!("#/{shelf}/{name}") }]);
    Arc::new(jsonschema::validator_for(&schema).unwrap())
}
