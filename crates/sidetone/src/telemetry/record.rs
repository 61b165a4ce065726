//! The span of a request, and the one record that it leaves. Whatever could be a secret enters only as a digest.

use std::time::Duration;

use tracing::{Level, Span, field};

use super::disposition::Disposition;
use super::propagation::{TraceContext, propagator};
use crate::protocol::jsonrpc::{Method, RequestId};
use crate::protocol::revision::Revision;
use crate::security::sealing::Sealer;

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Server,
    #[cfg(feature = "client-stdio")]
    Client,
}

impl Side {
    fn as_str(self) -> &'static str {
        match self {
            Self::Server => "server",
            #[cfg(feature = "client-stdio")]
            Self::Client => "client",
        }
    }
}

/// Ask only just before a span or a record. A subscriber with a filter for each layer applies its answer to the next
/// event on this thread, which would hide a warning from the layers that do not want records.
#[inline(always)]
pub(crate) fn is_recorded() -> bool {
    tracing::enabled!(target: "sidetone", Level::INFO)
}

/// `method` must come from a bounded set. `name` is the tool or prompt: a span cannot be renamed once it has begun.
pub(crate) fn request_span(
    side: Side,
    method: &str,
    name: Option<&str>,
    revision: Revision,
    parent: Option<TraceContext>,
) -> Span {
    let mut span = Span::none();
    let is_tool_call = method == Method::CallTool.as_str();
    let mut create = || {
        span = tracing::info_span!(
            target: "sidetone",
            "mcp.request",
            otel.name = name.map_or(method.into(), |name| format!("{method} {name}")),
            otel.kind = side.as_str(),
            otel.status_code = field::Empty,
            mcp.method.name = method,
            mcp.protocol.version = revision.as_str(),
            jsonrpc.request.id = field::Empty,
            rpc.response.status_code = field::Empty,
            gen_ai.operation.name = is_tool_call.then_some("execute_tool"),
            gen_ai.tool.name = name.filter(|_| is_tool_call),
            gen_ai.prompt.name = name.filter(|_| !is_tool_call),
            "error.type" = field::Empty,
        );
    };
    match propagator().zip(parent) {
        Some((propagator, parent)) => propagator.with_parent(&parent, &mut create),
        None => create(),
    }
    span
}

pub(crate) struct Record<'a> {
    pub side: Side,
    /// A task's run has none.
    pub id: Option<&'a RequestId>,
    pub method: &'a Method,
    /// The method's name if it is one of a bounded set, and otherwise `_OTHER`.
    pub method_name: &'a str,
    pub disposition: Disposition,
    pub elapsed: Duration,
    pub details: Details<'a>,
}

#[derive(Default)]
pub(crate) struct Details<'a> {
    pub revision: Option<Revision>,
    /// The tool or prompt. A server gives only a registered one.
    pub name: Option<&'a str>,
    pub log_level: Option<crate::protocol::model::level::Level>,
    /// Already redacted.
    pub cancel_reason: Option<&'a str>,
    pub progress_token: Option<&'a str>,
    pub cursor: Option<&'a str>,
    pub session_id: Option<&'a str>,
    pub task_id: Option<&'a str>,
    pub progress_coalesced: u64,
    pub progress_refused: u64,
    pub logs_dropped: u64,
    pub logs_redacted: u64,
}

impl Record<'_> {
    pub fn emit(&self, span: &Span, digests: &Sealer) {
        let Self { method, details, .. } = self;
        let digest = |secret: Option<&str>| secret.map(|secret| digests.digest(secret));
        let request_id = self.id.map(|id| match id {
            RequestId::Number(number) => number.to_string(),
            RequestId::Large(number) => number.to_string(),
            // A peer may put anything in a string.
            RequestId::Text(text) => digests.digest(text),
        });
        let disposition = self.disposition.as_str();
        let reason = self.disposition.reason();
        let is_server = matches!(self.side, Side::Server);
        let error_type =
            self.disposition.error_type().filter(|_| !(is_server && self.disposition.is_callers_mistake()));
        span.record("jsonrpc.request.id", &request_id);
        if let Disposition::Error(code) = self.disposition {
            span.record("rpc.response.status_code", code.to_string());
        }
        if let Some(error_type) = &error_type {
            span.record("error.type", error_type).record("otel.status_code", "error");
        }
        // A listed tool may become known only after its span has begun.
        if let Some(name) = details.name.filter(|_| is_server && **method == Method::CallTool) {
            span.record("gen_ai.tool.name", name);
        }
        let _entered = span.enter();
        tracing::info!(
            name: "request.finished",
            target: "sidetone",
            event = "request.finished",
            side = self.side.as_str(),
            request_id,
            method = self.method_name,
            capability = method.capability(),
            revision = details.revision.map(Revision::as_str),
            name = details.name,
            disposition,
            reason,
            error_type,
            elapsed_us = self.elapsed.as_micros() as u64,
            log_level = details.log_level.map(|level| level.as_str()),
            cancel_reason = details.cancel_reason,
            progress_token_digest = digest(details.progress_token),
            cursor_list = details.cursor.map(|_| details.name.unwrap_or(self.method_name)),
            cursor_digest = digest(details.cursor),
            session_digest = digest(details.session_id),
            task_digest = digest(details.task_id),
            progress_coalesced = details.progress_coalesced,
            progress_refused = details.progress_refused,
            logs_dropped = details.logs_dropped,
            logs_redacted = details.logs_redacted,
        );
    }
}
