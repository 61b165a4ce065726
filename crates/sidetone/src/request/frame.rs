//! One message on its way out.

use crate::protocol::jsonrpc::{RequestId, encode};
use crate::protocol::model::level::Level;
use crate::protocol::model::{ErrorCode, Object, ProgressUpdate, RpcError};

pub(crate) struct Frame {
    pub bytes: Vec<u8>,
    pub kind: FrameKind,
}

impl Frame {
    #[cold]
    pub fn error(id: Option<&RequestId>, error: &RpcError) -> Self {
        let scopes = error.data.as_ref().and_then(|data| data["scope"].as_str());
        let kind = match error.code {
            ErrorCode::INSUFFICIENT_SCOPE => FrameKind::InsufficientScope(scopes.unwrap_or_default().into()),
            code => FrameKind::Error(code),
        };
        Self { bytes: encode::error(id, error), kind }
    }

    pub fn for_store(message: StoreMessage) -> Self {
        Self { bytes: Vec::new(), kind: FrameKind::ForStore(Box::new(message)) }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum FrameKind {
    Progress,
    Log(Level),
    /// A change notice or a cancellation. It is never dropped while the outbox is open.
    Control,
    /// A request to the client.
    Question(RequestId),
    Result,
    Error(ErrorCode),
    /// The error for a token that lacks a scope, with the scopes that the request needs.
    InsufficientScope(Box<str>),
    /// For a task's worker, which takes values in place of bytes.
    ForStore(Box<StoreMessage>),
}

#[derive(Debug, PartialEq)]
pub(crate) enum StoreMessage {
    Progress(ProgressUpdate),
    /// The run's result or error, and the size of that as JSON.
    Outcome(Result<Object, RpcError>, usize),
}

impl FrameKind {
    pub fn is_response(&self) -> bool {
        matches!(self, Self::Result | Self::Error(_) | Self::InsufficientScope(_))
    }
}
