//! Reads stdin in a task on the user's runtime, with a thread that stands by.
//!
//! Waking another core costs more than a short call. So the task that has read a request also runs it. If the request has
//! to wait for more than one turn, it keeps that task to its end, and a new task goes on reading. A handler is therefore in
//! one tokio task from start to finish, and shares it with nothing meanwhile.
//!
//! If a handler blocks, the standby thread starts the new task. It also reads by itself while the runtime makes no
//! headway, so that pings and cancellations get through. It never runs a handler.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use tokio::io::unix::AsyncFd;
use tokio::task::{coop, yield_now};

use super::input::{Input, PAUSE, Step};
use super::placement::Placement;
use crate::support::os::descriptors::{read_now, wait_for_either, watch_for_input};
use crate::support::stall::wake_a_worker;

/// How long the runtime may make no headway before the standby thread steps in.
const STALL: Duration = Duration::from_millis(4);
/// One for its read, and one for its handler's first turn.
const CORKS_OF_A_CALL: usize = 2;

struct Reading {
    input: Arc<Input>,
    watched: AsyncFd<Arc<File>>,
    /// Set while the reading task runs a request. Whoever clears it must see to it that a task goes on reading.
    is_vacant: AtomicBool,
    alarm: Alarm,
}

/// Spawns the reading task, and gives the standby thread's work. It gives `None` if the runtime cannot watch stdin.
pub(super) fn start(input: &Arc<Input>) -> Option<impl FnOnce() + use<>> {
    let _entered = input.connection.serving.runtime.enter();
    let watched = watch_for_input(input.file.clone())?;
    let reading = Arc::new(Reading { input: input.clone(), watched, is_vacant: false.into(), alarm: Alarm::new()? });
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
            // One request's end is the next one's start, which halves the readings of the clock.
            let mut last_ended = None;
            while let Some(task) = self.input.admit_next() {
                let began = last_ended.take();
                if placement.takes_new_task() || !coop::has_budget_remaining() {
                    task.spawn();
                    continue;
                }
                let mut request = pin!(task.run());
                let began = began.unwrap_or_else(Instant::now);
                self.is_vacant.store(true, Ordering::SeqCst);
                // What it waits for may be a task that it has just woken, which this worker runs before `yield_now` ends.
                let has_ended = tokio::select! {
                    biased;
                    _answer = &mut request => true,
                    () = yield_now() => false,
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
                placement.note_run(*last_ended.insert(Instant::now()) - began);
            }
            step = self.read_after(step, closed.as_mut()).await;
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
        let readiness = poll_fn(|cx| match self.watched.poll_read_ready(cx) {
            Poll::Ready(readiness) => Poll::Ready(readiness.ok()),
            Poll::Pending => closed.as_mut().poll(cx).map(|()| None),
        });
        let Some(mut readiness) = readiness.await else { return Step::Ended };
        let step = self.input.read(read_now);
        // More input will raise the readiness again, which saves a read that would find nothing.
        if step == Step::Empty {
            readiness.clear_ready();
        }
        step
    }

    fn stand_by(self: Arc<Self>) {
        let input = &self.input;
        let serving = &input.connection.serving;
        // Each read, and each handler's first turn, releases a cork.
        let headway = || input.multiplexer.released_corks();
        loop {
            let before = headway();
            thread::sleep(STALL);
            let after = headway();
            if after != before {
                // Watching on after a lone call that has ended would cost about as much as the call.
                let is_quiet =
                    || serving.environment.budget.requests_in_flight() == 0 && input.multiplexer.corks() == 0;
                let is_open = || !input.connection.closed.is_raised();
                if after.wrapping_sub(before) <= CORKS_OF_A_CALL {
                    self.alarm.sleep_until_input(&input.file, || is_open() && is_quiet() && headway() == after);
                }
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

/// Ends the standby thread's sleep, which would otherwise last until there is input that nobody has read.
struct Alarm {
    is_asleep: AtomicBool,
    ring: PipeWriter,
    rung: PipeReader,
}

impl Alarm {
    fn new() -> Option<Self> {
        let (rung, ring) = io::pipe().ok()?;
        Some(Self { is_asleep: false.into(), ring, rung })
    }

    fn wake(&self) {
        if self.is_asleep.load(Ordering::SeqCst) && self.is_asleep.swap(false, Ordering::SeqCst) {
            // Both ends are held here, and at most one byte is in the pipe.
            (&self.ring).write_all(&[0]).ok();
        }
    }

    fn sleep_until_input(&self, file: &File, may_sleep: impl FnOnce() -> bool) {
        self.is_asleep.store(true, Ordering::SeqCst);
        if may_sleep() {
            wait_for_either(file, &self.rung);
        }
        if !self.is_asleep.swap(false, Ordering::SeqCst) {
            (&self.rung).read_exact(&mut [0]).ok();
        }
    }
}
