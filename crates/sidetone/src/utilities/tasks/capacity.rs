//! How many tasks run in this process, and for whom.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::store::Row;
use crate::protocol::caller::Caller;
use crate::protocol::limits::Limits;
use crate::request::{Activity, RequestState};

pub(super) struct Capacity {
    max_running: usize,
    max_for_caller: usize,
    state: Mutex<State>,
    /// Rung when a waiting task may be able to start.
    pub freed: Notify,
}

#[derive(Default)]
struct State {
    /// By task id. Each gets its request when its handler is started.
    running: HashMap<String, Option<Arc<RequestState>>>,
    /// How many of those count against the limits.
    counted: usize,
    shares: HashMap<String, Share>,
    /// Tasks were left waiting in the store when it was last looked at.
    has_queue: bool,
}

/// What one account has running, and may have.
struct Share {
    running: usize,
    limit: usize,
}

impl Capacity {
    pub fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            max_running: limits.running_tasks,
            max_for_caller: limits.caller_running_tasks,
            state: Mutex::default(),
            freed: Notify::new(),
        })
    }

    /// The right to run a task, unless this process or the task's account is at its limit.
    pub fn take_slot(self: &Arc<Self>, row: &Row, background: &Activity) -> Option<Slot> {
        // A local caller is usually the only one, so it may take nearly all.
        let is_local = row.owner == Caller::local().owner().name;
        let limit = if is_local { self.max_running - self.max_running / 16 } else { self.max_for_caller };
        let mut state = self.state.lock();
        let is_full = state.counted >= self.max_running
            || state.shares.get(&row.account).map_or(0, |share| share.running) >= limit;
        if is_full || background.closing.is_raised() || state.running.contains_key(&row.id) {
            state.has_queue = true;
            return None;
        }
        state.counted += 1;
        state.shares.entry(row.account.clone()).or_insert(Share { running: 0, limit }).running += 1;
        Some(self.new_slot(&mut state, row, Some(row.account.clone()), background))
    }

    /// A slot for a handler that is running already. It is charged as a request in flight, so it takes nobody's share.
    pub fn take_extra_slot(self: &Arc<Self>, row: &Row, background: &Activity) -> Slot {
        self.new_slot(&mut self.state.lock(), row, None, background)
    }

    fn new_slot(
        self: &Arc<Self>,
        state: &mut State,
        row: &Row,
        account: Option<String>,
        background: &Activity,
    ) -> Slot {
        state.running.insert(row.id.clone(), None);
        let _counted = background.work.token();
        Slot { capacity: self.clone(), id: row.id.clone(), account, background: background.clone(), _counted }
    }

    /// The accounts that may start no more tasks here, and how many more this process may start.
    pub fn room(&self) -> (Vec<String>, usize) {
        let state = self.state.lock();
        let full = state.shares.iter().filter(|(_, share)| share.running >= share.limit);
        (full.map(|(account, _)| account.clone()).collect(), self.max_running.saturating_sub(state.counted))
    }

    pub fn running_count(&self) -> usize {
        self.state.lock().running.len()
    }

    pub fn is_running(&self, id: &str) -> bool {
        self.state.lock().running.contains_key(id)
    }

    /// The request of a task that runs here.
    pub fn request_of(&self, id: &str) -> Option<Arc<RequestState>> {
        self.state.lock().running.get(id)?.clone()
    }

    pub fn has_queue(&self) -> bool {
        self.state.lock().has_queue
    }

    pub fn set_has_queue(&self, has_queue: bool) {
        self.state.lock().has_queue = has_queue;
    }
}

/// The right to run one task in this process.
pub(super) struct Slot {
    capacity: Arc<Capacity>,
    id: String,
    /// Whose share it takes, if anyone's.
    account: Option<String>,
    pub background: Activity,
    _counted: TaskTrackerToken,
}

impl Slot {
    pub fn set_request(&self, request: Arc<RequestState>) {
        self.capacity.state.lock().running.insert(self.id.clone(), Some(request));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.capacity.state.lock();
        let request = state.running.remove(&self.id);
        if let Some(account) = &self.account {
            state.counted -= 1;
            match state.shares.get_mut(account) {
                Some(Share { running: running @ 2.., .. }) => *running -= 1,
                _ => drop(state.shares.remove(account)),
            }
        }
        if state.has_queue {
            self.capacity.freed.notify_one();
        }
        drop(state);
        drop(request);
    }
}
