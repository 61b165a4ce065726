//! Runs one job under a lease. It sends the call through the pipeline, and is that request's transport.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::capacity::Slot;
use super::job::Job;
use super::policy::related_task_meta;
use super::quota::ROW_BYTES;
use super::shared::Tasks;
use super::store::StoreError;
use super::task::Task;
use crate::protocol::jsonrpc::Params;
use crate::protocol::model::{Object, ProgressUpdate, RpcError};
use crate::protocol::spelling::{Spelling, respelled};
use crate::request::{
    Activity, FrameKind, FrameReader, Origin, OriginalText, RequestHead, RequestState, Run, RunningHandler, Serving,
    Session, StoreMessage, Work,
};
use crate::support::stall::wake_a_worker;
use crate::support::time::after;
use crate::telemetry::CancelCause;
use crate::telemetry::operator::report;
use crate::utilities::input::InputState;
use crate::utilities::logging::LogsGoTo;
use crate::utilities::progress::{encode_progress, pass_on_progress};
use crate::utilities::subscriptions::Topic;

/// A session that has left this many notifications unread gets no more of a task's progress.
const LISTENER_BACKLOG: usize = 1_000;

type Outcome = Result<Object, RpcError>;

/// What a worker gives the pipeline, in the slots of a task's request.
pub(crate) struct TaskRun {
    handler_params: Option<Params>,
    input: Arc<InputState>,
    started: Mutex<Option<RunningHandler>>,
}

impl TaskRun {
    /// The head that the handler gets, whatever middleware did in this pass: a task's parameters are fixed.
    pub fn handler_head(&self, request: &RequestState) -> Arc<RequestHead> {
        match &self.handler_params {
            Some(params) => Arc::new(request.head.with_params(params.clone())),
            None => request.head.clone(),
        }
    }

    /// Gives the handler that asked to become this task, attached to the task's request. If there is none, `run` is
    /// made the one whose questions the task shows.
    pub fn take_handler(&self, run: &Run, work: &Arc<Work>) -> Option<RunningHandler> {
        let Some(handler) = self.started.lock().take() else {
            run.slots.insert(self.input.clone());
            return None;
        };
        handler.run.attach(work.clone());
        self.input.answered.notify_waiters();
        Some(handler)
    }
}

/// `leased_at` is when the task's lease was asked for.
pub(super) async fn work(tasks: Arc<Tasks>, slot: Slot, task: Task, job: Job, leased_at: Instant) {
    let Some(server) = tasks.server.upgrade() else { return };
    // The run has an activity of its own, so that the worker can wait for this run's work alone.
    let activity = Activity::default();
    let serving = Serving {
        environment: tasks.environment.clone(),
        server: server.clone(),
        runtime: Handle::current(),
        activity: activity.clone(),
        pulls_on_runtime: true,
    };
    let (mut worker, work) = Worker::new(&tasks, task, job, serving, leased_at);
    let request = worker.request.clone();
    slot.set_request(request.clone());
    scopeguard::defer! {
        stop(&request, CancelCause::Task);
    }
    server.dispatch(work);
    wake_a_worker(&Handle::current());

    let outcome = tokio::select! {
        biased;
        outcome = worker.follow() => outcome,
        () = slot.background.stopping.raised() => None,
    };
    let is_shutting_down = outcome.is_none() && slot.background.stopping.is_raised();
    stop(&request, if is_shutting_down { CancelCause::Shutdown } else { CancelCause::Task });
    if let Some(outcome) = outcome {
        worker.store_outcome(outcome).await;
    }
    // Another worker must not start the task while a protected section of this run is unfinished.
    // A shutdown that has waited that long also waits until the task has been given up.
    let counted = (!activity.protected_sections.is_empty()).then(|| slot.background.protected_sections.token());
    activity.protected_sections.close();
    activity.protected_sections.wait().await;
    if is_shutting_down {
        // If this fails, the task is taken over when its lease lapses.
        worker.write(|task| task.abandon(&tasks.environment.limits)).await.ok();
    }
    drop(counted);
    activity.drain().await;
}

