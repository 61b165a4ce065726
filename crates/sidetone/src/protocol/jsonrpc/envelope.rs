//! Reads a frame's envelope, and leaves its parameters or result as JSON text.

use std::borrow::Cow;
use std::fmt;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::id::RequestId;
use super::params::{Params, Parts};
use crate::protocol::members::{read_object, read_value, text};
use crate::protocol::model::{ErrorCode, RpcError};
use crate::support::json::{end_of_string, skip_space};

#[derive(Debug)]
pub(crate) enum Message<'a> {
    Request { id: RequestId, method: Cow<'a, str>, params: Result<Params, RpcError> },
    Notification { method: Cow<'a, str>, params: Option<&'a str> },
    Response { id: Option<RequestId>, outcome: Result<&'a str, RpcError> },
    Batch(Vec<&'a RawValue>),
}

#[derive(Debug)]
pub(crate) struct Malformed {
    pub id: Option<RequestId>,
    pub error: Box<RpcError>,
    /// It was meant as a response, so it must not be answered.
    pub is_response: bool,
}

#[derive(Default)]
struct Envelope<'a> {
    version: Option<&'a str>,
    id: Option<&'a str>,
    method: Option<&'a str>,
    params: Option<&'a str>,
    parts: Parts,
    result: Option<&'a str>,
    error: Option<&'a str>,
    is_response: bool,
}

impl<'a> Envelope<'a> {
    /// Gives the object's length. It fills in what it can, so that the start of a broken frame still gives its id.
    fn read(&mut self, json: &'a str) -> Option<usize> {
        let length = read_object(json, |key, rest| {
            self.is_response |= matches!(key, "result" | "error");
            let value = if key == "params" { self.parts.find(rest)? } else { read_value(rest)? };
            match key {
                "jsonrpc" => self.version = Some(value),
                "id" => self.id = Some(value),
                "method" => self.method = Some(value),
                "params" => self.params = Some(value).filter(|json| *json != "null"),
                "result" => self.result = Some(value),
                "error" => self.error = Some(value).filter(|json| *json != "null"),
                _ => {}
            }
            Some(value.len())
        });
        // A peer that has one type for all its messages writes an empty method in a response.
        self.method = self.method.filter(|json| !(self.is_response && matches!(*json, "null" | r#""""#)));
        length
    }

    fn of_broken(frame: &'a [u8]) -> Self {
        let mut envelope = Self::default();
        let start = frame.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        envelope.read(start.trim_start_matches('\u{feff}'));
        envelope
    }

    /// `None` if it has neither a result nor an error.
    fn outcome(&self) -> Option<Result<&'a str, RpcError>> {
        // A server that always writes both members leaves one of them empty.
        let is_empty = |json: &str| matches!(json, "null" | "{}" | "[]" | r#""""# | "false");
        match (self.error, self.result) {
            (Some(error), Some(result)) if is_empty(error) => Some(Ok(result)),
            (Some(error), _) => Some(Err(RpcError::of_any_shape(error))),
            (None, result) => result.map(Ok),
        }
    }

    #[cold]
    fn malformed(&self, error: RpcError) -> Malformed {
        Malformed {
            id: self.id.and_then(RequestId::parse),
            error: error.into(),
            is_response: self.is_response && self.method.is_none(),
        }
    }
}

pub(crate) fn parse(frame: &[u8], max_depth: usize) -> Result<Message<'_>, Malformed> {
    let not_json = |cause: &dyn fmt::Display| Malformed {
        id: None,
        error: RpcError::new(ErrorCode::PARSE_ERROR, format!("The message is not valid JSON: {cause}")).into(),
        is_response: false,
    };
    let json = simdutf8::compat::from_utf8(frame).map_err(|error| not_json(&error))?;
    let json = json.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']);
    let mut envelope = Envelope::default();

    if !json.starts_with('{') {
        serde_json::from_str::<IgnoredAny>(json).map_err(|error| not_json(&error))?;
        return match serde_json::from_str::<Vec<&RawValue>>(json) {
            Ok(members) if !members.is_empty() => Ok(Message::Batch(members)),
            _ => Err(envelope.malformed(RpcError::invalid_request("A message must be a JSON object"))),
        };
    }
    if !envelope.read(json).is_some_and(|length| skip_space(&json[length..]).is_empty()) {
        return Err(not_json(
            &serde_json::from_str::<IgnoredAny>(json).err().map(|error| error.to_string()).unwrap_or_default(),
        ));
    }

    let invalid = |cause: &str| envelope.malformed(RpcError::invalid_request(cause));
    if nests_deeper(json.as_bytes(), max_depth) {
        return Err(invalid(&format!("The message nests deeper than the limit of {max_depth} levels")));
    }
    let id = envelope.id.and_then(RequestId::parse);
    // The `jsonrpc` member, whatever it holds, is what tells a response from a JSON log line.
    if envelope.method.is_none() && envelope.version.is_some() {
        let outcome = envelope.outcome().ok_or_else(|| invalid("A message needs a method, a result or an error"))?;
        return Ok(Message::Response { id, outcome });
    }
    if !envelope.version.is_some_and(|json| json == r#""2.0""# || text(json).as_deref() == Some("2.0")) {
        return Err(invalid(r#"A message needs "jsonrpc": "2.0""#));
    }
    let method = envelope.method.and_then(text).ok_or_else(|| invalid("The method must be a string"))?;
    let params = envelope.params;
    match (envelope.id, id) {
        (None, _) => Ok(Message::Notification { method, params }),
        (Some("null"), _) if method.starts_with("notifications/") => Ok(Message::Notification { method, params }),
        (_, Some(id)) => Ok(Message::Request { id, method, params: Params::with_parts(params, &envelope.parts) }),
        (_, None) => {
            Err(invalid("The id must be a 64-bit integer in plain digits, or a string of at most 4,096 bytes"))
        }
    }
}

/// Describes a frame that was too large to hold, from its first and last bytes. Its id is at one end or the other.
pub(crate) fn oversized(head: &[u8], tail: &[u8], limit: usize) -> Malformed {
    let envelope = Envelope::of_broken(head);
    if envelope.id.is_none() {
        // Only the top level can follow a comma and close with exactly one brace.
        let rest = memchr::memmem::rfind(tail, br#""id""#).map(|at| [b"{", &tail[at..]].concat());
        let last = rest.and_then(|rest| serde_json::from_slice::<serde_json::Value>(&rest).ok());
        let id = last.and_then(|last| RequestId::parse(&last["id"].to_string()));
        return Malformed { id, ..envelope.malformed(too_large(limit)) };
    }
    envelope.malformed(too_large(limit))
}

/// The request that a frame began to answer, although the frame cannot be used.
#[cfg(feature = "client-stdio")]
pub(crate) fn broken_answer_to(frame: &[u8]) -> Option<RequestId> {
    let envelope = Envelope::of_broken(frame);
    // A frame that was cut short is better explained by the end of its stream.
    let is_cut_short = || serde_json::from_slice::<IgnoredAny>(frame).is_err_and(|error| error.is_eof());
    let is_answer = envelope.version.is_some() && envelope.is_response && envelope.method.is_none();
    envelope.id.filter(|_| is_answer && !is_cut_short()).and_then(RequestId::parse)
}

/// Reads an answer to request `id` that lacks the `jsonrpc` member. It is for a channel that carries no log lines.
#[cfg(feature = "client-stdio")]
pub(crate) fn unversioned_answer(frame: &[u8], id: i64) -> Option<Result<&str, RpcError>> {
    let envelope = Envelope::of_broken(frame);
    let is_answer = envelope.version.is_none() && RequestId::parse(envelope.id?)?.as_ours() == Some(id);
    envelope.outcome().filter(|_| is_answer)
}

fn too_large(limit: usize) -> RpcError {
    RpcError::invalid_request(format!("The message is larger than the limit of {limit} bytes"))
}

fn nests_deeper(json: &[u8], limit: usize) -> bool {
    // Most messages have too few brackets to need the slower walk.
    if most_opening_brackets(json) <= limit {
        return false;
    }
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(byte) = json.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' if depth == limit => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => at = end_of_string(json, at),
            _ => {}
        }
    }
    false
}

/// There are no more than this many, since the last few bytes are taken to be brackets without a look.
///
/// Each chunk is short enough to be counted in one byte, which lets the compiler count 32 bytes at a time.
fn most_opening_brackets(json: &[u8]) -> usize {
    let (counted, rest) = json.split_at(json.len() / 32 * 32);
    let count =
        |chunk: &[u8]| chunk.iter().fold(0_u8, |count, byte| count.wrapping_add(u8::from(matches!(byte, b'{' | b'['))));
    counted.chunks(128).map(count).map(usize::from).sum::<usize>() + rest.len()
}
