//! Each of the specification's examples comes back unchanged from the part of the library that reads it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sidetone::model::*;
use sidetone::{Context, Next, Request, Response};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::support::*;

fn through<T: Serialize + DeserializeOwned>(value: &mut Value) {
    *value = serde_json::to_value(serde_json::from_str::<T>(&value.to_string()).unwrap()).unwrap();
}

/// Passes an example through the model's types. `None` where it has none.
fn through_model(kind: &str, example: &mut Value) -> Option<()> {
    match kind {
        "AudioContent" | "EmbeddedResource" | "ImageContent" | "ResourceLink" | "TextContent" => {
            through::<Content>(example)
        }
        "ToolResultContent" | "ToolUseContent" => through::<Content>(example),
        "BlobResourceContents" | "TextResourceContents" => through::<ResourceContents>(example),
        "CallToolResult" => through::<ToolResult>(example),
        "ClientCapabilities" => through::<ClientCapabilities>(example),
        "CompleteResult" => through::<Completion>(&mut example["completion"]),
        "CreateMessageRequestParams" => through::<SamplingRequest>(example),
        "CreateMessageResult" => through::<SamplingResult>(example),
        "DiscoverResult" => through::<ServerCapabilities>(&mut example["capabilities"]),
        "ElicitRequestFormParams" | "ElicitRequestURLParams" => through::<ElicitRequest>(example),
        "ElicitResult" => through::<ElicitResult>(example),
        "GetPromptResult" => through::<PromptResult>(example),
        "ListPromptsResult" => through::<Vec<PromptInfo>>(&mut example["prompts"]),
        "ListResourceTemplatesResult" => through::<Vec<TemplateInfo>>(&mut example["resourceTemplates"]),
        "ListResourcesResult" => through::<Vec<Resource>>(&mut example["resources"]),
        "ListRootsResult" => through::<Vec<Root>>(&mut example["roots"]),
        "ListToolsResult" => through::<Vec<ToolInfo>>(&mut example["tools"]),
        "LoggingMessageNotificationParams" => through::<LogMessage>(example),
        "ProgressNotificationParams" => through::<ProgressUpdate>(example),
        "ReadResourceResult" => through::<ReadResult>(example),
        "Resource" => through::<Resource>(example),
        "Root" => through::<Root>(example),
        "SamplingMessage" => through::<SamplingMessage>(example),
        "ServerCapabilities" => through::<ServerCapabilities>(example),
        "Tool" => through::<ToolInfo>(example),
        "CreateMessageRequest" => through::<SamplingRequest>(&mut example["params"]),
        "ElicitRequest" => through::<ElicitRequest>(&mut example["params"]),
        "LoggingMessageNotification" => through::<LogMessage>(&mut example["params"]),
        "ProgressNotification" => through::<ProgressUpdate>(&mut example["params"]),
        "SubscriptionsAcknowledgedNotification" => {
            through::<SubscriptionFilter>(&mut example["params"]["notifications"])
        }
        _ if kind.ends_with("Error") && example.get("error").is_some() => through::<RpcError>(&mut example["error"]),
        _ if kind.ends_with("Error") => through::<RpcError>(example),
        _ => return through_model(kind.strip_suffix("Response")?, &mut example["result"]),
    }
    Some(())
}

/// Sends an example to a server, and gives what its middleware got. What is no request travels as a parameter of one.
async fn through_server(example: &Value) -> Value {
    let hand_over = async |cx: Context<UnboundedSender<Value>>, request: Request, _: Next| {
        cx.state().send(json!({ "method": request.method(), "params": request.params::<Value>()? }))?;
        Response::new(())
    };
    let (sender, mut received) = unbounded_channel();
    let mut client = Connection::stream(&builder().state(sender).middleware(hand_over).build().unwrap(), MODERN).await;
    if example["params"].get("_meta").is_some() && example.get("id").is_some() && example["method"] != "server/discover"
    {
        client.send(example.clone()).await;
        let mut seen = received.recv().await.unwrap();
        (seen["jsonrpc"], seen["id"]) = ("2.0".into(), client.next().await["id"].take());
        return seen;
    }
    client.start("example/carry", json!({ "example": example })).await;
    received.recv().await.unwrap()["params"]["example"].take()
}

/// `50` and `50.0` are one number in JSON.
fn with_plain_numbers(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(members) => members.into_iter().map(with_plain_numbers).collect(),
        Value::Object(members) => members.into_iter().map(|(key, member)| (key, with_plain_numbers(member))).collect(),
        other => other,
    }
}

#[tokio::test]
async fn every_example_survives_a_round_trip() {
    let Some(directory) = &*schema::DIRECTORY else { return };
    let mut count = 0;
    for kind in std::fs::read_dir(directory.join("2026-07-28.examples")).unwrap().map(Result::unwrap) {
        for file in std::fs::read_dir(kind.path()).unwrap().map(|file| file.unwrap().path()) {
            let example: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
            let mut returned = example.clone();
            if through_model(kind.file_name().to_str().unwrap(), &mut returned).is_none() {
                returned = through_server(&example).await;
            }
            assert_eq!(with_plain_numbers(returned), with_plain_numbers(example), "{}", file.display());
            count += 1;
        }
    }
    assert!(count > 100, "only {count} examples were found");
}
