//! Gives memory back once a burst is over.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::os::memory::release_freed_memory;

/// Holding less than this is no burst.
const BURST_BYTES: usize = 2 << 20;
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct BurstWatch {
    /// The most that has been held since the last check. It is above zero while a thread is watching.
    peak: Arc<AtomicUsize>,
}

impl BurstWatch {
    /// To be called whenever more is held.
    #[inline]
    pub fn note(&self, held_bytes: usize) {
        if held_bytes >= BURST_BYTES && self.peak.fetch_max(held_bytes, Ordering::Relaxed) == 0 {
            self.start_watching();
        }
    }

    #[cold]
    fn start_watching(&self) {
        let peak = self.peak.clone();
        // If no thread can be started, the memory stays with the process, which can still use it again.
        std::thread::Builder::new().name("sidetone-memory".into()).spawn(move || watch(&peak)).ok();
    }
}

/// Releases memory each time that the load has halved, and returns once nothing has been noted for a whole interval.
fn watch(peak: &AtomicUsize) {
    const NOTHING_NOTED: usize = 1;
    let mut highest = 0;
    loop {
        std::thread::sleep(CHECK_INTERVAL);
        if peak.compare_exchange(NOTHING_NOTED, 0, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            return release_freed_memory();
        }
        let recent = peak.swap(NOTHING_NOTED, Ordering::Relaxed);
        highest = recent.max(highest);
        if recent < highest / 2 {
            release_freed_memory();
            highest = recent;
        }
    }
}
