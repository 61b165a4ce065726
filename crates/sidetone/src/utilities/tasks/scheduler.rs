//! Looks after the store: recovers tasks whose worker died, starts those that wait, and removes expired ones.

use std::ops::Bound;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::capacity::Slot;
use super::job::StoredJob;
use super::shared::Tasks;
use super::store::{Row, StoreError};
use super::task::Task;
use super::{relay, worker};
use crate::request::Activity;
use crate::support::stall::wake_a_worker_after;
use crate::support::time::{after, unix_ms};
use crate::telemetry::operator::report;
use crate::utilities::subscriptions::Topic;

/// How many tasks are recovered, started or looked up at a time.
const BATCH: usize = 128;
/// How many expired rows are removed at a time.
const PURGE_BATCH: usize = 1_000;

impl Tasks {
    /// Starts taking over stored tasks, and exchanging notices with replicas. Each serving call does this.
    pub fn resume(self: &Arc<Self>, runtime: &Handle) {
        if self.is_shared {
            self.start_scheduler(runtime);
        }
    }

    /// Does nothing if it is running.
    pub(super) fn start_scheduler(self: &Arc<Self>, runtime: &Handle) {
        let mut last = self.scheduler.lock();
        match &*last {
            Some(closing) if !closing.is_raised() => return,
            Some(_) => {}
            None => relay::start(self, runtime),
        }
        let background = self.environment.background.activity();
        *last = Some(background.closing.clone());
        runtime.spawn(run(Arc::downgrade(self), background));
    }
}

async fn run(tasks: Weak<Tasks>, background: Activity) {
    let subscribe =
        |tasks: Arc<Tasks>| (tasks.capacity.clone(), tasks.hub.subscribe([Topic::Worker(tasks.replica.clone())]));
    let Some((capacity, forwarded)) = tasks.upgrade().map(subscribe) else { return };
    let now = Instant::now();
    let mut scheduler = Scheduler {
        background,
        next_round: now,
        recover_from: now,
        is_store_away: false,
        checked_up_to: String::new(),
        wake_up: None,
    };
    let mut has_forwarded = false;
    while let Some(tasks) = tasks.upgrade().filter(|_| !scheduler.background.closing.is_raised()) {
        let outcome = scheduler.step(&tasks, has_forwarded).await;
        scheduler.note_outcome(outcome, tasks.environment.limits.task_lease);
        drop(tasks);
        // The memory store never waits, and a backlog must not hold the thread.
        tokio::task::yield_now().await;
        has_forwarded = tokio::select! {
            _ = forwarded.next() => true,
            () = capacity.freed.notified() => false,
            () = sleep_until(scheduler.next_round) => false,
        };
    }
}

struct Scheduler {
    background: Activity,
    next_round: Instant,
    recover_from: Instant,
    is_store_away: bool,
    /// The id of the last queued job that was looked up in the store.
    checked_up_to: String,
    /// A handler may block the worker that watches the timers, and leases must be renewed all the same.
    wake_up: Option<AbortOnDropHandle<()>>,
}

impl Scheduler {
    async fn step(&mut self, tasks: &Arc<Tasks>, has_forwarded: bool) -> Result<(), StoreError> {
        let now = Instant::now();
        let is_round = now >= self.next_round;
        if is_round {
            let interval = (tasks.environment.limits.task_lease / 15).min(Duration::from_secs(1));
            self.next_round = after(now, interval);
            self.wake_up = wake_a_worker_after(&Handle::current(), interval);
        }
        if tasks.is_shared && (is_round || has_forwarded) {
            tasks.take_forwarded_retries(&self.background).await?;
        }
        if is_round && now >= self.recover_from {
            let may_be_more = recover(tasks).await?;
            if tasks.store.purge(unix_ms(), PURGE_BATCH).await? == PURGE_BATCH || may_be_more {
                self.next_round = now;
            }
        }
        start_waiting(tasks, &self.background).await?;
        if tasks.is_shared && is_round {
            self.forget_jobs_taken_elsewhere(tasks).await?;
        }
        Ok(())
    }

    fn note_outcome(&mut self, outcome: Result<(), StoreError>, lease: Duration) {
        if let Err(error) = &outcome {
            // Workers that were cut off too get time to write their results before their leases are judged.
            self.recover_from = after(Instant::now(), lease / 2);
            if !self.is_store_away {
                report!(ERROR, "store.failed", error);
            }
        }
        self.is_store_away = outcome.is_err();
    }

    /// A queued job stays charged to its caller until this finds that another replica has run or cancelled it.
    async fn forget_jobs_taken_elsewhere(&mut self, tasks: &Tasks) -> Result<(), StoreError> {
        let later = (Bound::Excluded(std::mem::take(&mut self.checked_up_to)), Bound::Unbounded);
        let ids: Vec<_> = tasks.queued.lock().range(later).take(BATCH).map(|(id, _)| id.clone()).collect();
        for id in &ids {
            // A row that is missing is still being written.
            let row = tasks.store.get(id).await?;
            if row.is_some_and(|row| row.leased || row.due_at.is_none()) && !tasks.capacity.is_running(id) {
                tasks.queued.lock().remove(id);
            }
        }
        if ids.len() == BATCH {
            self.checked_up_to.clone_from(&ids[BATCH - 1]);
        }
        Ok(())
    }
}

