//! JSON-RPC errors.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::protocol::spelling::Spelling;
use crate::protocol::tolerant::{self, Fault, FromPeer, Losses};

/// The number that says what kind of JSON-RPC error it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ErrorCode(i64);

impl ErrorCode {
    /// The message was not JSON.
    pub const PARSE_ERROR: Self = Self(-32700);
    /// The message was not a valid request, or was too large.
    pub const INVALID_REQUEST: Self = Self(-32600);
    /// There is no such method.
    pub const METHOD_NOT_FOUND: Self = Self(-32601);
    /// The parameters were wrong, or named something that does not exist.
    pub const INVALID_PARAMS: Self = Self(-32602);
    /// The peer failed.
    pub const INTERNAL_ERROR: Self = Self(-32603);
    /// There is no such resource. From revision 2026-07-28 on, that is `INVALID_PARAMS` instead.
    pub const RESOURCE_NOT_FOUND: Self = Self(-32002);
    /// An HTTP header is missing, or disagrees with the body.
    pub const HEADER_MISMATCH: Self = Self(-32020);
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: Self = Self(-32021);
    /// The server does not speak the request's revision.
    pub const UNSUPPORTED_REVISION: Self = Self(-32022);
    /// A rate or a capacity was exceeded; the request did not run. This code is Sidetone's own.
    pub const LIMIT_EXCEEDED: Self = Self(-31429);
    /// The caller's token lacks a scope. This code is Sidetone's own.
    pub const INSUFFICIENT_SCOPE: Self = Self(-31403);

    /// Any code. Applications should stay outside -32768 to -32000.
    pub const fn new(code: i64) -> Self {
        Self(code)
    }

    /// The number.
    pub const fn get(self) -> i64 {
        self.0
    }
}

impl FromPeer for ErrorCode {
    fn from_peer(value: Value, losses: &mut Losses) -> Result<Self, Fault> {
        i64::from_peer(value, losses).map(Self)
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

record! {
    /// A JSON-RPC error.
    RpcError {
        /// Its kind.
        code: ErrorCode = "code",
        /// Its cause.
        message: String = "message",
        ;
        /// Details.
        data: Value = "data",
    }
    spelled in spelling
}

impl RpcError {
    /// The JSON text of `data`, with the digits and the order of fields that the peer wrote.
    pub fn raw_data(&self) -> Option<Box<RawValue>> {
        self.data.as_ref().map(|data| self.spelling.member("data").raw(data))
    }

    /// Reads the JSON text of a peer's error. One that lacks a code or a message keeps its text in the message.
    pub(crate) fn of_any_shape(json: &str) -> Self {
        let losses = &mut Losses::default();
        let spelling = Spelling::of(json);
        if let Ok(error) = tolerant::read(json, losses) {
            return Self { spelling, ..error };
        }
        let error: Value = tolerant::read(json, losses).unwrap_or_default();
        let code = ErrorCode::from_peer(error["code"].clone(), losses).unwrap_or(ErrorCode::INTERNAL_ERROR);
        match error.as_str().or(error["message"].as_str()) {
            Some(text) if error.is_string() => Self::new(code, text),
            Some(text) => Self {
                spelling: Spelling::of_members([("data", spelling)]),
                ..Self::new(code, text).data(error.clone())
            },
            None => Self::new(code, spelling.raw(&error).get()),
        }
    }

    #[cold]
    pub(crate) fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INVALID_REQUEST, message)
    }

    #[cold]
    pub(crate) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INVALID_PARAMS, message)
    }

    #[cold]
    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INTERNAL_ERROR, message)
    }

    #[cold]
    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::LIMIT_EXCEEDED, message)
    }

    #[cold]
    pub(crate) fn method_not_found(method: &str) -> Self {
        Self::new(ErrorCode::METHOD_NOT_FOUND, format!("Unknown method: {method:.200}"))
    }

    #[cold]
    pub(crate) fn missing_capability(path: &[&str]) -> Self {
        let required = path.iter().rev().fold(json!({}), |inner, key| json!({ *key: inner }));
        let message = format!("This request needs the client capability {}", path.join("."));
        Self::new(ErrorCode::MISSING_CAPABILITY, message).data(json!({ "requiredCapabilities": required }))
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

impl std::error::Error for RpcError {}
