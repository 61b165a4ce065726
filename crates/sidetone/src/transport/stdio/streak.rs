//! Lets the reading task wait in `read` itself, for as long as quick calls follow each other closely.
//!
//! Being woken through the runtime costs such a call a tenth of its round trip. So during a streak the task hands its
//! worker to another thread with `block_in_place`, and blocks. The standby thread begins a streak and ends it, which
//! bounds how long the task can block with nothing to read.
//!
//! A handler then runs as any task does after `block_in_place`. If it has to wait, a worker takes it up again.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::JoinHandle;

use crate::support::os::interruptible::InterruptibleFile;

/// How often the reading task must ask to block, between two reviews, for that to be worth a thread.
const ASKS_FOR_A_STREAK: usize = 8;

#[derive(Default)]
pub(super) struct Streak {
    /// How often the reading task has asked to block since the last review.
    asks: AtomicUsize,
    /// There is one for as long as a streak lasts.
    stdin: Mutex<Option<Arc<InterruptibleFile>>>,
    /// An empty job, which ends only if the runtime's blocking pool has a thread to spare.
    probe: Mutex<Option<JoinHandle<()>>>,
}

impl Streak {
    /// For the reading task. It gives the file to block on, if a streak is on.
    pub fn ask_to_block(&self) -> Option<Arc<InterruptibleFile>> {
        self.asks.fetch_add(1, Ordering::Relaxed);
        self.stdin.lock().clone()
    }

    /// For the standby thread to call every few milliseconds. It begins a streak, lets it go on, or ends it.
    pub fn review(&self, stdin: &File, runtime: &Handle) {
        let is_wanted = self.asks.swap(0, Ordering::Relaxed) >= ASKS_FOR_A_STREAK;
        let can_block_in_place = runtime.runtime_flavor() == RuntimeFlavor::MultiThread;
        if !(is_wanted && can_block_in_place && self.has_spare_thread(runtime)) {
            return self.end();
        }
        let mut current = self.stdin.lock();
        if current.is_none() {
            *current = InterruptibleFile::new(stdin).map(Arc::new);
        }
    }

    /// Sends the reading task back to the runtime.
    pub fn end(&self) {
        if let Some(stdin) = self.stdin.lock().take() {
            stdin.interrupt();
        }
    }

    /// Without one, the worker that is handed over would not run, or the program's own blocking work would not.
    fn has_spare_thread(&self, runtime: &Handle) -> bool {
        let mut probe = self.probe.lock();
        let has_run = probe.take_if(|probe| probe.is_finished()).is_some();
        probe.get_or_insert_with(|| runtime.spawn_blocking(|| ()));
        has_run
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::Duration;

    use tokio::runtime::{Builder, Runtime};

    use super::*;

    /// Whether a streak is on after a review that follows this many asks.
    fn is_on_after(streak: &Streak, asks: usize, runtime: &Runtime) -> bool {
        (0..asks).for_each(|_| drop(streak.ask_to_block()));
        streak.review(&File::open("/dev/null").unwrap(), runtime.handle());
        streak.stdin.lock().is_some()
    }

    fn begins_within(reviews: usize, streak: &Streak, runtime: &Runtime) -> bool {
        (0..reviews).any(|_| {
            std::thread::sleep(Duration::from_millis(1));
            is_on_after(streak, ASKS_FOR_A_STREAK, runtime)
        })
    }

    #[test]
    fn a_streak_needs_calls_in_quick_succession_and_a_thread_to_spare() {
        let runtime = Builder::new_multi_thread().worker_threads(1).max_blocking_threads(1).build().unwrap();
        let streak = Streak::default();
        let (release, held) = std::sync::mpsc::channel::<()>();
        runtime.spawn_blocking(move || held.recv());
        assert!(!begins_within(20, &streak, &runtime));

        drop(release);
        assert!(begins_within(10_000, &streak, &runtime));
        assert!(!is_on_after(&streak, ASKS_FOR_A_STREAK - 1, &runtime));
    }

    #[test]
    fn a_current_thread_runtime_has_none() {
        let runtime = Builder::new_current_thread().build().unwrap();
        assert!(!begins_within(20, &Streak::default(), &runtime));
    }
}
