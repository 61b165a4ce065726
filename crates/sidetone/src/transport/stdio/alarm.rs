//! The standby thread's sleep.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::os::descriptors::wait_for_either;

/// Ends the standby thread's sleep, which would otherwise last until there is input that nobody has read.
pub(super) struct Alarm {
    is_asleep: AtomicBool,
    ring: PipeWriter,
    rung: PipeReader,
}

impl Alarm {
    pub fn new() -> Option<Self> {
        let (rung, ring) = io::pipe().ok()?;
        Some(Self { is_asleep: false.into(), ring, rung })
    }

    pub fn wake(&self) {
        if self.is_asleep.load(Ordering::SeqCst) && self.is_asleep.swap(false, Ordering::SeqCst) {
            // Both ends are held here, and at most one byte is in the pipe.
            (&self.ring).write_all(&[0]).ok();
        }
    }

    pub fn sleep_until_input(&self, file: &File, may_sleep: impl FnOnce() -> bool) {
        self.is_asleep.store(true, Ordering::SeqCst);
        if may_sleep() {
            wait_for_either(file, &self.rung);
        }
        if !self.is_asleep.swap(false, Ordering::SeqCst) {
            (&self.rung).read_exact(&mut [0]).ok();
        }
    }
}