fn stop(request: &RequestState, cause: CancelCause) {
    request.cancel(cause, None);
    // Middleware may have refused the run before it reached a handler that was started already.
    drop(request.slots.get::<TaskRun>().and_then(|run| run.started.lock().take()));
}

fn status_message(update: &ProgressUpdate) -> String {
    match (&update.message, update.total) {
        (Some(message), _) => message.clone(),
        (None, Some(total)) => format!("{} of {total}", update.progress),
        (None, None) => update.progress.to_string(),
    }
}

struct Worker<'a> {
    tasks: &'a Tasks,
    task: Task,
    attempt: u32,
    request: Arc<RequestState>,
    input: Arc<InputState>,
    progress: Option<ProgressUpdate>,
    progress_listener: Option<Weak<Session>>,
    waiting_run: Option<Weak<Run>>,
    /// When the lease was last asked for. It is trusted from then, and not from when the store agreed.
    leased_at: Instant,
}

impl<'a> Worker<'a> {
    fn new(tasks: &'a Tasks, task: Task, job: Job, serving: Serving, leased_at: Instant) -> (Self, Arc<Work>) {
        let mut head =
            RequestHead::new(job.origin, job.method, job.params, job.revision, job.principal, serving.into());
        head.parent_session = job.parent_session;
        head.data = job.data;
        if let Some(client) = job.client {
            head.client = Box::new(client).into();
        }
        let request = RequestState::new(head);
        let attempt = task.state.attempts;
        let started = job.started.map(Mutex::into_inner);
        let input = started.as_ref().map(|handler| InputState::of(&handler.run).clone()).unwrap_or_default();
        if job.origin == Origin::Task {
            let mut questions = input.lock();
            questions.attempt = attempt;
            questions.replies.extend(task.state.replies.clone());
            request.notes().task_id.get_or_init(|| task.id().into());
            request.slots.insert(TaskRun {
                handler_params: job.handler_params,
                input: input.clone(),
                started: started.into(),
            });
        }
        if let Some(run) = &job.waiting_run {
            request.slots.insert(LogsGoTo(run.clone()));
        }
        let work = Work::new(request.clone(), job.charge);
        let Job { progress_listener, waiting_run, .. } = job;
        (Self { tasks, task, attempt, request, input, progress: None, progress_listener, waiting_run, leased_at }, work)
    }

    /// Keeps the store up to date until the run ends. It gives `None` if the task is no longer this worker's.
    async fn follow(&mut self) -> Option<(Outcome, usize)> {
        let limits = &self.tasks.environment.limits;
        let orders = self.tasks.hub.subscribe([Topic::Worker(self.task.id().into())]);
        let input = self.input.clone();
        let mut reader = FrameReader::new(self.request.outbox.clone());
        let mut frames = Vec::new();
        // An order may have come before the subscription, so the first write is not left for long.
        let mut next_write = after(self.leased_at, limits.task_poll_interval);
        let mut may_write_at = self.leased_at;
        loop {
            let lease_ends = after(self.leased_at, limits.task_lease);
            tokio::select! {
                biased;
                has_ended = reader.next(&mut frames) => {
                    for frame in frames.drain(..) {
                        let FrameKind::ForStore(message) = frame.kind else { continue };
                        match *message {
                            StoreMessage::Progress(update) => self.note_progress(update),
                            StoreMessage::Outcome(outcome, bytes) => return Some((outcome, bytes)),
                        }
                    }
                    if has_ended {
                        return None;
                    }
                    next_write = next_write.min(may_write_at);
                }
                () = sleep_until(lease_ends) => break,
                () = input.asked.notified() => next_write = Instant::now(),
                _ = orders.next() => next_write = Instant::now(),
                () = sleep_until(next_write) => {
                    let written = timeout_at(lease_ends, self.publish_status()).await;
                    may_write_at = after(Instant::now(), self.status_interval());
                    next_write = match written {
                        Ok(Ok(true)) => after(self.leased_at, limits.task_lease / 3),
                        Ok(Ok(false)) => return None,
                        Ok(Err(_)) | Err(_) => after(Instant::now(), limits.task_poll_interval),
                    };
                }
            }
        }
        let digest = self.tasks.environment.sealer.digest(self.task.id());
        report!(
            WARN,
            "task.lease_lost",
            "a task's lease could not be renewed, so its work was stopped",
            task_digest = digest
        );
        None
    }

