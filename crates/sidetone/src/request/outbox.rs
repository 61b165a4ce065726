//! What a request or a session has to say, from whoever writes it to the transport that pulls it.
//!
//! Writing, finishing and cancelling all take the one lock. That is what puts every notification before the response,
//! and nothing after a response or a cancellation.

use std::any::Any;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::time::Instant;

use super::budget::Account;
use super::frame::{Frame, FrameKind};
use super::queue::Queue;
use super::registration::Registration;
use crate::support::time::after;
use crate::telemetry::Details;

/// What a utility holds back under the outbox's lock, such as a coalesced update or a count of dropped logs.
pub(crate) trait PendingOutput: Any + Send {
    /// Queues what is due by `now`, and says when more will be.
    fn release(&mut self, _queue: &mut Queue, _now: Instant) -> Option<Instant> {
        None
    }

    /// Queues what must leave before the response.
    fn flush(&mut self, queue: &mut Queue);

    /// Adds its figures to the request's record.
    fn report(&self, details: &mut Details<'_>);
}

pub(crate) struct Outbox(Mutex<State>);

struct State {
    is_open: bool,
    /// Nobody will pull, so frames are dropped as they come.
    is_muted: bool,
    queue: Queue,
    pending: SmallVec<[Box<dyn PendingOutput>; 2]>,
    /// The response leaves no sooner than this after the last progress.
    response_gap: Option<Duration>,
    last_progress: Option<Instant>,
    puller: Option<Waker>,
    awaits_drain: Option<Waker>,
    /// Dropped once nothing is left to cancel.
    registration: Option<Registration>,
}

/// What a transport should do after a pull.
pub(crate) enum Pulled {
    /// Wait to be woken, or until this time.
    Wait(Option<Instant>),
    /// Nothing more will come.
    Ended,
}

impl Outbox {
    pub fn new(account: Arc<Account>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            is_open: true,
            is_muted: false,
            queue: Queue::new(account),
            pending: SmallVec::new(),
            response_gap: None,
            last_progress: None,
            puller: None,
            awaits_drain: None,
            registration: None,
        })))
    }

    /// Names who is woken by the first output. Later ones are named by `pull`.
    pub fn attach(&self, puller: Waker, response_gap: Option<Duration>) {
        let mut state = self.0.lock();
        state.puller = Some(puller);
        state.response_gap = response_gap;
    }

    /// Keeps `registration` until the response has been pulled or the outbox is cancelled.
    #[inline]
    pub fn hold_until_spent(&self, registration: Registration) {
        self.change(|state| state.registration = Some(registration));
    }

    /// Runs `write` unless the outbox has ended.
    pub fn write<T>(&self, write: impl FnOnce(&mut Queue) -> T) -> Option<T> {
        self.change(|state| state.is_open.then(|| write(&mut state.queue)))
    }

    /// Queues a notification that is never dropped, unless the outbox has ended.
    pub fn send_notification(&self, bytes: Vec<u8>) {
        self.write(|queue| queue.push(Frame { bytes, kind: FrameKind::Control }));
    }

    /// As `write`, with a utility's pending output, which `make` gives the first time.
    pub fn write_with<P: PendingOutput, T>(
        &self,
        make: impl FnOnce() -> P,
        write: impl FnOnce(&mut P, &mut Queue) -> T,
    ) -> Option<T> {
        self.change(|state| {
            if !state.is_open {
                return None;
            }
            let known = state.pending.iter().position(|pending| (&**pending as &dyn Any).is::<P>());
            let at = known.unwrap_or_else(|| {
                state.pending.push(Box::new(make()));
                state.pending.len() - 1
            });
            let pending = (&mut *state.pending[at] as &mut dyn Any).downcast_mut()?;
            Some(write(pending, &mut state.queue))
        })
    }

    /// Closes the outbox with a response. `if_open` runs under the lock if this is what ends it.
    pub fn finish(&self, response: Frame, if_open: impl FnOnce()) {
        self.change(|state| {
            if std::mem::replace(&mut state.is_open, false) {
                if_open();
                for pending in &mut state.pending {
                    pending.flush(&mut state.queue);
                }
                state.queue.close_questions();
                state.queue.push_response(response);
            }
        });
    }

    /// Closes the outbox, and drops what has not left it, even a response. `if_open` runs if this is what ends it.
    pub fn cancel(&self, if_open: impl FnOnce()) {
        let registration = self.change(|state| {
            let was_open = std::mem::replace(&mut state.is_open, false);
            // What is left after the end as a control frame is the cancellation of a question.
            state.queue.discard(|kind| was_open || *kind != FrameKind::Control);
            state.queue.close_questions();
            state.queue.announce();
            if was_open {
                if_open();
            }
            state.registration.take()
        });
        drop(registration);
    }

    /// Drops all output from now on, and lets the work go on.
    pub fn mute(&self) {
        self.change(|state| state.is_muted = true);
    }

    /// Moves the ready frames to `out`. `puller` is woken when there is more.
    pub fn pull(&self, puller: &Waker, out: &mut Vec<Frame>) -> Pulled {
        let mut guard = self.0.lock();
        let state = &mut *guard;
        let release_due = state.release_pending();
        let response_due = state.move_frames(out);
        state.queue.take_news();
        let is_spent = state.is_spent();
        let stale_puller = std::mem::replace(&mut state.puller, (!is_spent).then(|| puller.clone()));
        let registration = state.registration.take_if(|_| is_spent);
        let awaits_drain = state.awaits_drain.take();
        drop(guard);

        drop((stale_puller, registration));
        if let Some(waiter) = awaits_drain {
            waiter.wake();
        }
        if is_spent { Pulled::Ended } else { Pulled::Wait(response_due.or(release_due)) }
    }

    /// Waits until the transport has taken everything. Only one task may wait for this.
    pub async fn drained(&self) {
        std::future::poll_fn(|cx| {
            let mut state = self.0.lock();
            if state.queue.len() == 0 {
                return Poll::Ready(());
            }
            state.awaits_drain = Some(cx.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// How many frames wait.
    pub fn backlog(&self) -> usize {
        self.0.lock().queue.len()
    }

    /// Adds the utilities' figures to the request's record.
    pub fn report(&self, details: &mut Details<'_>) {
        for pending in &self.0.lock().pending {
            pending.report(details);
        }
    }

    #[inline]
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock();
        let outcome = change(&mut state);
        if state.is_muted {
            state.queue.discard(|_| true);
        }
        let registration = if state.is_spent() { state.registration.take() } else { None };
        let puller = if state.queue.take_news() { state.puller.take() } else { None };
        // The transport may pull from inside its waker.
        drop(state);
        drop(registration);
        if let Some(puller) = puller {
            puller.wake();
        }
        outcome
    }
}

impl State {
    fn is_spent(&self) -> bool {
        !self.is_open && self.queue.len() == 0
    }

    fn release_pending(&mut self) -> Option<Instant> {
        if !self.is_open || self.pending.is_empty() {
            return None;
        }
        let now = Instant::now();
        self.pending.iter_mut().filter_map(|pending| pending.release(&mut self.queue, now)).min()
    }

    /// Gives the time at which the response may leave, if it has to wait.
    fn move_frames(&mut self, out: &mut Vec<Frame>) -> Option<Instant> {
        while let Some(kind) = self.queue.first() {
            if let Some(gap) = self.response_gap {
                let now = Instant::now();
                let due = self.last_progress.map(|sent| after(sent, gap)).filter(|due| *due > now);
                if kind.is_response() && due.is_some() {
                    return due;
                }
                if *kind == FrameKind::Progress {
                    self.last_progress = Some(now);
                }
            }
            out.extend(self.queue.pop());
        }
        None
    }
}
