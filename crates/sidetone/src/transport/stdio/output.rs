//! Writes stdout.
//!
//! Whoever has output writes it at once if the pipe has room, which saves waking another thread for each answer. One
//! thread writes whatever would block, and keeps the timers.

use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::request::Frame;
use crate::server::{Cue, Multiplexer};
use crate::support::os::descriptors::{has_reader, reopen_nonblocking, wait_until_ready, widen_pipe, write_now};
use crate::transport::inbound::append_lines;

/// Output waits for other requests to share its write, but only until nothing has been written for this long.
const CORK: Duration = Duration::from_millis(1);
/// With this many waiting, a write is worth its cost, and gives the client something to do meanwhile.
const WORTH_A_WRITE: usize = 32;
/// The most that one system call writes, so that a slow reader can be told from one that has stalled.
const WRITE_BYTES: usize = 64 << 10;
/// What a pipe is asked to hold once a result has not fitted it. Each time that it fills, a thread has to be woken.
const WIDE_PIPE_BYTES: usize = 512 << 10;
/// How often stdout is asked whether it still has a reader.
const READER_CHECK: Duration = Duration::from_millis(50);

pub(super) struct Output {
    file: File,
    /// The same pipe, if it could be opened again so that no write blocks.
    nonblocking: Option<File>,
    /// Holding this is the right to pull and to write.
    unwritten: Mutex<Unwritten>,
    writer: OnceLock<Thread>,
    /// The most urgent [`Left`] that the writer's thread has been told of since it last wrote.
    left: AtomicU8,
    /// How many writes were made at once, which tells the writer's thread that it is not needed.
    immediate_writes: AtomicUsize,
    is_ending: AtomicBool,
    /// Whether the writer's thread is in a write that may block. It is set anew for each.
    is_writing: watch::Sender<bool>,
}

#[derive(Default)]
struct Unwritten {
    frames: Vec<Frame>,
    bytes: Vec<u8>,
    /// How many frames have been added to `bytes` since the last write.
    count: usize,
    has_widened_pipe: bool,
    /// When the writer's thread will next pull of its own accord.
    writer_due: Option<Instant>,
}

/// What is left after an attempt to write at once, from the least urgent to the most.
#[derive(Clone, Copy)]
enum Left {
    Nothing,
    /// It can wait for more, until nothing has been written for `CORK`.
    Corked,
    /// It would block, or has to wait for a timer.
    ForWriter,
}

impl Output {
    pub fn new(file: File) -> Self {
        Self {
            nonblocking: reopen_nonblocking(&file),
            file,
            unwritten: Mutex::default(),
            writer: OnceLock::new(),
            left: AtomicU8::new(Left::Nothing as u8),
            immediate_writes: 0.into(),
            is_ending: false.into(),
            is_writing: watch::Sender::new(false),
        }
    }

    /// For the multiplexer to call when it has something to pull.
    pub fn on_ready(&self, multiplexer: &Multiplexer, cue: Cue) {
        let is_corked = multiplexer.corks() > 0;
        let left = if is_corked && cue == Cue::Output { Left::Corked } else { self.write_now(multiplexer, is_corked) };
        self.tell_writer(left);
    }

    /// Has the writer's thread return once everything is written.
    pub fn end(&self) {
        self.is_ending.store(true, Ordering::SeqCst);
        self.tell_writer(Left::ForWriter);
    }

    /// Returns once the peer has read nothing for `patience`, while there was something for it to read.
    pub async fn stalled(&self, patience: Duration) {
        let mut is_writing = self.is_writing.subscribe();
        while is_writing.wait_for(|is_writing| *is_writing).await.is_ok() {
            if timeout(patience, is_writing.changed()).await.is_err() {
                return;
            }
        }
    }

    /// Returns once the other end of stdout has been closed.
    pub async fn abandoned(&self) {
        while has_reader(&self.file) {
            tokio::time::sleep(READER_CHECK).await;
        }
    }