    /// The least time between two writes of one task's progress. It grows with the number of running tasks, so that
    /// progress cannot crowd out the renewal of leases.
    fn status_interval(&self) -> Duration {
        let limits = &self.tasks.environment.limits;
        let running = self.tasks.capacity.running_count() as u64;
        limits.task_poll_interval.max(Duration::from_secs(running) / limits.task_writes_per_second.max(1))
    }

    fn note_progress(&mut self, update: ProgressUpdate) {
        if let Some(run) = self.waiting_run.as_ref().and_then(Weak::upgrade) {
            pass_on_progress(&run, &update);
        }
        if let Some(session) = self.progress_listener.as_ref().and_then(Weak::upgrade)
            && let Some(token) = self.request.head.params.progress_token()
            && session.channel.backlog() < LISTENER_BACKLOG
        {
            let update = update.clone().meta(related_task_meta(self.task.id()));
            session.channel.send_notification(encode_progress(&update, token));
        }
        self.progress = Some(update);
    }

    /// Renews the lease, shows the latest progress and questions, and hands the handler any answers.
    async fn publish_status(&mut self) -> Result<bool, StoreError> {
        let asked_at = Instant::now();
        let lease = self.tasks.environment.limits.task_lease;
        let progress = self.progress.clone();
        let questions = self.input.lock().open.clone();
        let renew = |task: &mut Task| {
            task.lease_for(lease);
            task.show(progress.as_ref().map(status_message), questions.clone());
            task.state.progress.clone_from(&progress);
        };
        let is_ours = self.write(renew).await?;
        self.leased_at = asked_at;
        self.input.lock().replies.extend(self.task.state.replies.clone());
        self.input.answered.notify_waiters();
        Ok(is_ours)
    }

    /// An outcome is kept until the store is back. Only another worker's claim or a cancellation discards it.
    async fn store_outcome(&mut self, (outcome, bytes): (Outcome, usize)) {
        let spelling = match (&outcome, self.request.slots.get()) {
            // What middleware has taken out of the result is not stored either.
            (Ok(result), Some(OriginalText(text))) => Spelling::of(&respelled(&result.clone().into(), text)),
            (Ok(_), None) => Spelling::default(),
            (Err(error), _) => error.spelling.clone(),
        };
        let bytes = ROW_BYTES + bytes + spelling.as_str().len();
        let reserved = self.tasks.reserve(&self.task, "The tool has run, but its result", bytes);
        let (outcome, spelling) = match reserved {
            Ok(()) => (outcome, spelling),
            Err(error) => (Err(RpcError::internal(error.message)), Spelling::default()),
        };
        let finish = |task: &mut Task| {
            task.finish(outcome.clone());
            task.state.spelling = spelling.clone();
        };
        while self.write(finish).await.is_err() {
            sleep(self.tasks.environment.limits.task_poll_interval).await;
        }
    }

    /// Writes only while the task is this worker's, and says whether it is.
    async fn write(&mut self, change: impl Fn(&mut Task)) -> Result<bool, StoreError> {
        let attempt = self.attempt;
        let shown = self.task.shown();
        let change_if_ours = |task: &mut Task| task.is_held_by(attempt).then(|| change(task)).is_some();
        let is_ours = self.task.update(&*self.tasks.store, change_if_ours).await?;
        // Even if it is no longer ours: the change that was read may be our own, from a write that seemed to fail.
        if self.task.shown() != shown {
            self.tasks.hub.publish(Topic::Task(self.task.id().into()), None);
        }
        Ok(is_ours)
    }
}
