//! The handlers that wait for a modern client's retry.
//!
//! Each keeps the charge of the request that started it, which is what bounds this table.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::oneshot;

use super::question::{Reply, input_requests, input_requests_spelling};
use super::retry::{CallIdentity, RetryState, WaitingPlace, input_responses};
use super::state::InputState;
use crate::protocol::error::{Error, Result};
use crate::protocol::model::{RpcError, to_object};
use crate::protocol::spelling::{SpelledMembers, Spelling};
use crate::request::{Body, Received, RequestHead, Response, Run, RunningHandler, Work};
use crate::support::random::random_id;
use crate::utilities::cancellation::until_stopped;

/// The digest of a call, and the serial number of its round.
type Key = ([u8; 32], u64);

pub(crate) struct WaitingRuns {
    /// Names this server among its replicas, and among its own earlier and later processes.
    pub replica: String,
    table: Arc<Mutex<BTreeMap<Key, Waiting>>>,
    next_serial: AtomicU64,
}

struct Waiting {
    /// The keys of the questions that were sent.
    asked: Vec<String>,
    /// The headers and extensions of the request that was last attached to the handler.
    received: Option<Arc<Received>>,
    /// Asks the task that keeps the handler to hand it over.
    claim: oneshot::Sender<oneshot::Sender<RunningHandler>>,
}

/// What a retry found.
pub(crate) enum Resumed {
    /// Its handler, which has the answers and is attached to the retry.
    Handler(RunningHandler),
    /// No handler. The retry's own run has been given the answers, in case it is safe to start again from the top.
    Gone { has_state: bool },
}

impl WaitingRuns {
    pub fn new() -> Self {
        Self { replica: random_id(), table: Arc::default(), next_serial: 0.into() }
    }

    /// Detaches a handler that has open questions, and gives the response that puts them to the client.
    pub fn park(&self, handler: RunningHandler, may_rerun: bool) -> Result<Response> {
        let run = handler.run.clone();
        let request = run.request()?;
        let call = CallIdentity::of(&request.head)?;
        let serial = self.next_serial.fetch_add(1, Ordering::Relaxed);

        let mut questions = InputState::of(&run).lock();
        let asked: Vec<_> = questions.open.keys().cloned().collect();
        let limit = run.head.limits().input_rounds;
        if questions.round >= limit {
            drop(questions);
            let keys = asked.join("`, `");
            let cause = format!("The call is at its limit of {limit} rounds of questions, and `{keys}` is still open");
            return Err(Error::rpc(RpcError::internal(cause)));
        }
        questions.round += 1;
        let state = RetryState::new(WaitingPlace { replica: self.replica.clone(), serial }, &questions, may_rerun);
        let requests = input_requests(&questions.open);
        let spelling = Spelling::of_members([("inputRequests", input_requests_spelling(&questions.open))]);
        drop(questions);
        let state = call.seal_state(&state)?;
        run.keep_spelling(spelling.as_str().into());

        let key = (call.digest(), serial);
        let (claim, claimed) = oneshot::channel();
        self.table.lock().insert(key, Waiting { asked, received: request.head.data.received(), claim });
        let entry = scopeguard::guard(self.table.clone(), move |table| drop(table.lock().remove(&key)));
        run.detach();
        run.head.serving.runtime.spawn(async move {
            let _entry = entry;
            keep(handler, claimed).await;
        });
        let fields = json!({ "resultType": "input_required", "inputRequests": requests, "requestState": state });
        Ok(Response(Body::InputRequired(to_object(fields))))
    }

    /// Headers and extensions never pass through the store, so middleware sees a retry from another replica with those
    /// of the request that was asked.
    pub fn lend_request_data(&self, retry: &RequestHead) {
        let Ok(call) = CallIdentity::of(retry) else { return };
        let Some(place) = call.open_state().ok().flatten().and_then(|state| state.waiting) else { return };
        let table = self.table.lock();
        if let Some(received) = table.get(&(call.digest(), place.serial)).and_then(|waiting| waiting.received.clone()) {
            retry.data.inherit(received);
        }
    }

