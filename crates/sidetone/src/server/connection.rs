//! One client's connection: its session if it has one, and the table of its requests in flight.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::core::Core;
use super::multiplexer::Multiplexer;
use crate::protocol::jsonrpc::RequestId;
use crate::protocol::limits::Limits;
use crate::request::{Account, Registration, RequestKey, RequestState, RequestTable, Serving, Session, SessionStates};
use crate::support::panics;
use crate::support::signal::Signal;
use crate::telemetry::CancelCause;
use crate::telemetry::operator::report;

/// What carries a connection's messages.
#[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only HTTP has the other two"))]
pub(crate) enum Carrier {
    /// stdio or a byte stream, which all its requests share.
    Stream(Arc<Multiplexer>),
    /// One legacy HTTP session, whose state is charged to `opener`.
    Session { id: String, opener: Arc<Account> },
    /// Modern HTTP requests, which have nothing to do with each other.
    Unrelated,
}

pub(crate) struct Connection {
    pub core: Arc<Core>,
    pub serving: Arc<Serving>,
    pub closed: Signal,
    pub(super) carrier: Carrier,
    pub(super) session: OnceLock<Arc<Session>>,
    pub(super) session_started: Once,
    /// What handlers keep here. Unrelated requests have no such place.
    pub(super) session_states: Option<Arc<SessionStates>>,
    /// Each entry holds a charge, or its response counts as unread output, which is what bounds the table.
    in_flight: Mutex<HashMap<RequestKey, Arc<RequestState>>>,
    next_serial: AtomicU64,
}

impl RequestTable for Connection {
    fn remove(&self, key: &RequestKey) {
        let removed = self.in_flight.lock().remove(key);
        drop(removed);
    }
}

impl Connection {
    pub fn new(core: Arc<Core>, serving: Arc<Serving>, carrier: Carrier) -> Arc<Self> {
        Arc::new(Self {
            core,
            serving,
            closed: Signal::default(),
            session_states: (!matches!(carrier, Carrier::Unrelated)).then(SessionStates::new),
            carrier,
            session: OnceLock::new(),
            session_started: Once::new(),
            in_flight: Mutex::default(),
            next_serial: 0.into(),
        })
    }

    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.core.environment.limits
    }

    #[inline]
    pub fn session(&self) -> Option<&Arc<Session>> {
        self.session.get()
    }

    pub(super) fn session_id(&self) -> Option<&str> {
        if let Carrier::Session { id, .. } = &self.carrier { Some(id) } else { None }
    }

    /// Keeps a request in the table until its response has been taken or it is cancelled. It fails if the id is in use.
    #[inline]
    pub(super) fn register(self: &Arc<Self>, request: &Arc<RequestState>) -> bool {
        let key = match (&self.carrier, &request.head.id) {
            (Carrier::Stream(_) | Carrier::Session { .. }, Some(id)) => RequestKey::Id(id.clone()),
            _ => RequestKey::Serial(self.next_serial.fetch_add(1, Ordering::Relaxed)),
        };
        match self.in_flight.lock().entry(key.clone()) {
            Entry::Occupied(_) => return false,
            Entry::Vacant(place) => place.insert(request.clone()),
        };
        request.outbox.hold_until_spent(Registration { table: self.clone(), key });
        if self.closed.is_raised() {
            request.cancel(CancelCause::Disconnected, None);
        }
        true
    }

    pub(super) fn request_with_id(&self, id: RequestId) -> Option<Arc<RequestState>> {
        self.in_flight.lock().get(&RequestKey::Id(id)).cloned()
    }

    /// Whether any request has still to be answered.
    #[cfg(feature = "http")]
    pub fn has_running_requests(&self) -> bool {
        self.in_flight.lock().values().any(|request| !request.ended.is_raised())
    }

    /// Cancels what has not been answered. Answers that wait to be sent are left for the transport.
    pub fn cancel_running(&self, cause: CancelCause) {
        self.closed.raise();
        for request in self.requests().iter().filter(|request| !request.ended.is_raised()) {
            request.cancel(cause, None);
        }
    }

    /// Ends everything. Until this is called, the connection and its requests keep each other alive.
    pub fn close(&self, cause: CancelCause) {
        self.closed.raise();
        for request in self.requests() {
            request.cancel(cause, None);
        }
        if let Some(session) = self.session() {
            session.close();
        }
        if let Some(states) = &self.session_states {
            // The values' destructors are user code, and this may be a reader's thread.
            let _runtime = self.serving.runtime.enter();
            if let Err(panic) = panics::catch(|| states.end()) {
                report!(ERROR, "hook.panicked", panic);
            }
        }
    }

    fn requests(&self) -> Vec<Arc<RequestState>> {
        self.in_flight.lock().values().cloned().collect()
    }
}
