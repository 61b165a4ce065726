//! Whether a call becomes a task, and a handler's way to ask for that.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::protocol::error::{Error, Result};
use crate::protocol::jsonrpc::meta;
use crate::protocol::model::{ErrorCode, Object, RpcError, TASKS_EXTENSION};
use crate::protocol::revision::TaskForm;
use crate::request::{Body, Context, Origin, RequestHead, RequestState, Response, Run};
use crate::utilities::input::InputState;

/// How a tool runs as a task.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TaskPolicy {
    pub required: bool,
    pub rerunnable: bool,
    pub deferred: bool,
    /// How long a call from a client without tasks waits for its task.
    pub poll_after: Option<Duration>,
}

/// Whether a client has declared the tasks extension, so that any of its calls may become a task.
pub(crate) fn has_task_extension(head: &RequestHead) -> bool {
    head.revision.has().tasks == TaskForm::Extension && head.client_has_extension(TASKS_EXTENSION)
}

/// Whether a client of 2025-11-25 has asked for this call to be a task.
pub(crate) fn is_requested(sent: &RequestHead) -> bool {
    sent.origin == Origin::Request && sent.revision.has().tasks == TaskForm::Requested && sent.params.task().is_some()
}

/// In the slots of a request whose wish for a task has been accepted. It is `true` until the task is being made.
struct OwedTask(AtomicBool);

/// Whether a request for a task has come to this outcome without one. It then gets a task that has ended already.
///
/// A refusal that came before the request was accepted stays an error.
pub(crate) fn owes_task(request: &RequestState, outcome: &Result<Response>) -> bool {
    match outcome {
        Ok(response) => matches!(response.0, Body::Tool(_) | Body::Json(_) | Body::Text(_)),
        Err(_) => request.slots.get::<OwedTask>().is_some_and(|owed| owed.0.load(Ordering::Relaxed)),
    }
}

/// Notes that the task is being made, so that a failure to store it is not stored in its turn.
pub(super) fn settle_owed_task(request: &RequestState) {
    if let Some(owed) = request.slots.get::<OwedTask>() {
        owed.0.store(false, Ordering::Relaxed);
    }
}

/// The tool's policy if this call is to become a task, and `None` if it is an ordinary one or a task's own run.
/// It keeps its `poll_after` only if the client cannot take a task.
///
/// It looks at the request as the client sent it, since the client decides what kind of answer it can take.
#[inline]
pub(crate) fn negotiate(
    request: &RequestState,
    policy: Option<TaskPolicy>,
    server_has_tasks: bool,
) -> Result<Option<TaskPolicy>> {
    let sent = &request.head;
    let refuse = |cause: &str| Err(Error::rpc(RpcError::new(ErrorCode::METHOD_NOT_FOUND, cause)));
    let is_extension = sent.revision.has().tasks == TaskForm::Extension;
    let extension = ["extensions", TASKS_EXTENSION];
    match policy {
        None if server_has_tasks && is_requested(sent) => refuse("This tool cannot run as a task"),
        None => Ok(None),
        Some(_) if sent.origin == Origin::Task => Ok(None),
        Some(policy) if is_requested(sent) => {
            request.slots.insert(OwedTask(true.into()));
            Ok(Some(TaskPolicy { poll_after: None, ..policy }))
        }
        Some(policy) if has_task_extension(sent) => Ok(Some(TaskPolicy { poll_after: None, ..policy })),
        Some(TaskPolicy { poll_after: Some(_), .. }) => Ok(policy),
        Some(TaskPolicy { required: false, .. }) => Ok(None),
        Some(_) if is_extension => Err(Error::rpc(RpcError::missing_capability(&extension))),
        Some(_) => refuse("This tool runs only as a task"),
    }
}

/// In the slots of a run that may call `become_task`.
struct MayBecomeTask;

pub(crate) fn allow_becoming_task(run: &Run) {
    run.slots.insert(MayBecomeTask);
}

/// Tasks.
impl<S> Context<S> {
    /// Turns the running call into a [task](crate#terms), in a tool that is marked
    /// [`task_deferred`](crate::Tool::task_deferred).
    ///
    /// The client gets the task's id, and the handler carries on from here in the background. This does nothing if the
    /// call is a task already, or if the tool is not so marked. It also does nothing for a client without tasks, unless
    /// the tool has [`poll_after`](crate::Tool::poll_after).
    pub async fn become_task(&self) -> Result<()> {
        if self.run.slots.get::<MayBecomeTask>().is_none() {
            return Ok(());
        }
        let input = InputState::of(&self.run);
        loop {
            let adopted = input.answered.notified();
            if input.lock().attempt > 0 {
                return Ok(());
            }
            input.lock().wants_task = true;
            input.asked.notify_one();
            tokio::select! {
                () = adopted => {}
                () = self.run.stop.raised() => return Err(Error::cancelled()),
            }
        }
    }
}

/// Marks a message of 2025-11-25 as belonging to a task.
pub(super) fn related_to(task_id: &str, mut fields: Object) -> Object {
    if let Value::Object(meta) = fields.entry("_meta").or_insert(json!({})) {
        meta.extend(related_task_meta(task_id));
    }
    fields
}

pub(super) fn related_task_meta(task_id: &str) -> Object {
    Object::from_iter([(meta::RELATED_TASK.into(), json!({ "taskId": task_id }))])
}