    /// Takes a retry's answers to the handler that waits for them. `run` and `work` are the retry's own.
    pub async fn resume(&self, run: &Run, work: &Arc<Work>) -> Result<Resumed> {
        let sent = &work.request.head;
        let call = CallIdentity::of(sent)?;
        let state = call.open_state()?;
        // Middleware may change the answers, or build new parameters without them.
        let answers = input_responses(&run.head.params)?.or(input_responses(&sent.params)?).unwrap_or_default();

        let waiting = match &state {
            None => self.take_asker(call.digest(), &answers),
            Some(RetryState { waiting: Some(place), .. }) if place.replica == self.replica => {
                Some(self.table.lock().remove(&(call.digest(), place.serial)).ok_or_else(already_used)?)
            }
            Some(_) => None,
        };
        let Some(waiting) = waiting else {
            let has_state = state.is_some();
            let mut questions = InputState::of(run).lock();
            match state {
                Some(state) => state.restore(answers, &mut questions),
                None => {
                    questions.replies = answers.into_iter().map(|(key, value)| (key, Reply::new(None, value))).collect()
                }
            }
            return Ok(Resumed::Gone { has_state });
        };

        let (hand_over, handed_over) = oneshot::channel();
        waiting.claim.send(hand_over).map_err(|_| already_used())?;
        let handler = handed_over.await.map_err(|_| already_used())?;
        handler.run.attach(work.clone());
        let input = InputState::of(&handler.run);
        let mut questions = input.lock();
        questions.take_answers(answers);
        questions.charges.push(work.take_bytes());
        drop(questions);
        input.answered.notify_waiters();
        Ok(Resumed::Handler(handler))
    }

    /// For a client that sends answers without the state: the handler of the same call that asked for one.
    ///
    /// If there are several, none is chosen, since anonymous clients make the same call as one and the same caller.
    fn take_asker(&self, call: [u8; 32], answers: &SpelledMembers) -> Option<Waiting> {
        let mut table = self.table.lock();
        let same_call = table.range((call, 0)..=(call, u64::MAX));
        let mut askers = same_call.filter(|(_, waiting)| waiting.asked.iter().any(|key| answers.contains_key(key)));
        let (Some((&key, _)), None) = (askers.next(), askers.next()) else { return None };
        table.remove(&key)
    }
}

/// The refusal of a retry that comes a second time.
pub(crate) fn already_used() -> Error {
    Error::invalid_params("This requestState has been used already, or its call has ended; nothing was done again")
}

/// The refusal of a retry whose handler is gone, for a tool that is not known to be safe to run again.
///
/// An earlier copy of the retry may have been acted on, so it does not say that the answers went unused.
pub(crate) fn handler_is_gone(has_state: bool) -> Error {
    let cause = match has_state {
        true => "The server process that asked has stopped, or shares no task store with this one",
        false => "These answers came without their requestState, and no call, or more than one, is waiting for them",
    };
    Error::tool(format!(
        "{cause}. This request did nothing: the tool was not run again, since it is not marked read-only, idempotent \
         or rerunnable. Whatever the call had done already stands, so check that before calling it again"
    ))
}

/// Polls a detached handler, since it may have other work beside its questions, until a retry claims it.
async fn keep(mut handler: RunningHandler, mut claimed: oneshot::Receiver<oneshot::Sender<RunningHandler>>) {
    let run = handler.run.clone();
    let background = run.head.environment().background.activity();
    let mut expired = pin!(tokio::time::sleep(run.head.limits().input_timeout));
    let mut has_returned = false;
    let hand_over = loop {
        tokio::select! {
            biased;
            () = run.stop.raised() => break None,
            hand_over = &mut claimed => break hand_over.ok(),
            () = &mut expired => break None,
            () = background.closing.raised() => break None,
            outcome = &mut handler, if !has_returned => {
                handler.keep_outcome(outcome);
                has_returned = true;
            }
        }
    };
    drop(claimed);
    match hand_over {
        // If the retry has been cancelled meanwhile, this drops the handler, which stops it.
        Some(hand_over) => drop(hand_over.send(handler)),
        None => {
            run.stop.raise();
            until_stopped(&run.stop, &run.slots, pin!(handler)).await;
        }
    }
}
