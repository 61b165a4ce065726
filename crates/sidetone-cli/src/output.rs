//! What goes to stdout: a command's result, and nothing else.

use std::io;

use serde::Serialize;
use sidetone::model::{Content, ResourceContents, ToolResult};
use tokio::io::AsyncWriteExt;

use crate::exit::Exit;
use crate::text;

/// It is async so that a reader that has stalled cannot keep Ctrl-C from being seen.
pub async fn bytes(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = tokio::io::stdout();
    stdout.write_all(bytes.as_ref()).await?;
    stdout.flush().await
}

/// A server's text, made safe and ended with a line break.
pub async fn text(text: &str) -> io::Result<()> {
    let ending = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    bytes(text::block(text) + ending).await
}

/// One JSON value, on one line.
pub async fn json(value: &impl Serialize) -> io::Result<()> {
    bytes(text::json(&serde_json::to_string(value)?) + "\n").await
}

pub async fn tool_result(result: &ToolResult, as_json: bool) -> io::Result<Exit> {
    let written = match &result.structured_content {
        _ if as_json => json(result).await,
        Some(structured) if result.content.is_empty() => json(structured).await,
        _ => text(&result.content.iter().map(describe).collect::<Vec<_>>().join("\n")).await,
    };
    // A failure keeps its exit code even if nobody reads it.
    if result.failed() { Ok(Exit::Failed) } else { written.map(|()| Exit::Success) }
}

/// Text as itself, and anything else as a line that says what it is.
pub fn describe(content: &Content) -> String {
    match content {
        Content::Text(block) => block.text.clone(),
        Content::Image(media) => format!("[image: {}, {} bytes]", media.mime_type, decoded_size(&media.data)),
        Content::Audio(media) => format!("[audio: {}, {} bytes]", media.mime_type, decoded_size(&media.data)),
        Content::Link(resource) => format!("[link: {}]", resource.uri),
        Content::Resource(embedded) => describe_resource(&embedded.resource),
        other => serde_json::json!(other).to_string(),
    }
}

pub fn describe_resource(contents: &ResourceContents) -> String {
    contents.text.clone().unwrap_or_else(|| {
        let kind = contents.mime_type.as_deref().unwrap_or("binary");
        format!("[{}: {kind}, {} bytes]", contents.uri, decoded_size(contents.blob.as_deref().unwrap_or_default()))
    })
}

fn decoded_size(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}
