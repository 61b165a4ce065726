//! The connection that a request came on, as the endpoint sees it.

use std::sync::Arc;

use super::handover::Handover;
use super::timer::SpareTimer;
use crate::protocol::caller::Caller;
use crate::request::{Budget, Principal, RequestState};
use crate::server::RequestTask;
use crate::support::signal::Signal;

/// A mounted service cannot tell connections apart, and has one for all.
pub(super) struct Socket {
    /// Stands for a caller who is neither authenticated nor named.
    pub anonymous: Arc<Principal>,
    /// A mounted service has none.
    pub own: Option<OwnConnection>,
}

/// What comes with a connection of our own listener.
pub(super) struct OwnConnection {
    /// Raised to have it closed.
    pub hang_up: Arc<Signal>,
    /// For the wait for a request's first output.
    pub timer: SpareTimer,
    pub handover: Arc<Handover>,
}

impl Socket {
    pub fn new(budget: &Budget, own: Option<OwnConnection>) -> Self {
        Self { anonymous: Arc::new(Principal { caller: Caller::anonymous(), account: budget.new_account() }), own }
    }

    pub fn is_anonymous(&self, principal: &Principal) -> bool {
        Arc::ptr_eq(&principal.account, &self.anonymous.account)
    }

    /// Has a request run in a new task on the user's runtime.
    pub fn start(&self, task: RequestTask) -> Arc<RequestState> {
        let Some(own) = &self.own else { return task.spawn() };
        let request = task.request().clone();
        own.handover.add(task);
        request
    }
}
