//! What the server sends a legacy session of its own accord: change notices and probes.

use std::sync::Arc;

use super::connection::Connection;
use crate::protocol::jsonrpc::{Method, Params};
use crate::request::{Origin, RequestData, RequestHead, Run, Session};
use crate::telemetry::CancelCause;
use crate::utilities::ping::until_unresponsive;
use crate::utilities::subscriptions::session_subscriber;

impl Connection {
    /// Starts the server's own messages, once the client has shown that it has the answer to `initialize`.
    pub fn start_session(self: &Arc<Self>) {
        let Some(session) = self.session() else { return };
        self.session_started.call_once(|| {
            session.started.cancel();
            self.serving.runtime.spawn(send_notices_and_probes(self.clone(), session.clone()));
        });
    }

    /// Tells the session's client to look again at everything that it follows.
    #[cfg(feature = "http")]
    pub fn repeat_notices(&self) {
        if let Some(session) = self.session() {
            session_subscriber(session, &self.core.hub).mark_all();
        }
    }
}

async fn send_notices_and_probes(connection: Arc<Connection>, session: Arc<Session>) {
    let core = &connection.core;
    // The visibility policy is asked as the caller whose token was seen last.
    let current_run = || {
        let serving = connection.serving.clone();
        let mut head = RequestHead::new(
            Origin::Notification,
            Method::Initialize,
            Params::empty(),
            session.revision,
            session.principal(),
            serving,
        );
        head.session = Some(session.clone());
        head.data = session.slots.get().map(RequestData::share).unwrap_or_default();
        Run::without_request(head)
    };
    let unresponsive = async {
        match core.settings.keep_alive {
            Some(schedule) => Box::pin(until_unresponsive(&session, schedule, &core.environment.counters)).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        () = connection.closed.raised() => {}
        () = session_subscriber(&session, &core.hub).send_notifications(&session.channel, &**core, current_run) => {}
        () = unresponsive => connection.close(CancelCause::Unresponsive),
    }
}
