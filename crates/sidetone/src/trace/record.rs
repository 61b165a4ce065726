//! The span of a request, and the one record that it leaves. Whatever could be a secret enters only as a digest.

use std::time::Duration;

use tracing::{Level, Span, field};

use super::propagation::{TraceContext, propagator};
use super::stats::Counters;
use crate::era::Revision;
use crate::model::ErrorCode;
use crate::seal::Sealer;
use crate::wire::{Method, RequestId};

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

/// How a request ended, with a fixed word for why.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Disposition {
    Answered(&'static str),
    Failed(&'static str),
    Cancelled(&'static str),
}

impl Disposition {
    pub fn of_error(code: ErrorCode) -> Self {
        Self::Failed(match code {
            ErrorCode::PARSE_ERROR | ErrorCode::INVALID_REQUEST => "invalid_request",
            ErrorCode::METHOD_NOT_FOUND => "method_not_found",
            ErrorCode::INVALID_PARAMS | ErrorCode::RESOURCE_NOT_FOUND => "invalid_params",
            ErrorCode::INTERNAL_ERROR => "internal_error",
            ErrorCode::HEADER_MISMATCH => "header_mismatch",
            ErrorCode::MISSING_CAPABILITY => "missing_capability",
            ErrorCode::UNSUPPORTED_REVISION => "unsupported_revision",
            ErrorCode::LIMIT_EXCEEDED => "limit_exceeded",
            ErrorCode::INSUFFICIENT_SCOPE => "insufficient_scope",
            _ => "other_error",
        })
    }

    pub fn count(self, counters: &Counters) {
        match self {
            Self::Answered(_) => counters.answered.add(1),
            Self::Failed(_) => counters.failed.add(1),
            Self::Cancelled(_) => counters.cancelled.add(1),
        }
    }
}

#[inline]
pub(crate) fn is_recorded() -> bool {
    tracing::enabled!(target: "sidetone", Level::INFO)
}

/// `method` must come from a bounded set.
pub(crate) fn request_span(side: Side, method: &str, revision: Revision, parent: Option<TraceContext>) -> Span {
    let mut span = Span::none();
    let mut create = || {
        span = tracing::info_span!(
            target: "sidetone",
            "mcp.request",
            otel.name = method,
            otel.kind = side.as_str(),
            otel.status_code = field::Empty,
            mcp.method.name = method,
            mcp.protocol.version = revision.as_str(),
            jsonrpc.request.id = field::Empty,
            gen_ai.tool.name = field::Empty,
            gen_ai.prompt.name = field::Empty,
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
    pub id: &'a RequestId,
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
    /// The tool or prompt, if it is a registered one.
    pub name: Option<&'a str>,
    pub log_level: Option<crate::model::level::Level>,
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
        let request_id = match self.id {
            RequestId::Number(number) => number.to_string(),
            RequestId::Large(number) => number.to_string(),
            // A peer may put anything in a string.
            RequestId::Text(text) => digests.digest(text),
        };
        let (disposition, reason) = match self.disposition {
            Disposition::Answered(reason) => ("answered", reason),
            Disposition::Failed(reason) => ("failed", reason),
            Disposition::Cancelled(reason) => ("cancelled", reason),
        };
        span.record("jsonrpc.request.id", &request_id);
        if let Some(name) = details.name {
            span.record(if **method == Method::GetPrompt { "gen_ai.prompt.name" } else { "gen_ai.tool.name" }, name);
            span.record("otel.name", format!("{} {name}", self.method_name));
        }
        if disposition == "failed" || reason == "tool_error" {
            span.record("error.type", reason).record("otel.status_code", "error");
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
            elapsed_us = self.elapsed.as_micros() as u64,
            log_level = details.log_level.map(|level| level.as_str()),
            cancel_reason = details.cancel_reason,
            progress_token = digest(details.progress_token),
            cursor_list = details.cursor.map(|_| details.name.unwrap_or(self.method_name)),
            cursor = digest(details.cursor),
            session = digest(details.session_id),
            task = digest(details.task_id),
            progress_coalesced = details.progress_coalesced,
            progress_refused = details.progress_refused,
            logs_dropped = details.logs_dropped,
            logs_redacted = details.logs_redacted,
        );
    }
}
