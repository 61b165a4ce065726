//! Writes frames. None holds a line break, so each fits a line of stdio or of an SSE event as it is.

use serde::Serialize;
use serde_json::json;

use super::id::RequestId;
use crate::protocol::model::RpcError;

/// A frame being written.
pub(crate) struct Writer(Vec<u8>);

impl Writer {
    #[inline]
    pub fn new() -> Self {
        Self(Vec::with_capacity(384))
    }

    /// A notification, up to where its parameters go.
    pub fn notification(method: &str) -> Self {
        Self::new().raw(r#"{"jsonrpc":"2.0","method":"#).value(method).raw(r#","params":"#)
    }

    /// A request, up to where its parameters go.
    pub fn request(id: &RequestId, method: &str) -> Self {
        Self::new().raw(r#"{"jsonrpc":"2.0","id":"#).value(id).raw(r#","method":"#).value(method).raw(r#","params":"#)
    }

    /// A response, up to where its result goes.
    #[inline]
    pub fn response(id: &RequestId) -> Self {
        Self::new().raw(r#"{"jsonrpc":"2.0","id":"#).value(id).raw(r#","result":"#)
    }

    /// Makes room for this many bytes and for the end of a frame, so that a large one is not copied as it grows.
    pub fn reserve(mut self, bytes: usize) -> Self {
        self.0.reserve(bytes + 512);
        self
    }

    #[inline]
    pub fn raw(mut self, json: &str) -> Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    /// Only for the library's own types and JSON values, which cannot fail to be written.
    pub fn value(mut self, value: &(impl Serialize + ?Sized)) -> Self {
        serde_json::to_writer(&mut self.0, value).expect("protocol types are valid JSON");
        self
    }

    /// Writes whole numbers without a fraction, as other SDKs do.
    pub fn number(self, number: f64) -> Self {
        let whole = number as i64;
        if whole as f64 == number && whole.unsigned_abs() < 1 << 53 { self.value(&whole) } else { self.value(&number) }
    }

    /// Adds `fields`, which are JSON text without braces, to the object that was just written.
    #[inline(always)]
    pub fn extend_object(self, fields: &str) -> Self {
        self.reopen_object().raw(fields).raw("}")
    }

    /// Takes the closing brace off the object that was just written, so that another field can follow.
    #[inline(always)]
    pub fn reopen_object(mut self) -> Self {
        self.0.pop();
        let separator = if self.0.ends_with(b"{") { "" } else { "," };
        self.raw(separator)
    }

    /// Closes the envelope.
    pub fn end(self) -> Vec<u8> {
        self.raw("}").0
    }
}

pub(crate) fn notification(method: &str, params: &impl Serialize) -> Vec<u8> {
    Writer::notification(method).value(params).end()
}

pub(crate) fn request(id: &RequestId, method: &str, params: &impl Serialize) -> Vec<u8> {
    Writer::request(id, method).value(params).end()
}

#[cfg(feature = "client-stdio")]
pub(crate) fn result(id: &RequestId, result: &impl Serialize) -> Vec<u8> {
    Writer::response(id).value(result).end()
}

/// An id that could not be read is left out, as the two newest schemas have it.
pub(crate) fn error(id: Option<&RequestId>, error: &RpcError) -> Vec<u8> {
    let frame = Writer::new().raw(r#"{"jsonrpc":"2.0""#);
    let frame = match id {
        Some(id) => frame.raw(r#","id":"#).value(id),
        None => frame,
    };
    frame.raw(r#","error":"#).value(&error.spelling.apply_to(error)).end()
}

pub(crate) fn cancelled(id: &RequestId, reason: &str) -> Vec<u8> {
    notification("notifications/cancelled", &json!({ "requestId": id, "reason": reason }))
}