    /// The work of the writer's thread.
    pub fn keep_writing(&self, multiplexer: &Multiplexer) -> io::Result<()> {
        self.writer.get_or_init(thread::current);
        loop {
            self.left.store(Left::Nothing as u8, Ordering::SeqCst);
            let is_last = self.is_ending.load(Ordering::SeqCst) && multiplexer.is_idle();
            let (has_written, due) = self.write_all(multiplexer)?;
            if multiplexer.backlog() > 0 {
                self.tell_writer(if multiplexer.corks() > 0 { Left::Corked } else { Left::ForWriter });
            } else if is_last && !has_written {
                return Ok(());
            }
            match due {
                _ if self.is_ending.load(Ordering::SeqCst) => thread::park_timeout(CORK),
                Some(due) => thread::park_timeout(due.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
            self.stand_by();
        }
    }

    /// Leaves corked output to the requests for as long as they go on writing. Joining in would break up their batches.
    fn stand_by(&self) {
        while self.left.load(Ordering::SeqCst) == Left::Corked as u8 {
            let before = self.immediate_writes.load(Ordering::Relaxed);
            thread::park_timeout(CORK);
            if self.immediate_writes.load(Ordering::Relaxed) == before {
                return;
            }
        }
    }

    /// Pulls even while it is corked, so that a request's memory is free, and still in the cache, for the next one.
    fn write_now(&self, multiplexer: &Multiplexer, is_corked: bool) -> Left {
        let more_may_come = if is_corked { Left::Corked } else { Left::ForWriter };
        let Some(mut unwritten) = self.unwritten.try_lock() else { return more_may_come };
        let Unwritten { frames, bytes, count, has_widened_pipe, writer_due } = &mut *unwritten;
        if bytes.len() >= WRITE_BYTES {
            return Left::ForWriter;
        }
        let due = multiplexer.pull(frames);
        let has_new_timer = due.is_some_and(|due| writer_due.is_none_or(|known| due < known));
        *count += frames.len();
        append_lines(frames, bytes);
        if is_corked && *count < WORTH_A_WRITE && bytes.len() < WRITE_BYTES {
            return if bytes.is_empty() && !has_new_timer { Left::Nothing } else { Left::Corked };
        }
        if bytes.len() > WRITE_BYTES && !std::mem::replace(has_widened_pipe, true) {
            widen_pipe(&self.file, WIDE_PIPE_BYTES);
        }
        if (1..=WIDE_PIPE_BYTES).contains(&bytes.len()) {
            bytes.drain(..self.write_what_fits(bytes));
            *count = 0;
            self.immediate_writes.fetch_add(1, Ordering::Relaxed);
        }
        if !bytes.is_empty() {
            return Left::ForWriter;
        }
        bytes.shrink_to(WIDE_PIPE_BYTES);
        if !has_new_timer && multiplexer.backlog() == 0 { Left::Nothing } else { more_may_come }
    }

    fn tell_writer(&self, left: Left) {
        let left = left as u8;
        if self.left.load(Ordering::SeqCst) < left
            && self.left.fetch_max(left, Ordering::SeqCst) < left
            && let Some(writer) = self.writer.get()
        {
            writer.unpark();
        }
    }

    /// Says whether it wrote anything, and when more will be due.
    fn write_all(&self, multiplexer: &Multiplexer) -> io::Result<(bool, Option<Instant>)> {
        let Unwritten { frames, bytes, count, writer_due, .. } = &mut *self.unwritten.lock();
        let due = multiplexer.pull(frames);
        *writer_due = due;
        append_lines(frames, bytes);
        *count = 0;
        let has_output = !bytes.is_empty();
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let piece = &rest[..rest.len().min(WRITE_BYTES)];
            let count = match self.write_what_fits(piece) {
                0 => self.write_blocking(piece)?,
                count => count,
            };
            rest = &rest[count..];
        }
        bytes.clear();
        bytes.shrink_to(WRITE_BYTES);
        Ok((has_output, due))
    }

    /// Says how much it wrote. An error counts as nothing, and is met again by the write that may block.
    fn write_what_fits(&self, bytes: &[u8]) -> usize {
        match self.nonblocking.as_ref() {
            Some(mut pipe) => pipe.write(bytes).unwrap_or(0),
            None => write_now(&self.file, bytes),
        }
    }

    fn write_blocking(&self, bytes: &[u8]) -> io::Result<usize> {
        self.is_writing.send_replace(true);
        scopeguard::defer! {
            self.is_writing.send_replace(false);
        }
        loop {
            match (&self.file).write(bytes) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => wait_until_ready(&self.file, true),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }
}
