//! A request's span, and all that is told of its end: the counters, the record and the hooks.

use std::borrow::Cow;
use std::time::Duration;

use tracing::Span;

use super::connection::Connection;
use super::core::Core;
use super::request_end::RequestEnd;
use crate::protocol::caller::Caller;
use crate::protocol::jsonrpc::{Method, Params, RequestId, text};
use crate::request::{Cancellation, Origin, RecordNotes, RequestHead, RequestState, Serving};
use crate::support::panics;
use crate::telemetry::operator::report;
use crate::telemetry::{self, Details, Disposition, Record, Side, TraceContext};
use crate::utilities::logging::threshold;

/// The longest `traceparent` or `tracestate` that is used.
const TRACE_CONTEXT_BYTES: usize = 1_024;

/// `None` where no subscriber wants spans.
pub(super) fn span_for(head: &RequestHead) -> Option<Span> {
    if !telemetry::is_recorded() {
        return None;
    }
    let value =
        |json: Option<&str>| json.filter(|json| json.len() <= TRACE_CONTEXT_BYTES).and_then(text).map(String::from);
    let parent =
        value(head.params.traceparent()).map(|parent| TraceContext::new(parent, value(head.params.tracestate())));
    Some(telemetry::request_span(Side::Server, head.method_label(), known_name(head).as_deref(), head.revision, parent))
}

/// The tool or prompt that is asked for, unless its name is one that the client made up.
fn known_name(head: &RequestHead) -> Option<Cow<'_, str>> {
    let catalog = &Core::of(head).catalog;
    head.params.name().and_then(text).filter(|name| match head.method {
        Method::CallTool => catalog.tools.is_known(name),
        Method::GetPrompt => catalog.prompts.registry.get(name).is_some(),
        _ => false,
    })
}

/// Tells of the end of a request that went through the pipeline.
pub(super) fn record_end(
    request: &RequestState,
    disposition: Disposition,
    span: Option<&Span>,
    elapsed: impl Fn() -> Duration,
) {
    let head = &request.head;
    let environment = head.environment();
    let counters = &environment.counters;
    let mut details = Details::default();
    request.outbox.report(&mut details);
    counters.progress_coalesced.add(details.progress_coalesced);
    counters.progress_refused.add(details.progress_refused);
    counters.logs_dropped.add(details.logs_dropped);
    counters.logs_redacted.add(details.logs_redacted);
    if head.origin == Origin::Notification {
        return;
    }
    disposition.count(counters);

    run_hooks(Core::of(head), &head.serving, &head.method, || RequestEnd {
        method: head.method.as_str(),
        target: head.params.target(&head.method),
        caller: head.caller(),
        disposition,
        elapsed: elapsed(),
        is_task_run: head.origin == Origin::Task,
    });

    let Some(span) = span else { return };
    let name = known_name(head);
    let named_task = head.params.task_id().and_then(text);
    let notes = request.slots.get::<RecordNotes>();
    details.revision = Some(head.revision);
    details.name = name.as_deref();
    details.log_level = threshold(head);
    details.cancel_reason = request.slots.get::<Cancellation>().and_then(|cancellation| cancellation.reason.as_deref());
    details.progress_token = head.params.progress_token();
    details.cursor = notes.and_then(|notes| notes.cursor.get()).map(String::as_str);
    details.session_id = head.session.as_ref().and_then(|session| session.id.as_deref());
    details.task_id = notes.and_then(|notes| notes.task_id.get()).map(String::as_str).or(named_task.as_deref());
    let record = Record {
        side: Side::Server,
        id: head.id.as_ref(),
        method: &head.method,
        method_name: head.method_label(),
        disposition,
        elapsed: elapsed(),
        details,
    };
    record.emit(span, &environment.sealer);
}

/// A request that was answered or refused as it was read.
pub(super) struct ImmediateEnd<'a> {
    pub id: &'a RequestId,
    pub method: &'a Method,
    pub params: Option<&'a Params>,
    pub caller: &'a Caller,
    pub disposition: Disposition,
}

pub(super) fn record_immediate(connection: &Connection, end: ImmediateEnd<'_>) {
    let ImmediateEnd { id, method, params, caller, disposition } = end;
    let environment = &connection.core.environment;
    if !matches!(method, Method::Ping | Method::Discover) {
        disposition.count(&environment.counters);
    }
    run_hooks(&connection.core, &connection.serving, method, || RequestEnd {
        method: method.as_str(),
        target: params.and_then(|params| params.target(method)),
        caller,
        disposition,
        elapsed: Duration::ZERO,
        is_task_run: false,
    });
    if telemetry::is_recorded() {
        let record = Record {
            side: Side::Server,
            id: Some(id),
            method,
            method_name: environment.method_label(method),
            disposition,
            elapsed: Duration::ZERO,
            details: Details { session_id: connection.session_id(), ..Details::default() },
        };
        record.emit(&Span::none(), &environment.sealer);
    }
}

#[inline]
fn run_hooks<'a>(core: &Core, serving: &Serving, method: &Method, end: impl FnOnce() -> RequestEnd<'a>) {
    if core.end_hooks.is_empty() || method.is_lifecycle() {
        return;
    }
    let end = end();
    // A refusal is reported from the reader, and what a hook spawns belongs on the user's runtime.
    let _runtime = serving.runtime.enter();
    for hook in &core.end_hooks {
        if let Err(panic) = panics::catch(|| hook(&end)) {
            report!(ERROR, "hook.panicked", panic);
        }
    }
}
