//! A call's wait for a task, during which the task's progress and questions are the call's own.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::shared::Tasks;
use super::task::Task;
use crate::protocol::error::{Error, Result};
use crate::protocol::spelling::Spelled;
use crate::request::Run;
use crate::support::time::after;
use crate::utilities::input::{Question, pass_on_question};
use crate::utilities::progress::pass_on_progress;
use crate::utilities::subscriptions::{Subscription, Topic};

/// How long a legacy client's call still waits once its user has answered, since the result often follows at once.
const AFTER_LATE_ANSWER: Duration = Duration::from_secs(1);

pub(super) struct Wait {
    pub ends_at: Instant,
    /// How long a modern client's retry waits, since that is a new request with a new timeout.
    pub limit: Duration,
    /// Whether the call is the one that made the task, whose id is not out yet.
    pub is_first_call: bool,
}

impl Wait {
    /// Gives the task once it has finished, or as it is when the time is up.
    pub async fn follow(mut self, tasks: &Tasks, run: &Run, task: Task) -> Result<Task> {
        let mut watch = Watch { changes: tasks.hub.subscribe([Topic::Task(task.id().into())]), tasks, run, task };
        tokio::select! {
            biased;
            // A tool's grace is for its own handler.
            () = run.stop.raised() => return Err(Error::cancelled()),
            followed = self.until_end(&mut watch) => followed?,
        }
        Ok(watch.task)
    }

    async fn until_end(&mut self, watch: &mut Watch<'_>) -> Result<()> {
        let Watch { tasks, run, .. } = *watch;
        let mut passed_on = None;
        watch.reload().await?;
        while !watch.task.is_finished() {
            // A worker in this process gives the first call each update, and the store has only some of them.
            let is_told_by_worker = self.is_first_call && tasks.capacity.is_running(watch.task.id());
            let progress = &watch.task.state.progress;
            if let Some(update) = progress.as_ref().filter(|_| !is_told_by_worker && *progress != passed_on) {
                pass_on_progress(run, update);
                passed_on.clone_from(progress);
            }
            if watch.task.state.questions.is_empty() {
                watch.next(self.ends_at).await?;
            } else {
                self.ask(watch).await?;
            }
            if Instant::now() >= self.ends_at {
                // After the end of a stream's input no poll can follow, so a notice would lose the work.
                let has_input_ended = run.head.caller().is_local() && run.head.serving.activity.closing.is_raised();
                if !(self.is_first_call && has_input_ended) {
                    break;
                }
                self.ends_at = after(Instant::now(), Duration::MAX);
            }
        }
        Ok(())
    }

    /// Puts the open questions to the client, and stores the answers.
    async fn ask(&mut self, watch: &mut Watch<'_>) -> Result<()> {
        let Watch { tasks, run, .. } = *watch;
        let questions = watch.task.state.questions.clone();
        let asked = try_join_all(questions.iter().map(|(key, question)| answer_to(run, key, question)));
        let withdrawn = async {
            while questions.keys().all(|key| watch.task.state.questions.contains_key(key)) {
                watch.next(after(Instant::now(), Duration::MAX)).await?;
            }
            Ok(())
        };
        // A legacy host's timeout runs on while its user thinks. If that ended the first call it would cancel the
        // work, so the id goes out in time, and the next poll asks again.
        let is_legacy = run.head.session.is_some();
        let answers = tokio::select! {
            answers = asked => answers?,
            withdrawn = withdrawn => return withdrawn,
            () = sleep_until(self.ends_at), if self.is_first_call && is_legacy => return Ok(()),
        };
        let more = if is_legacy { self.limit.min(AFTER_LATE_ANSWER) } else { self.limit };
        self.ends_at = self.ends_at.max(after(Instant::now(), more));
        tasks.answer(&mut watch.task, answers.into_iter().collect()).await
    }
}

pub(super) fn unknown_task() -> Error {
    Error::tool("Unknown task: there is none with this id, or it has expired")
}

async fn answer_to(run: &Run, key: &str, question: &Question) -> Result<(String, Spelled)> {
    Ok((key.into(), pass_on_question(run, key, question.clone()).await?))
}

/// A task, kept up to date.
struct Watch<'a> {
    tasks: &'a Tasks,
    run: &'a Run,
    changes: Subscription,
    task: Task,
}

impl Watch<'_> {
    /// Waits for a change. A notice from a replica can be lost, and SQLite has none, so the store is also polled.
    async fn next(&mut self, ends_at: Instant) -> Result<()> {
        let next_poll = after(Instant::now(), self.run.head.limits().task_poll_interval);
        timeout_at(next_poll.min(ends_at), self.changes.next()).await.ok();
        self.reload().await
    }

    async fn reload(&mut self) -> Result<()> {
        // The work goes on while the store is away, so the wait does too. The scheduler tells the operator.
        if let Ok(newest) = Task::load(&*self.tasks.store, self.task.id()).await {
            self.task = newest.ok_or_else(unknown_task)?;
        }
        Ok(())
    }
}
