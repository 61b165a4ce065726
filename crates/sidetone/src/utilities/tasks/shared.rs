//! What the parts of a server's tasks share.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::capacity::Capacity;
use super::job::Job;
use super::quota::Quota;
use super::store::{Memory, Store, StoreError, TaskStore};
use super::task::Task;
use crate::protocol::error::{Error, Result};
use crate::protocol::model::RpcError;
use crate::request::{Dispatch, Environment, RequestHead};
use crate::support::signal::Signal;
use crate::support::time::unix_ms;
use crate::telemetry::CancelCause;
use crate::telemetry::operator::report;
use crate::utilities::subscriptions::{Hub, Topic};

/// The longest id that is looked up.
const MAX_ID_BYTES: usize = 128;

pub(crate) struct Tasks {
    pub(super) store: Arc<dyn Store>,
    /// The operator chose the store, so it may hold tasks from before, and have other replicas on it.
    pub(super) is_shared: bool,
    pub(super) replica: String,
    pub(super) environment: Arc<Environment>,
    pub(super) hub: Arc<Hub>,
    pub(super) server: Weak<dyn Dispatch>,
    pub(super) capacity: Arc<Capacity>,
    pub(super) quota: Mutex<Quota>,
    /// The jobs of the tasks that were created here and wait for a worker, by id. Each holds a charge.
    pub(super) queued: Mutex<BTreeMap<String, Job>>,
    /// What ends the scheduler that was started last.
    pub(super) scheduler: Mutex<Option<Arc<Signal>>>,
}

impl Tasks {
    pub fn new(
        store: Option<TaskStore>,
        replica: String,
        environment: Arc<Environment>,
        hub: Arc<Hub>,
        server: Weak<dyn Dispatch>,
    ) -> Arc<Self> {
        let tasks = Arc::new(Self {
            is_shared: store.is_some(),
            store: store.map_or_else(|| Arc::new(Memory::default()) as _, |store| store.0),
            replica,
            capacity: Capacity::new(&environment.limits),
            quota: Mutex::new(Quota::new(environment.limits.caller_task_bytes)),
            environment,
            hub,
            server,
            queued: Mutex::default(),
            scheduler: Mutex::default(),
        });
        tasks.environment.slots.insert(Arc::downgrade(&tasks));
        tasks
    }

    /// The tasks of the server that took a request.
    pub fn of(head: &RequestHead) -> Result<Arc<Self>> {
        head.environment().slots.get::<Weak<Self>>().and_then(Weak::upgrade).ok_or_else(Error::cancelled)
    }

    /// The caller's own task with this id. Another's is not found.
    pub(super) async fn find(&self, head: &RequestHead, id: &str) -> Result<Option<Task>> {
        if id.len() > MAX_ID_BYTES || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(None);
        }
        let task = Task::load(&*self.store, id).await.map_err(store_failed)?;
        Ok(task.filter(|task| task.belongs_to(&head.caller().owner())))
    }

    /// Makes a change from outside the task's worker, and tells the worker and the task's subscribers.
    pub(super) async fn change(&self, task: &mut Task, change: impl FnMut(&mut Task) -> bool) -> Result<bool> {
        if !task.update(&*self.store, change).await.map_err(store_failed)? {
            return Ok(false);
        }
        if task.is_finished() {
            self.queued.lock().remove(task.id());
            // The handler is stopped from here, since one that never awaits may be holding its worker up.
            if let Some(request) = self.capacity.request_of(task.id()) {
                request.cancel(CancelCause::Task, None);
            }
        }
        self.hub.publish(Topic::Worker(task.id().into()), None);
        self.hub.publish(Topic::Task(task.id().into()), None);
        Ok(true)
    }

    /// Fails if the account may add no more rows to the store.
    pub(super) fn check_quota(&self, account: &str) -> Result<()> {
        if !self.quota.lock().is_used_up(account, unix_ms()) {
            return Ok(());
        }
        let limit = self.environment.limits.caller_task_bytes;
        Err(Error::limit(format!(
            "This caller is at its limit of {limit} bytes of finished tasks; try again when some have expired"
        )))
    }

    /// Counts something that is about to be stored with a task against its account, or says why it does not fit.
    pub(super) fn reserve(&self, task: &Task, what: &str, bytes: usize) -> Result<(), RpcError> {
        let account = &task.row().account;
        if self.store.has_room_for(bytes) && self.quota.lock().add(account, bytes, task.expiry_from_now(), unix_ms()) {
            return Ok(());
        }
        Err(self.no_room_for(what, bytes))
    }

    pub(super) fn no_room_for(&self, what: &str, bytes: usize) -> RpcError {
        let limit = self.environment.limits.caller_task_bytes;
        RpcError::limit(format!(
            "{what} of {bytes} bytes cannot be kept: the store is full, or this caller is at its limit of {limit} bytes in it"
        ))
    }
}

pub(super) fn store_failed(error: StoreError) -> Error {
    report!(ERROR, "store.failed", error);
    Error::rpc(RpcError::internal("The task store is unavailable or full; try again later"))
}
