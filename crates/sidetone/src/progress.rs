//! Progress: values rise, a burst goes at once, later ones share a slot, and messages are safe to display.

use std::cell::Cell;
use std::fmt::{self, Display, Write};

use tokio::time::Instant;

use crate::limits::Limits;
use crate::outbox::{Kind, Queue};
use crate::redact::Redactor;
use crate::util::after;
use crate::wire::encode::Writer;

/// How far a handler has come, for [`Context::progress`](crate::Context::progress).
///
/// The message is formatted only if someone listens, so `format_args!` costs nothing otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Progress<M = &'static str> {
    value: f64,
    total: Option<f64>,
    message: Option<M>,
}

impl Progress {
    /// The work done so far, in any unit.
    pub fn new(value: impl Amount) -> Self {
        Self { value: value.to_f64(), total: None, message: None }
    }
}

impl<M> Progress<M> {
    /// The work in all.
    #[must_use]
    pub fn total(self, total: impl Amount) -> Self {
        Self { total: Some(total.to_f64()), ..self }
    }

    /// What is being done.
    #[must_use]
    pub fn message<N: Display>(self, message: N) -> Progress<N> {
        Progress { value: self.value, total: self.total, message: Some(message) }
    }
}

/// Any primitive number.
pub trait Amount: sealed::Amount {}

pub(crate) mod sealed {
    pub trait Amount: Copy {
        fn to_f64(self) -> f64;
    }
}

macro_rules! amounts {
    ($($number:ty)+) => {$(
        impl Amount for $number {}
        impl sealed::Amount for $number {
            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )+};
}

amounts!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

/// An update whose message is text, not yet made safe.
pub(crate) struct Update<'a> {
    value: f64,
    total: Option<f64>,
    message: Option<&'a str>,
}

impl<M: Display> Progress<M> {
    /// Formats the message, outside any lock and without allocating.
    #[inline]
    pub(crate) fn with_update(self, limits: &Limits, report: impl FnOnce(Update<'_>)) {
        thread_local!(static BUFFER: Cell<String> = const { Cell::new(String::new()) });
        let (value, total) = (self.value, self.total);
        let Some(message) = self.message else { return report(Update { value, total, message: None }) };

        // Well past the length that is sent, so that a credential which starts inside it is seen whole.
        let room = limits.progress_message_chars.saturating_mul(4).saturating_add(4_096);
        let mut text = Capped { text: BUFFER.try_with(Cell::take).unwrap_or_default(), room };
        text.text.clear();
        let _cut_short = write!(text, "{message}");
        report(Update { value, total, message: Some(&text.text) });
        let _thread_is_ending = BUFFER.try_with(|buffer| buffer.set(text.text));
    }
}

struct Capped {
    text: String,
    room: usize,
}

impl Write for Capped {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let fits = piece.floor_char_boundary(self.room - self.text.len());
        self.text.push_str(&piece[..fits]);
        if fits == piece.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// How one request's updates are written.
pub(crate) struct Format<'a> {
    /// The token's JSON text, exactly as it came.
    pub token: &'a str,
    pub has_messages: bool,
    pub redactor: &'a Redactor,
    pub limits: &'a Limits,
}

impl Format<'_> {
    fn encode(&self, update: &Update<'_>) -> Vec<u8> {
        let mut frame = Writer::new()
            .raw(r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"#)
            .raw(self.token)
            .raw(r#","progress":"#)
            .number(update.value);
        if let Some(total) = update.total.filter(|total| total.is_finite()) {
            frame = frame.raw(r#","total":"#).number(total);
        }
        if let Some(message) = update.message.filter(|_| self.has_messages) {
            frame = frame.raw(r#","message":"#).value(&self.redactor.line(message, self.limits.progress_message_chars));
        }
        frame.raw("}").end()
    }
}

/// One request's progress.
#[derive(Default)]
pub(crate) struct Throttle {
    highest: Option<f64>,
    /// The total and whether there is a message, for `highest`, while that waits to be sent.
    slot: Option<(Option<f64>, bool)>,
    message: String,
    next_at: Option<Instant>,
    pub sent: u64,
    pub coalesced: u64,
    pub refused: u64,
}

impl Throttle {
    #[inline]
    pub fn report<'a>(
        &mut self,
        update: Update<'_>,
        queue: &mut Queue,
        limits: &Limits,
        format: impl FnOnce() -> Format<'a>,
    ) {
        if !update.value.is_finite() || self.highest.is_some_and(|highest| update.value <= highest) {
            self.refused += 1;
            return;
        }
        self.highest = Some(update.value);
        if self.sent < limits.progress_burst.into() {
            return self.send(format().encode(&update), queue, limits);
        }
        if let Some(message) = update.message {
            self.message.clear();
            self.message.push_str(message);
        }
        // The transport keeps the time, so a coalesced update reads no clock and wakes nobody.
        match self.slot.replace((update.total, update.message.is_some())) {
            Some(_) => self.coalesced += 1,
            None => queue.announce(),
        }
    }

    /// Sends the waiting update if its interval has ended, and otherwise says when it will.
    pub fn release<'a>(&mut self, queue: &mut Queue, format: impl FnOnce() -> Format<'a>) -> Option<Instant> {
        self.slot?;
        let later = self.next_at.filter(|next_at| *next_at > Instant::now());
        if later.is_none() {
            self.flush(queue, format);
        }
        later
    }

    pub fn flush<'a>(&mut self, queue: &mut Queue, format: impl FnOnce() -> Format<'a>) {
        if let (Some((total, has_message)), Some(value)) = (self.slot.take(), self.highest) {
            let format = format();
            let frame = format.encode(&Update { value, total, message: has_message.then_some(&self.message) });
            self.send(frame, queue, format.limits);
        }
    }

    fn send(&mut self, frame: Vec<u8>, queue: &mut Queue, limits: &Limits) {
        queue.push(Kind::Progress, frame);
        self.sent += 1;
        if self.sent >= limits.progress_burst.into() {
            self.next_at = Some(after(Instant::now(), limits.progress_interval));
        }
    }
}
