//! Many outboxes on one stream: which of them have something to write, and when.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::request::{Frame, Outbox, Pulled};

/// About how much one pull takes. The rest stays where it can still be coalesced or cancelled.
const PULL_BYTES: usize = 256 << 10;

pub(crate) struct Multiplexer {
    state: Mutex<State>,
    /// How many `Cork`s are held.
    corks: AtomicUsize,
    /// How many have been released for the first time, which shows whether reading is getting on.
    released_corks: AtomicUsize,
    on_ready: OnReady,
}

type OnReady = Box<dyn Fn(&Multiplexer, Cue) + Send + Sync>;

/// Why a writer is called on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cue {
    /// There is something to pull.
    Output,
    /// A [`Cork`] was released, so a request has said all that it has to say for now.
    Uncorked,
}

#[derive(Default)]
struct State {
    /// Answers that needed no handler. They go first.
    immediate: VecDeque<Frame>,
    immediate_bytes: usize,
    ready: VecDeque<Arc<Member>>,
    timers: BTreeMap<(Instant, usize), Weak<Member>>,
    is_closed: bool,
}

/// One outbox. Waking it puts it in the queue of those that are ready.
struct Member {
    outbox: Arc<Outbox>,
    multiplexer: Arc<Multiplexer>,
}

impl Wake for Member {
    fn wake(self: Arc<Self>) {
        self.multiplexer.add(|state| state.ready.push_back(self.clone()));
    }
}

impl Multiplexer {
    /// `on_ready` is called, from any thread and under no lock, when there is something to pull.
    pub fn new(on_ready: impl Fn(&Self, Cue) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            corks: 0.into(),
            released_corks: 0.into(),
            on_ready: Box::new(on_ready),
        })
    }

    /// Carries what a new outbox will say. Its response leaves no sooner than `response_gap` after its last progress.
    #[inline(always)]
    pub(super) fn carry(self: &Arc<Self>, outbox: &Arc<Outbox>, response_gap: Option<Duration>) {
        let member = Arc::new(Member { outbox: outbox.clone(), multiplexer: self.clone() });
        outbox.attach(member.into(), response_gap);
    }

    /// Queues an answer that needed no handler.
    pub fn send(&self, frame: Frame) {
        self.add(|state| {
            state.immediate_bytes += frame.bytes.len();
            state.immediate.push_back(frame);
        });
    }

    fn add(&self, add: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if !state.is_closed {
            add(&mut state);
            drop(state);
            (self.on_ready)(self, Cue::Output);
        }
    }

    /// Moves what is ready to `out`, and says when something else will be due.
    pub fn pull(&self, out: &mut Vec<Frame>) -> Option<Instant> {
        let mut state = self.state.lock();
        while let Some(frame) = state.immediate.pop_front() {
            out.push(frame);
        }
        let mut bytes = std::mem::take(&mut state.immediate_bytes);
        while let Some(timer) = state.timers.first_entry().filter(|timer| timer.key().0 <= Instant::now()) {
            let member = timer.remove().upgrade();
            state.ready.extend(member);
        }
        while let Some(member) = state.ready.pop_front() {
            drop(state);
            let first = out.len();
            let timer = match member.outbox.pull(&Waker::from(member.clone()), out) {
                Pulled::Wait(Some(due)) => Some(((due, Arc::as_ptr(&member).addr()), Arc::downgrade(&member))),
                Pulled::Wait(None) | Pulled::Ended => None,
            };
            drop(member);
            bytes += out[first..].iter().map(|frame| frame.bytes.len()).sum::<usize>();
            state = self.state.lock();
            state.timers.extend(timer);
            if bytes >= PULL_BYTES {
                break;
            }
        }
        state.timers.keys().next().map(|(due, _)| *due)
    }

    /// How many outboxes and immediate answers wait to be pulled.
    pub fn backlog(&self) -> usize {
        let state = self.state.lock();
        state.ready.len() + state.immediate.len()
    }

    /// Whether nothing waits to be pulled, now or when a timer is due.
    pub fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.ready.is_empty()
            && state.immediate.is_empty()
            && state.timers.values().all(|member| member.strong_count() == 0)
    }

    pub fn immediate_bytes(&self) -> usize {
        self.state.lock().immediate_bytes
    }

    /// Says that more output is about to follow, so that a writer can hold what it has and make one write of it all.
    pub fn cork(self: &Arc<Self>) -> Cork {
        let mut cork = Cork { multiplexer: Some(self.clone()), is_held: false, was_released: false };
        cork.hold();
        cork
    }

    pub fn corks(&self) -> usize {
        self.corks.load(Ordering::SeqCst)
    }

    pub fn released_corks(&self) -> usize {
        self.released_corks.load(Ordering::Relaxed)
    }

    pub fn close(&self) {
        let rest = std::mem::replace(&mut *self.state.lock(), State { is_closed: true, ..State::default() });
        drop(rest);
    }
}

/// The reader holds one while it admits what it has read, and each request does until its handler has had a first turn.
/// A request that had to wait holds its own again for a moment at its end.
#[derive(Default)]
pub(crate) struct Cork {
    multiplexer: Option<Arc<Multiplexer>>,
    is_held: bool,
    was_released: bool,
}

impl Cork {
    /// Holds output back once more. It says whether it does so now and did not before.
    pub fn hold(&mut self) -> bool {
        let Some(multiplexer) = self.multiplexer.as_ref().filter(|_| !self.is_held) else { return false };
        multiplexer.corks.fetch_add(1, Ordering::SeqCst);
        self.is_held = true;
        true
    }

    /// Lets go, and runs `last_output` before what was held back is written. A second call only runs `last_output`.
    pub fn release(&mut self, last_output: impl FnOnce()) {
        let Some(multiplexer) = self.multiplexer.as_ref().filter(|_| self.is_held) else { return last_output() };
        self.is_held = false;
        if !std::mem::replace(&mut self.was_released, true) {
            multiplexer.released_corks.fetch_add(1, Ordering::Relaxed);
        }
        multiplexer.corks.fetch_sub(1, Ordering::SeqCst);
        last_output();
        (multiplexer.on_ready)(multiplexer, Cue::Uncorked);
    }
}

impl Drop for Cork {
    fn drop(&mut self) {
        self.release(|| ());
    }
}

/// The cork of a request that has ended, if its answer may wait for others. Dropping it lets the answer go.
pub(crate) struct HeldAnswer(pub(super) Option<Cork>);

impl HeldAnswer {
    /// Gives other requests that are ready to end their turn first, so that their answers share a write with this one.
    pub async fn send_with_others(self) {
        if self.0.is_some() {
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cork_that_is_held_again_holds_output_back_but_is_no_sign_of_headway() {
        let multiplexer = Multiplexer::new(|_, _| ());
        let counts = || (multiplexer.corks(), multiplexer.released_corks());
        let mut cork = multiplexer.cork();
        assert!(!cork.hold());
        cork.release(|| ());
        assert_eq!(counts(), (0, 1));

        assert!(cork.hold());
        assert_eq!(counts(), (1, 1));
        drop(cork);
        assert_eq!(counts(), (0, 1));
    }
}
