//! One request from its admission to its one end.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::time::Instant;

use super::frame::Frame;
use super::head::{Origin, RequestHead};
use super::outbox::Outbox;
use crate::support::signal::Signal;
use crate::support::slots::Slots;
use crate::support::stall::wake_a_worker;
use crate::telemetry::{CancelCause, Disposition};

/// The length at which a client's reason for cancelling is cut.
const REASON_CHARS: usize = 200;

pub(crate) struct RequestState {
    /// As it came, whatever middleware changes later.
    pub head: Arc<RequestHead>,
    pub outbox: Arc<Outbox>,
    /// Raised at the request's end, however that came.
    pub ended: Signal,
    /// What utilities keep for each request.
    pub slots: Slots,
    /// Whether anyone listens for its progress.
    pub wants_progress: bool,
    disposition: Mutex<Option<Disposition>>,
    /// The stop signals of the runs that are attached to it: those of its middleware and its handler.
    attached_runs: Mutex<SmallVec<[Arc<Signal>; 2]>>,
}

/// When a request was cancelled, and the client's reason, redacted.
pub(crate) struct Cancellation {
    pub at: Instant,
    pub reason: Option<String>,
}

/// What a request's record says of it, besides what its head does.
#[derive(Default)]
pub(crate) struct RecordNotes {
    pub cursor: OnceLock<String>,
    pub task_id: OnceLock<String>,
}

impl RequestState {
    #[inline(always)]
    pub fn new(head: RequestHead) -> Arc<Self> {
        Arc::new(Self {
            outbox: Outbox::new(head.principal.account.clone()),
            wants_progress: head.origin == Origin::Task || (head.can_stream && head.params.progress_token().is_some()),
            head: Arc::new(head),
            ended: Signal::default(),
            slots: Slots::default(),
            disposition: Mutex::default(),
            attached_runs: Mutex::default(),
        })
    }

    /// Answers the request, unless it has ended.
    pub fn finish(&self, response: Frame, disposition: Disposition) {
        self.outbox.finish(response, || *self.disposition.lock() = Some(disposition));
        self.end();
    }

    /// Ends the request without an answer, and stops its work. `reason` is the client's own text.
    pub fn cancel(&self, cause: CancelCause, reason: Option<&str>) {
        let reason = reason.map(|reason| self.head.redactor().line(reason, REASON_CHARS));
        self.outbox.cancel(|| {
            *self.disposition.lock() = Some(Disposition::Cancelled(cause));
            self.slots.insert(Cancellation { at: Instant::now(), reason });
        });
        self.end();
    }

    /// To be called after writing a notification. The task that pulls it was woken onto this worker's own queue, where
    /// it would wait for as long as the handler keeps the worker busy.
    pub fn hand_off_output(&self) {
        let serving = &self.head.serving;
        if serving.pulls_on_runtime {
            wake_a_worker(&serving.runtime);
        }
    }

    /// How it ended, once it has.
    pub fn disposition(&self) -> Option<Disposition> {
        *self.disposition.lock()
    }

    pub fn notes(&self) -> &RecordNotes {
        self.slots.get_or_default()
    }

    /// Has the request's end raise `stop`, at once if it has ended.
    #[inline(always)]
    pub(super) fn attach(&self, stop: &Arc<Signal>) {
        self.attached_runs.lock().push(stop.clone());
        if self.ended.is_raised() {
            stop.raise();
        }
    }

    pub(super) fn detach(&self, stop: &Arc<Signal>) {
        self.attached_runs.lock().retain(|other| !Arc::ptr_eq(other, stop));
    }

    /// Signals are raised from here, and not by the request's task, so that a handler which never awaits sees them.
    fn end(&self) {
        self.ended.raise();
        let stops = std::mem::take(&mut *self.attached_runs.lock());
        for stop in &stops {
            stop.raise();
        }
    }
}
