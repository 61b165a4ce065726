//! What a request finds around it: the server's settings, and the serving call that took it.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use super::budget::Budget;
use crate::protocol::jsonrpc::Method;
use crate::protocol::limits::Limits;
use crate::security::redaction::Redactor;
use crate::security::sealing::Sealer;
use crate::support::signal::Signal;
use crate::support::slots::Slots;
use crate::telemetry::Counters;

/// What all of a server's requests share.
pub(crate) struct Environment {
    pub limits: Limits,
    pub redactor: Arc<Redactor>,
    pub sealer: Sealer,
    pub counters: Counters,
    pub budget: Budget,
    pub background: Background,
    /// How long clients may cache a list.
    pub list_ttl: Duration,
    /// The methods that the server defines besides the protocol's.
    pub custom_methods: HashSet<String>,
    /// What utilities keep for the whole server.
    pub slots: Slots,
}

impl Environment {
    /// A method's name for telemetry, where whatever a client makes up is one name.
    pub fn method_label<'a>(&self, method: &'a Method) -> &'a str {
        match method {
            Method::Other(name) if !self.custom_methods.contains(&**name) => "_OTHER",
            known => known.as_str(),
        }
    }
}

/// One serving call, such as `serve_stdio`, or the background on whose behalf a task runs.
pub(crate) struct Serving {
    pub environment: Arc<Environment>,
    /// The server, which only its own module can look into.
    pub server: Arc<dyn Any + Send + Sync>,
    /// Where handlers run.
    pub runtime: Handle,
    pub activity: Activity,
    /// Whether output is pulled by a task on `runtime`, and not by a thread of our own.
    pub pulls_on_runtime: bool,
}

/// The work that a shutdown has to wait for, and the two steps of that shutdown.
#[derive(Clone, Default)]
pub(crate) struct Activity {
    /// Handlers, with their blocking work and children.
    pub work: TaskTracker,
    pub protected_sections: TaskTracker,
    /// Raised when nothing new may start. Subscriptions and handlers that wait for an answer end then.
    pub closing: Arc<Signal>,
    /// Raised when work that is still running must stop.
    pub stopping: Arc<Signal>,
}

impl Activity {
    /// Lets nothing new start, and waits until the work has ended.
    pub async fn drain(&self) {
        self.closing.raise();
        self.work.close();
        self.work.wait().await;
    }

    /// Gives cancelled work `patience` to stop, and protected sections as long as they need.
    pub async fn settle(&self, patience: Duration) {
        self.stopping.raise();
        // Work that ignores its cancellation is left behind.
        tokio::time::timeout(patience, self.drain()).await.ok();
        self.protected_sections.close();
        self.protected_sections.wait().await;
    }
}

/// The work that belongs to the server and to no serving call: tasks, and handlers that wait for an answer.
///
/// It is shut down with the last serving call, and a later one starts it anew.
#[derive(Default)]
pub(crate) struct Background(Mutex<BackgroundState>);

#[derive(Default)]
struct BackgroundState {
    serving_calls: usize,
    activity: Activity,
}

impl Background {
    pub fn activity(&self) -> Activity {
        self.0.lock().activity.clone()
    }

    pub fn join(&self) {
        let mut state = self.0.lock();
        state.serving_calls += 1;
        if state.activity.closing.is_raised() {
            state.activity = Activity::default();
        }
    }

    pub fn leave(&self) {
        self.0.lock().serving_calls -= 1;
    }

    /// Leaves. The last serving call to do so closes the background, and gets its activity to wait for.
    pub fn leave_and_close(&self) -> Option<Activity> {
        let mut state = self.0.lock();
        state.serving_calls -= 1;
        if state.serving_calls > 0 {
            return None;
        }
        state.activity.closing.raise();
        Some(state.activity.clone())
    }
}
