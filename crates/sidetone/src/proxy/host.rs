//! Which host a request is from, and how the upstream server is told of it.

use std::sync::{Arc, Weak};

use serde_json::json;

use crate::protocol::jsonrpc::meta;
use crate::protocol::model::{ClientCapabilities, Implementation, TASKS_EXTENSION};
use crate::protocol::revision::Revision;
use crate::request::{RequestHead, Session};
use crate::support::json::{has_line_break, on_one_line};

/// Hosts with different keys never share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum HostKey {
    /// A legacy HTTP session.
    Session(String),
    /// A byte stream, or a caller with a subject or a tenant, by the name of its account.
    Account(String),
    /// Everyone else.
    Anonymous,
}

impl HostKey {
    pub fn of(head: &RequestHead) -> Self {
        let caller = head.caller();
        let session_id = match &head.session {
            Some(session) => session.id.clone(),
            None => head.parent_session.as_ref().and_then(|parent| parent.id.clone()),
        };
        match session_id {
            Some(id) => Self::Session(id),
            None if caller.is_local() || caller.is_named() => Self::Account(head.principal.account.name().into()),
            None => Self::Anonymous,
        }
    }
}

/// The request's legacy session, or that of the call which created its task.
pub(super) fn session_of(head: &RequestHead) -> Option<Weak<Session>> {
    head.session.as_ref().map(Arc::downgrade).or_else(|| Some(head.parent_session.as_ref()?.session.clone()))
}

pub(super) fn host_info(head: &RequestHead) -> Implementation {
    head.client().info.clone().unwrap_or_else(|| Implementation::new("sidetone", env!("CARGO_PKG_VERSION")))
}

/// The host's capabilities, and tasks, which the proxy follows itself.
pub(super) fn host_capabilities(head: &RequestHead) -> ClientCapabilities {
    let mut capabilities = head.client().capabilities.clone();
    capabilities.extensions.get_or_insert_default().entry(TASKS_EXTENSION).or_insert(json!({}));
    capabilities
}

/// What a modern host says of itself in this request, as `_meta` fields in JSON text.
pub(super) fn identity(head: &RequestHead) -> Option<String> {
    let capabilities = head.params.client_capabilities()?;
    let version = ["\"", meta::PROTOCOL_VERSION, "\":\"", Revision::NEWEST.as_str(), "\""];
    let capabilities = [",\"", meta::CLIENT_CAPABILITIES, "\":", capabilities, ""];
    let info = head.params.client_info().map(|info| [",\"", meta::CLIENT_INFO, "\":", info, ""]);
    let fields = [version, capabilities, info.unwrap_or_default()].as_flattened().concat();
    Some(if has_line_break(&fields) { on_one_line(&fields).into() } else { fields })
}