/// Takes tasks from workers whose leases have lapsed, and says whether there were any.
async fn recover(tasks: &Arc<Tasks>) -> Result<bool, StoreError> {
    let mut rows = tasks.store.due(true, unix_ms(), &[], BATCH).await?;
    // One of ours may hold a result that it is about to write.
    rows.retain(|row| !tasks.capacity.is_running(&row.id));
    run_all(rows.into_iter().map(|row| abandon(tasks.clone(), row)).collect()).await
}

async fn abandon(tasks: Arc<Tasks>, row: Row) -> Result<(), StoreError> {
    let Some(mut task) = decode_or_fail(&tasks, row).await? else { return Ok(()) };
    let abandon = |task: &mut Task| task.lease_has_lapsed().then(|| task.abandon(&tasks.environment.limits)).is_some();
    if task.update(&*tasks.store, abandon).await? {
        let outcome = if task.is_finished() { "it has failed" } else { "it will be run again" };
        let digest = tasks.environment.sealer.digest(task.id());
        report!(WARN, "task.abandoned", format!("a task's worker is gone; {outcome}"), task_digest = digest);
        tasks.hub.publish(Topic::Task(task.id().into()), None);
    }
    Ok(())
}

async fn start_waiting(tasks: &Arc<Tasks>, background: &Activity) -> Result<(), StoreError> {
    while tasks.server.upgrade().is_some_and(|server| server.runs_tasks()) {
        let (full_accounts, free) = tasks.capacity.room();
        if free == 0 {
            tasks.capacity.set_has_queue(true);
            break;
        }
        // No time is passed, so that a replica whose clock is ahead does not delay its tasks.
        let rows = tasks.store.due(false, i64::MAX - 1, &full_accounts, free.min(BATCH)).await?;
        if rows.is_empty() {
            tasks.capacity.set_has_queue(!full_accounts.is_empty());
        }
        let start = |row| Some(claim(tasks.clone(), tasks.capacity.take_slot(&row, background)?, row));
        if !run_all(rows.into_iter().filter_map(start).collect()).await? {
            break;
        }
    }
    Ok(())
}

/// Starts a waiting task, unless another replica is first.
async fn claim(tasks: Arc<Tasks>, slot: Slot, row: Row) -> Result<(), StoreError> {
    let Some(mut task) = decode_or_fail(&tasks, row.clone()).await? else { return Ok(()) };
    let kept = tasks.queued.lock().remove(&row.id);
    let job = match kept {
        Some(job) => Ok(job),
        None => match tasks.store.job(&row.id).await?.map(|job| serde_json::from_str::<StoredJob>(&job)) {
            Some(Ok(job)) => job.open(&row.id, &row.account, &tasks.environment),
            // If it has only been cancelled meanwhile, its row has changed and is left alone.
            Some(Err(_)) | None => return fail_unreadable(&tasks, row).await,
        },
    };
    let leased_at = Instant::now();
    match job {
        Ok(job) => {
            if task.update(&*tasks.store, |task| task.claim(&tasks.environment.limits)).await? {
                tokio::spawn(worker::work(tasks, slot, task, job, leased_at));
            }
        }
        Err(error) => {
            task.update(&*tasks.store, |task| task.is_waiting().then(|| task.finish(Err(error.clone()))).is_some())
                .await?;
            tasks.hub.publish(Topic::Task(row.id), None);
        }
    }
    Ok(())
}

async fn decode_or_fail(tasks: &Tasks, row: Row) -> Result<Option<Task>, StoreError> {
    match Task::decode(row.clone()) {
        Ok(task) => Ok(Some(task)),
        Err(_) => fail_unreadable(tasks, row).await.map(|()| None),
    }
}

/// Left as it is, a damaged row would stay at the front of the queue for ever.
async fn fail_unreadable(tasks: &Tasks, row: Row) -> Result<(), StoreError> {
    let task = Task::unreadable(row, &tasks.environment.limits);
    if tasks.store.swap(&task.next_row()).await? {
        let digest = tasks.environment.sealer.digest(task.id());
        report!(ERROR, "task.unreadable", "a stored task cannot be read, so it has failed", task_digest = digest);
        tasks.hub.publish(Topic::Task(task.id().into()), None);
    }
    Ok(())
}

/// Waits for steps that run together, so that their writes share commits. It says whether there were any.
async fn run_all(steps: JoinSet<Result<(), StoreError>>) -> Result<bool, StoreError> {
    let any = !steps.is_empty();
    steps.join_all().await.into_iter().collect::<Result<(), _>>().map(|()| any)
}
