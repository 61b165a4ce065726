//! Polling a handler for the request that is attached to it, until that request has something to be told.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use super::state::InputState;
use crate::protocol::error::Result;
use crate::request::{Response, Run, RunningHandler};

/// How far a handler has come.
pub(crate) enum Step {
    Returned(Result<Response>),
    /// It waits for answers that a modern client can bring only in another request.
    Asked(RunningHandler),
    /// It waits to go on as a task.
    WantsTask(RunningHandler),
}

enum Pause {
    Asked,
    WantsTask,
}

/// Polls the handler until it returns, asks a modern client a question, or wants a task.
pub(crate) async fn attend(mut handler: RunningHandler) -> Step {
    // Most handlers return in their first poll, so this is made only for one that does not.
    let mut paused = None;
    let reached = poll_fn(|cx| {
        if let Poll::Ready(outcome) = Pin::new(&mut handler).poll(cx) {
            return Poll::Ready(Ok(outcome));
        }
        paused.get_or_insert_with(|| Box::pin(until_paused(handler.run.clone()))).as_mut().poll(cx).map(Err)
    });
    match reached.await {
        Ok(outcome) => Step::Returned(outcome),
        Err(Pause::Asked) => Step::Asked(handler),
        Err(Pause::WantsTask) => Step::WantsTask(handler),
    }
}

/// Has the next round wait for more questions, where they come from outside the handler and so not in the same turn.
#[cfg(feature = "proxy")]
pub(crate) fn hold_round_open(run: &Run, patience: std::time::Duration) {
    InputState::of(run).lock().round_closes_at = Some(tokio::time::Instant::now() + patience);
}

/// Returns once the handler has open questions or wants a task, and says which.
async fn until_paused(run: Arc<Run>) -> Pause {
    let input = InputState::of(&run);
    let is_paused = || {
        let questions = input.lock();
        questions.wants_task || !questions.open.is_empty()
    };
    // A task shows its own questions.
    if input.lock().attempt > 0 {
        return std::future::pending().await;
    }
    loop {
        if !is_paused() {
            input.asked.notified().await;
            continue;
        }
        // Questions that are asked together get one more turn to join the round.
        tokio::task::yield_now().await;
        let closes_at = input.lock().round_closes_at.take();
        if let Some(closes_at) = closes_at {
            tokio::time::sleep_until(closes_at).await;
        }
        if is_paused() {
            return if input.lock().wants_task { Pause::WantsTask } else { Pause::Asked };
        }
    }
}
