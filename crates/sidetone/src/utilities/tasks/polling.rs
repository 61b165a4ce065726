//! Long calls for clients without tasks: the call that waits for its task, and the tools `task_result` and `task_cancel`.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::create::NewTask;
use super::handle::{TaskHandle, result_of};
use super::shared::Tasks;
use super::task::Task;
use super::wait::Wait;
use crate::protocol::error::Result;
use crate::protocol::model::{Content, ToolResult, to_object};
use crate::request::{Body, Context, RequestState, Response, Run, RunningHandler};
use crate::support::time::{after, millis};
use crate::telemetry::Disposition;

pub(crate) const TASK_RESULT: &str = "task_result";
pub(crate) const TASK_CANCEL: &str = "task_cancel";
const TASK_ID_KEY: &str = "sidetone/taskId";

/// How long `task_result` waits for a task whose tool has no `poll_after`.
const DEFAULT_WAIT: Duration = Duration::from_secs(45);
/// How long a result is kept if its task's id never went out. Only the call that waits for it can fetch it.
const UNANNOUNCED_LIFETIME: Duration = Duration::from_secs(60);

/// How long a call waits for its task, counted from when the call began.
#[derive(Clone, Copy)]
pub(crate) struct PollAfter {
    limit: Duration,
    ends_at: Instant,
}

impl PollAfter {
    pub fn starting_now(limit: Duration) -> Self {
        Self { limit, ends_at: after(Instant::now(), limit) }
    }
}

/// In the slots of a run that is no tool's handler, but a call's wait for its task.
struct WaitsForTask;

pub(crate) fn waits_for_task(run: &Run) -> bool {
    run.slots.get::<WaitsForTask>().is_some()
}

impl Tasks {
    /// Makes a task of a call, and gives the handler that waits for it in the tool's place.
    pub async fn create_polled(
        self: &Arc<Self>,
        new: NewTask<'_>,
        poll: PollAfter,
        run: &Arc<Run>,
    ) -> Result<RunningHandler> {
        let work = new.work;
        // A handler that is running already takes its run with it.
        let run = if new.started.is_some() { Run::new(new.head.clone(), work) } else { run.clone() };
        run.slots.insert(WaitsForTask);
        let mut prepared = self.prepare(new)?;
        prepared.task.state.poll_after_ms = Some(millis(poll.limit));
        prepared.task.keep_for(UNANNOUNCED_LIFETIME);
        prepared.job.waiting_run = Some(Arc::downgrade(&run));

        // The guard is made where the task is stored, so that it also covers a call that is cancelled meanwhile.
        let handle = TaskHandle::new(run.clone(), prepared.task.id().into())?;
        let tasks = self.clone();
        let stored = run.head.serving.runtime.spawn(async move {
            tasks.store_and_start(prepared).await.map(|task| (task, CancelOnDrop(Some(handle.clone())), handle))
        });
        let (task, guard, handle) = stored.await??;
        let wait = Wait { ends_at: poll.ends_at, limit: poll.limit, is_first_call: true };
        Ok(RunningHandler::new(run, work.clone(), first_call(handle, task, wait, guard)))
    }
}

async fn first_call(handle: TaskHandle, task: Task, wait: Wait, mut guard: CancelOnDrop) -> Result<Response> {
    let mut task = wait.follow(&handle.tasks, &handle.run, task).await?;
    let lifetime = handle.run.head.limits().task_lifetime;
    handle.tasks.change(&mut task, |task| task.keep_for(lifetime)).await?;
    if task.is_finished() {
        guard.disarm();
    } else {
        handle.run.head.serving.runtime.spawn(guard.until_answered(handle.run.request()?));
    }
    Ok(Response(Body::Stored(Box::new(result_or_notice(&task, &handle.run)?))))
}

/// Cancels a task whose id nobody has.
struct CancelOnDrop(Option<TaskHandle>);

impl CancelOnDrop {
    fn disarm(&mut self) {
        self.0 = None;
    }

    /// The id is out only once the response has passed the middleware.
    async fn until_answered(mut self, request: Arc<RequestState>) {
        request.ended.raised().await;
        if matches!(request.disposition(), Some(Disposition::Answered(_))) {
            self.disarm();
        }
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some(handle) = self.0.take() else { return };
        let head = handle.run.head.clone();
        // A store that fails has told the operator, and nobody else is left to hear of it.
        let cancel = async move { handle.cancel().await.ok() };
        head.environment().background.activity().work.spawn_on(cancel, &head.serving.runtime);
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct TaskId {
    /// The id that the unfinished call gave.
    task_id: String,
}

pub(crate) async fn task_result(cx: Context, args: TaskId) -> Result<ToolResult> {
    let handle = cx.task(&args.task_id).await?;
    let poll_after_ms = handle.load().await?.state.poll_after_ms;
    match handle.wait(poll_after_ms.map_or(DEFAULT_WAIT, |ms| Duration::from_millis(ms.unsigned_abs()))).await? {
        Some(result) => Ok(result),
        None => result_or_notice(&handle.load().await?, &handle.run),
    }
}

pub(crate) async fn task_cancel(cx: Context, args: TaskId) -> Result<&'static str> {
    Ok(match cx.task(&args.task_id).await?.cancel().await? {
        true => "The task was cancelled. What it had done so far is not undone.",
        false => "The task had already ended. `task_result` gives its outcome.",
    })
}

fn result_or_notice(task: &Task, run: &Run) -> Result<ToolResult> {
    Ok(result_of(task, run)?.unwrap_or_else(|| notice(task)))
}

/// Tells the model what is running, how far it is, and what to do.
fn notice(task: &Task) -> ToolResult {
    let tool = task.state.tool.as_ref().map_or("The tool".into(), |name| format!("`{name}`"));
    let text = format!(
        "{tool} has not finished yet: {}. It goes on in the background, so do not start it again. Call \
         `{TASK_RESULT}` with {} to wait for its result, as often as it takes. `{TASK_CANCEL}` stops it.",
        how_far(task),
        json!({ "task_id": task.id() }),
    );
    ToolResult::new(vec![Content::text(text)]).meta(to_object(json!({ TASK_ID_KEY: task.id() })))
}

fn how_far(task: &Task) -> String {
    if task.is_waiting() {
        return "it is waiting for a worker".into();
    }
    if !task.state.questions.is_empty() {
        return "it is waiting for an answer from the user".into();
    }
    let Some(update) = &task.state.progress else { return "it is running, and has reported no progress".into() };
    let amount = match update.total.zip(update.fraction()) {
        Some((total, fraction)) => {
            format!("it is at {} of {total}, or {}%", update.progress, (fraction * 100.0).floor())
        }
        None => format!("it is at {}", update.progress),
    };
    match &update.message {
        Some(message) => format!("{amount} ({message:.200})"),
        None => amount,
    }
}
