//! A run of a handler, which is not the same thing as a request.
//!
//! A run begins attached to a request: what it says goes to that request's outbox, and that request's end stops it. At
//! a question, or when it becomes a task, it is detached and the request is answered. A later request attaches to it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use serde_json::Value;

use super::head::RequestHead;
use super::response::OriginalText;
use super::state::RequestState;
use super::work::Work;
use crate::protocol::error::{Error, Result};
use crate::protocol::schema::Checker;
use crate::support::signal::Signal;
use crate::support::slots::Slots;

pub(crate) struct Run {
    /// The request that began it, with the parameters that middleware left.
    pub head: Arc<RequestHead>,
    /// Raised when the run must stop.
    pub stop: Arc<Signal>,
    /// What utilities keep for each run.
    pub slots: Slots,
    may_ask: AtomicBool,
    first_request: Option<Arc<RequestState>>,
    /// Once the run has left its first request, the one that it is attached to now, if any.
    later_request: OnceLock<Mutex<Option<Arc<RequestState>>>>,
    /// It is weak, so that a context which outlives its handler keeps nothing charged.
    work: Weak<Work>,
}

impl Run {
    /// A run that is attached to the request whose work this is.
    #[inline(always)]
    pub fn new(head: Arc<RequestHead>, work: &Arc<Work>) -> Arc<Self> {
        let stop = Arc::default();
        work.request.attach(&stop);
        Arc::new(Self {
            head,
            stop,
            slots: Slots::default(),
            may_ask: false.into(),
            first_request: Some(work.request.clone()),
            later_request: OnceLock::new(),
            work: Arc::downgrade(work),
        })
    }

    /// A run for a session's own work, such as asking the visibility policy about a notice. It has no output.
    pub fn without_request(head: RequestHead) -> Arc<Self> {
        Arc::new(Self {
            head: Arc::new(head),
            stop: Arc::default(),
            slots: Slots::default(),
            may_ask: false.into(),
            first_request: None,
            later_request: OnceLock::new(),
            work: Weak::new(),
        })
    }

    /// Looks at the request that the run is attached to, if there is one.
    #[inline(always)]
    pub fn with_request<T>(&self, look: impl FnOnce(&Arc<RequestState>) -> T) -> Option<T> {
        // `look` is called in one place, so that it is inlined.
        let later;
        let request = match self.later_request.get() {
            None => self.first_request.as_ref()?,
            Some(request) => {
                later = clone_out(request)?;
                &later
            }
        };
        Some(look(request))
    }

    /// As `with_request`, for a stage that waits. It fails while the run is detached.
    pub fn request(&self) -> Result<Arc<RequestState>> {
        self.with_request(Arc::clone).ok_or_else(Error::cancelled)
    }

    /// A hold on the run's work, for something that it starts. It fails once that work has ended, or `stop` is raised.
    ///
    /// A run without a request has no work to hold.
    pub fn hold_work(&self, stop: &Signal) -> Result<Option<Arc<Work>>> {
        let work = self.work.upgrade();
        let has_ended = work.is_none() && self.first_request.is_some();
        if has_ended || stop.is_raised() { Err(Error::cancelled()) } else { Ok(work) }
    }

    /// Mends a value from the client and checks it. The memory that mending adds is charged to the request.
    pub fn admit(&self, checker: &Checker, value: &mut Value) -> Result<(), String> {
        let reserve = |bytes| match self.work.upgrade() {
            Some(work) => work.charge_more(bytes).map_err(|error| error.message),
            // Without a request the value is part of a URI in a notice, and is dropped at once.
            None => Ok(()),
        };
        checker.admit(value, &reserve)
    }

    /// Whether a handler that can wait for an answer has been started in this run.
    pub fn may_ask(&self) -> bool {
        self.may_ask.load(Ordering::Relaxed)
    }

    pub(super) fn allow_questions(&self) {
        self.may_ask.store(true, Ordering::Relaxed);
    }

    /// Lets the run outlive its request, and the serving call that took that.
    pub fn detach(&self) {
        self.with_request(|request| request.detach(&self.stop));
        self.set_request(None);
        if let Some(work) = self.work.upgrade() {
            work.move_to(self.head.environment().background.activity(), None);
        }
    }

    /// Goes on for the request whose work `later` is.
    pub fn attach(&self, later: Arc<Work>) {
        let request = later.request.clone();
        self.set_request(Some(request.clone()));
        if let Some(work) = self.work.upgrade() {
            work.move_to(request.head.serving.activity.clone(), Some(later));
        }
        if let Some(OriginalText(text)) = self.slots.get() {
            self.keep_spelling(text.clone());
        }
        request.attach(&self.stop);
    }

    /// Has its response written with the digits and the order of fields of this JSON text. A detached run keeps the text
    /// for the request that attaches to it.
    pub fn keep_spelling(&self, text: String) {
        if !text.is_empty() {
            let request = self.with_request(Arc::clone);
            request.as_ref().map_or(&self.slots, |request| &request.slots).insert(OriginalText(text));
        }
    }

    fn set_request(&self, request: Option<Arc<RequestState>>) {
        *self.later_request.get_or_init(Mutex::default).lock() = request;
    }
}

/// It is kept out of line, since few runs leave their first request.
#[cold]
fn clone_out(request: &Mutex<Option<Arc<RequestState>>>) -> Option<Arc<RequestState>> {
    request.lock().clone()
}
