//! One thing that crossed the wire, and when.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::{Event, Failure, RequestId};

/// How many `{` of a line are tried as the start of a message that follows junk.
const MAX_STARTS: usize = 8;
const MAX_TEXT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sender {
    Client,
    Server,
    Stderr,
}

pub struct Frame {
    pub at: Instant,
    pub sender: Sender,
    /// A message, or a string for text that is none.
    pub body: Value,
    pub bytes: usize,
    pub status: Option<u16>,
    /// The request in whose HTTP response it came.
    pub stream: Option<RequestId>,
}

impl Frame {
    pub fn new(sender: Sender, body: Value) -> Self {
        Self { at: Instant::now(), sender, body, bytes: 0, status: None, stream: None }
    }

    pub fn text(sender: Sender, bytes: &[u8]) -> Self {
        let kept = &bytes[..bytes.len().min(MAX_TEXT_BYTES)];
        Self::new(sender, String::from_utf8_lossy(kept).trim_end().into())
    }

    pub fn method(&self) -> Option<&str> {
        self.body["method"].as_str()
    }

    pub fn params(&self) -> &Value {
        &self.body["params"]
    }

    /// The request that this answers. An HTTP error need not name it.
    pub fn answers(&self) -> Option<RequestId> {
        let id = &self.body["id"];
        let named = id.as_f64().filter(|id| id.fract() == 0.0 && *id > 0.0).map(|id| id as RequestId);
        named.or(self.stream.filter(|_| self.body["error"].is_object())).filter(|_| self.method().is_none())
    }
}

/// What a line, an SSE event or a body holds. Junk with no line break of its own is parted from the message after it.
pub(super) fn parse(bytes: &[u8]) -> Vec<Event> {
    if let Some(messages) = messages(bytes) {
        return messages;
    }
    let starts = bytes.iter().enumerate().skip(1).filter(|(_, byte)| **byte == b'{').map(|(at, _)| at);
    let behind_junk = starts.take(MAX_STARTS).find_map(|at| messages(&bytes[at..])).unwrap_or_default();
    std::iter::once(Event::Junk(Frame::text(Sender::Server, bytes))).chain(behind_junk).collect()
}

fn messages(bytes: &[u8]) -> Option<Vec<Event>> {
    let members = match serde_json::from_slice(bytes) {
        Ok(Value::Array(batch)) => batch,
        Ok(message) => vec![message],
        Err(_) => return unreadable(bytes).map(|event| vec![event]),
    };
    let is_message = |member: &Value| {
        let is_response = member.get("result").or(member.get("error")).is_some();
        member["jsonrpc"] == "2.0" && (member["method"].is_string() || is_response)
    };
    let event = |body| Event::Message(Frame { bytes: bytes.len(), ..Frame::new(Sender::Server, body) });
    (!members.is_empty() && members.iter().all(is_message)).then(|| members.into_iter().map(event).collect())
}

/// JSON allows more than `Value` holds, and such a message is no junk.
fn unreadable(bytes: &[u8]) -> Option<Event> {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(rename = "jsonrpc")]
        _version: IgnoredAny,
        id: Option<RequestId>,
    }
    let envelope: Envelope = serde_json::from_str(str::from_utf8(bytes).ok()?).ok()?;
    let why =
        "a message had nesting past 128 levels, a huge number or half a surrogate pair, which a review cannot read";
    // No request has the id 0.
    Some(Event::Failed(Some(envelope.id.unwrap_or(0)), Failure::Unreadable(why)))
}
