//! Looks after the store: recovers tasks whose worker died, starts those that wait, and removes expired ones.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout_at};

use super::{Slot, worker};
use crate::changes::{Change, Topic};
use crate::operator::report;
use crate::server::Core;
use crate::store::StoreError;
use crate::tasks::Task;
use crate::util::{after, lock, random_id, unix_ms};

/// How many rows are handled at a time.
const BATCH: usize = 1_000;
/// How many notices may wait for the other replicas.
const RELAY_BACKLOG: usize = 16_384;

pub(super) fn start(core: &Arc<Core>, runtime: &Handle) {
    start_relay(core, runtime);
    runtime.spawn(run(Arc::downgrade(core), core.tasks.bell.clone()));
}

async fn run(core: Weak<Core>, bell: Arc<Notify>) {
    let (mut next_round, mut recover_from, mut is_away) = (Instant::now(), Instant::now(), false);
    while let Some(core) = core.upgrade().filter(|core| !core.tasks.activity.closing.is_raised()) {
        let (now, lease) = (Instant::now(), core.limits.task_lease);
        let is_round = now >= next_round;
        if is_round {
            next_round = after(now, (lease / 15).min(Duration::from_secs(1)));
        }
        let work = async {
            if is_round && now >= recover_from {
                recover(&core).await?;
                while core.tasks.store.purge(unix_ms(), BATCH).await? == BATCH {}
            }
            start_waiting(&core).await
        };
        let outcome = work.await;
        if let Err(error) = &outcome {
            // Workers that were cut off too get time to write their results before their leases are judged.
            recover_from = after(Instant::now(), lease / 2);
            if !is_away {
                report!(ERROR, "store.failed", error);
            }
        }
        is_away = outcome.is_err();
        drop(core);
        let _or_next_round = timeout_at(next_round, bell.notified()).await;
    }
}

async fn recover(core: &Arc<Core>) -> Result<(), StoreError> {
    let store = &*core.tasks.store;
    for row in store.due(true, unix_ms(), &[], BATCH).await? {
        // One of ours may hold a result that it is about to write.
        if lock(&core.tasks.running).ids.contains(&row.id) {
            continue;
        }
        let mut task = Task::decode(row)?;
        let abandon = |task: &mut Task| task.lease_has_lapsed().then(|| task.abandon(&core.limits)).is_some();
        if task.update(store, abandon).await? {
            let outcome = if task.is_finished() { "it has failed" } else { "it will be run again" };
            report!(
                WARN,
                "task.abandoned",
                format!("a task's worker is gone; {outcome}"),
                task = core.sealer.digest(task.id())
            );
            core.hub.publish(Topic::Task(task.id().into()), None);
        }
    }
    Ok(())
}

async fn start_waiting(core: &Arc<Core>) -> Result<(), StoreError> {
    let (tasks, store) = (&core.tasks, &*core.tasks.store);
    loop {
        let (full, free) = tasks.capacity(&core.limits);
        if free == 0 || !core.catalog.runs_tasks.get() {
            return Ok(());
        }
        // No time is passed, so that a replica whose clock is ahead does not delay its tasks.
        let rows = store.due(false, i64::MAX - 1, &full, free.min(BATCH)).await?;
        if rows.is_empty() {
            lock(&tasks.running).has_queue = !full.is_empty();
            return Ok(());
        }
        let mut started_any = false;
        for row in rows {
            let Some(slot) = Slot::take(core, &row.id, &row.owner) else { continue };
            let (job, mut task) = (store.job(&row.id).await?, Task::decode(row)?);
            let job = job.and_then(|job| serde_json::from_str(&job).ok());
            let leased_at = Instant::now();
            started_any = true;
            if task.update(store, |task| task.claim(&core.limits)).await?
                && let Some(job) = job
            {
                tokio::spawn(worker::work(slot, task, job, leased_at));
            }
        }
        if !started_any {
            return Ok(());
        }
    }
}

fn start_relay(core: &Arc<Core>, runtime: &Handle) {
    let (hub, replica) = (Arc::downgrade(&core.hub), random_id());
    let ours = replica.clone();
    let incoming =
        move |message: Option<&str>| match (hub.upgrade(), message.map(serde_json::from_str::<(String, Change)>)) {
            (Some(hub), Some(Ok((sender, change)))) if sender != ours => hub.deliver(&change),
            (Some(hub), None) => hub.deliver_all(),
            _ => {}
        };
    let (messages, outgoing) = mpsc::channel(RELAY_BACKLOG);
    if let Some(relay) = core.tasks.store.relay(outgoing, Box::new(incoming)) {
        runtime.spawn(relay);
        // Notices are advisory, and the queue is only full while the database is away.
        let send = move |change: &Change| {
            drop(serde_json::to_string(&(&replica, change)).map(|message| messages.try_send(message)))
        };
        let _started_once = core.hub.to_replicas.set(Box::new(send));
    }
}
