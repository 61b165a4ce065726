//! Reads stdin in a task on the user's runtime, with a thread that stands by.
//!
//! Waking another core costs more than a short call. So the task that has read a request also runs it. If the request has
//! to wait for more than one turn, it keeps that task to its end, and a new task goes on reading. A handler is therefore in
//! one tokio task from start to finish, and shares it with nothing meanwhile.
//!
//! If a handler blocks, the standby thread starts the new task. It also reads by itself while the runtime makes no
//! headway, so that pings and cancellations get through. It never runs a handler.
//!
//! The task usually waits for input through the runtime. During a [`Streak`] it blocks instead.

use std::fs::File;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::unix::AsyncFd;
use tokio::task::{block_in_place, coop, yield_now};

use super::alarm::Alarm;
use super::input::{Input, PAUSE, Step};
use super::placement::Placement;
use super::streak::Streak;
use crate::support::os::descriptors::{read_now, watch_for_input};
use crate::support::os::interruptible::InterruptibleFile;
use crate::support::stall::wake_a_worker;

/// How long the runtime may make no headway before the standby thread steps in.
const STALL: Duration = Duration::from_millis(4);
/// One for its read, and one for its handler's first turn.
const CORKS_OF_A_CALL: usize = 2;

struct Reading {
    input: Arc<Input>,
    /// `None` during a streak, when each line would wake a worker for nothing.
    watched: Mutex<Option<AsyncFd<Arc<File>>>>,
    streak: Streak,
    /// Set while the reading task runs a request. Whoever clears it must see to it that a task goes on reading.
    is_vacant: AtomicBool,
    alarm: Alarm,
}

/// Spawns the reading task, and gives the standby thread's work. It gives `None` if the runtime cannot watch stdin.
pub(super) fn start(input: &Arc<Input>) -> Option<impl FnOnce() + use<>> {
    let _entered = input.connection.serving.runtime.enter();
    let watched = watch_for_input(input.file.clone())?;
    let reading = Arc::new(Reading {
        input: input.clone(),
        watched: Mutex::new(Some(watched)),
        streak: Streak::default(),
        is_vacant: false.into(),
        alarm: Alarm::new()?,
    });
    reading.spawn_task(Placement::default());
    Some(move || reading.stand_by())
}

impl Reading {
    fn spawn_task(self: &Arc<Self>, placement: Placement) {
        self.input.connection.serving.runtime.spawn(self.clone().read_and_run(placement));
    }

    async fn read_and_run(self: Arc<Self>, mut placement: Placement) {
        let mut closed = pin!(self.input.connection.closed.raised());
        let mut step = Step::Empty;
        while step != Step::Ended {
            while let Some(task) = self.input.admit_next() {
                if placement.takes_new_task() || !coop::has_budget_remaining() {
                    task.spawn();
                    placement.note_wait();
                    continue;
                }
                let mut request = pin!(task.run());
                let began = placement.wants_time().then(Instant::now);
                self.is_vacant.store(true, Ordering::SeqCst);
                // What it waits for may be a task that it has just woken, which a worker runs before `yield_now` ends.
                let one_more_turn = async {
                    placement.note_wait();
                    yield_now().await;
                };
                let has_ended = tokio::select! {
                    biased;
                    _answer = &mut request => true,
                    () = one_more_turn => false,
                };
                let is_reader = self.is_vacant.swap(false, Ordering::SeqCst);
                if !has_ended {
                    if is_reader {
                        self.spawn_task(Placement::after_slow_request());
                    }
                    return request.await.send_with_others().await;
                }
                if !is_reader {
                    return;
                }
                placement.note_run(began.map(|began| began.elapsed()));
            }
            let may_block = step == Step::Empty && placement.has_only_quick_requests();
            step = match may_block.then(|| self.streak.ask_to_block()).flatten() {
                Some(stdin) => self.read_blocking(&stdin, &mut placement),
                None => self.read_after(step, closed.as_mut()).await,
            };
            self.alarm.wake();
        }
    }

    /// Waits for as long as the last step calls for, and reads. `closed` is the wait for the connection's end.
    async fn read_after(&self, last: Step, mut closed: Pin<&mut impl Future<Output = ()>>) -> Step {
        match last {
            Step::Paused => tokio::time::sleep(PAUSE).await,
            Step::More => {
                yield_now().await;
                while self.input.is_ahead_of_handlers() {
                    yield_now().await;
                }
            }
            Step::Empty | Step::Ended => {}
        }
        poll_fn(|cx| match self.poll_read(cx) {
            Poll::Ready(step) => Poll::Ready(step),
            Poll::Pending => closed.as_mut().poll(cx).map(|()| Step::Ended),
        })
        .await
    }

    fn poll_read(&self, cx: &mut Context<'_>) -> Poll<Step> {
        let mut watched = self.watched.lock();
        if watched.is_none() {
            *watched = watch_for_input(self.input.file.clone());
        }
        let Some(watched) = &*watched else { return Poll::Ready(Step::Ended) };
        let Ok(mut readiness) = ready!(watched.poll_read_ready(cx)) else { return Poll::Ready(Step::Ended) };
        let step = self.input.read(read_now);
        // More input will raise the readiness again, which saves a read that would find nothing.
        if step == Step::Empty {
            readiness.clear_ready();
        }
        Poll::Ready(step)
    }

    fn read_blocking(&self, stdin: &InterruptibleFile, placement: &mut Placement) -> Step {
        *self.watched.lock() = None;
        self.input.read(|_, buffer| {
            let outcome = block_in_place(|| stdin.read(buffer));
            // The streak is over, or this read cannot block. To try again at once would be to spin.
            if outcome.is_err() {
                placement.note_wait();
            }
            outcome
        })
    }

    fn stand_by(self: Arc<Self>) {
        let input = &self.input;
        let serving = &input.connection.serving;
        // Each read, and each handler's first turn, releases a cork.
        let headway = || input.multiplexer.released_corks();
        // No other thread would end a streak, and the runtime cannot shut down during one.
        scopeguard::defer! {
            self.streak.end();
        }
        loop {
            let before = headway();
            thread::sleep(STALL);
            let after = headway();
            if after.wrapping_sub(before) > CORKS_OF_A_CALL {
                self.streak.review(&input.file, &serving.runtime);
                continue;
            }
            self.streak.end();
            if after != before {
                // Watching on after a lone call that has ended would cost about as much as the call.
                let is_quiet =
                    || serving.environment.budget.requests_in_flight() == 0 && input.multiplexer.corks() == 0;
                let is_open = || !input.connection.closed.is_raised();
                self.alarm.sleep_until_input(&input.file, || is_open() && is_quiet() && headway() == after);
                continue;
            }
            if self.is_vacant.swap(false, Ordering::SeqCst) {
                self.spawn_task(Placement::after_slow_request());
            }
            // A handler may be blocking the worker that watched the timers and sockets, while the others sleep.
            if serving.environment.budget.requests_in_flight() > 0 {
                wake_a_worker(&serving.runtime);
            }
            let step = input.read(read_now);
            input.spawn_waiting();
            match step {
                Step::Ended => return,
                Step::Empty => self.alarm.sleep_until_input(&input.file, || headway() == before),
                Step::More | Step::Paused => {}
            }
        }
    }
}
