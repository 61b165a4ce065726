//! Makes a task of a call, and stores it before its id is returned.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::job::{Job, StoredJob};
use super::policy::settle_owed_task;
use super::quota::ROW_BYTES;
use super::shared::{Tasks, store_failed};
use super::task::Task;
use super::worker;
use crate::protocol::error::{Error, Result};
use crate::protocol::model::{Object, RpcError, to_object};
use crate::protocol::revision::TaskForm;
use crate::protocol::tolerant::{self, Fields, Losses};
use crate::request::{Body, Origin, RequestHead, RequestState, Response, RunningHandler, Work};
use crate::utilities::input::InputState;
use crate::utilities::subscriptions::session_subscriber;

/// A call that has passed middleware and validation, and is to become a task.
pub(crate) struct NewTask<'a> {
    /// It has the parameters that middleware left.
    pub head: &'a Arc<RequestHead>,
    pub work: &'a Arc<Work>,
    pub is_rerunnable: bool,
    pub has_private_arguments: bool,
    /// Its handler, if that is running already.
    pub started: Option<RunningHandler>,
}

/// A task that is ready to be stored.
pub(super) struct Prepared {
    pub task: Task,
    pub job: Job,
    /// The job as the store keeps it.
    stored: String,
}

impl Tasks {
    /// Makes a task for a client that has tasks.
    pub async fn create(self: &Arc<Self>, new: NewTask<'_>) -> Result<Response> {
        let sent = &new.work.request.head;
        let mut prepared = self.prepare(new)?;
        if let Some(session) = &sent.session {
            prepared.job.progress_listener = Some(Arc::downgrade(session));
            // Notices are optional, so a session that is at its limit goes without.
            session_subscriber(session, &self.hub).add_task(sent, prepared.task.id()).ok();
        }
        // Spawned, so that a cancellation cannot leave a task stored under a lease with no worker.
        let task = sent.serving.runtime.spawn(self.clone().store_and_start(prepared)).await??;
        Ok(created(sent, &task))
    }

    /// Makes a task of which no client is told, and gives its id.
    pub async fn create_unannounced(self: &Arc<Self>, new: NewTask<'_>) -> Result<String> {
        let runtime = &new.head.serving.runtime;
        let task = runtime.spawn(self.clone().store_and_start(self.prepare(new)?)).await??;
        Ok(task.id().into())
    }

    pub(super) fn prepare(self: &Arc<Self>, new: NewTask<'_>) -> Result<Prepared> {
        let NewTask { head, work, started, .. } = new;
        let sent = &work.request.head;
        settle_owed_task(&work.request);
        let mut task = self.new_task(&work.request)?;
        task.state.rerunnable = new.is_rerunnable;
        task.state.tool = Some(head.target()?.into());
        if let Some(handler) = &started {
            task.state.replies = InputState::of(&handler.run).lock().used_replies();
            handler.run.detach();
        }
        let stored = serde_json::to_string(&StoredJob::new(task.id(), head, sent, new.has_private_arguments)?)?;
        let job = Job {
            origin: Origin::Task,
            method: sent.method.clone(),
            params: sent.params.clone(),
            handler_params: (!Arc::ptr_eq(head, sent)).then(|| head.params.clone()),
            revision: sent.revision,
            principal: sent.principal.clone(),
            data: head.data.share(),
            client: Some(sent.client().clone()),
            parent_session: sent.session_for_task(),
            progress_listener: None,
            waiting_run: None,
            started: started.map(Into::into),
            charge: work.take_bytes(),
        };
        Ok(Prepared { task, job, stored })
    }

    /// Makes a task that has ended with this outcome, whose JSON is `bytes` long.
    pub async fn create_finished(
        self: &Arc<Self>,
        request: &RequestState,
        outcome: Result<Object, RpcError>,
        bytes: usize,
    ) -> Result<Response> {
        let mut task = self.new_task(request)?;
        self.reserve(&task, "The task's result", ROW_BYTES + bytes).map_err(Error::rpc)?;
        task.finish(outcome);
        task.insert(&*self.store, None).await.map_err(store_failed)?;
        Ok(created(&request.head, &task))
    }

    fn new_task(self: &Arc<Self>, request: &RequestState) -> Result<Task> {
        let head = &request.head;
        let limits = head.limits();
        let account = head.principal.account.name();
        self.check_quota(account)?;
        self.start_scheduler(&head.serving.runtime);

        let asked_for = head.params.task().filter(|_| !head.revision.is_modern());
        let ttl = asked_for.and_then(|json| {
            let losses = &mut Losses::default();
            tolerant::read::<Fields>(json, losses).ok()?.optional("ttl", losses)
        });
        let lifetime = ttl.map_or(limits.task_lifetime, |ttl| Duration::from_millis(ttl).min(limits.task_lifetime));
        let task = Task::new(head.caller().owner(), account, lifetime);
        request.notes().task_id.get_or_init(|| task.id().into());
        Ok(task)
    }

    pub(super) async fn store_and_start(self: Arc<Self>, prepared: Prepared) -> Result<Task> {
        let Prepared { mut task, job, stored } = prepared;
        let background = self.environment.background.activity();
        let slot = match job.started {
            Some(_) => Some(self.capacity.take_extra_slot(task.row(), &background)),
            // A new task does not pass those that wait, and only the scheduler knows whether one of them can start.
            None if self.capacity.has_queue() => None,
            None => self.capacity.take_slot(task.row(), &background),
        };
        let Some(slot) = slot else { return self.enqueue(task, job, &stored).await };

        let leased_at = Instant::now();
        task.claim(&self.environment.limits);
        task.insert(&*self.store, Some(&stored)).await.map_err(store_failed)?;
        tokio::spawn(worker::work(self, slot, task.clone(), job, leased_at));
        Ok(task)
    }

    async fn enqueue(&self, mut task: Task, job: Job, stored: &str) -> Result<Task> {
        let limit = self.environment.limits.waiting_tasks;
        if self.store.waiting(&task.row().account).await.map_err(store_failed)? >= limit {
            return Err(Error::limit(format!("This caller is at its limit of {limit} tasks that wait to run")));
        }
        self.queued.lock().insert(task.id().into(), job);
        if let Err(error) = task.insert(&*self.store, Some(stored)).await {
            self.queued.lock().remove(task.id());
            return Err(store_failed(error));
        }
        self.capacity.freed.notify_one();
        Ok(task)
    }
}

fn created(head: &RequestHead, task: &Task) -> Response {
    let form = head.revision.has().tasks;
    let mut view = task.view(form, head.limits());
    if form == TaskForm::Requested {
        // Every task begins by working, even one that has finished by now.
        view.insert("status".into(), "working".into());
        return Response(Body::TaskCreated(to_object(json!({ "task": view }))));
    }
    view.insert("resultType".into(), "task".into());
    Response(Body::TaskCreated(view))
}
