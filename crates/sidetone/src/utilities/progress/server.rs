//! A handler's progress, from its context to its request's outbox.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::time::Instant;

use super::heartbeat::{Heartbeat, Sent, beat, lift};
use super::shortcut::Shortcut;
use super::throttle::{Throttle, Verdict};
use super::update::{Amount, Progress, Update};
use crate::protocol::jsonrpc::encode::Writer;
use crate::protocol::model::ProgressUpdate;
use crate::request::{
    Context, Frame, FrameKind, Origin, PendingOutput, Queue, RequestHead, RequestState, Run, StoreMessage,
};
use crate::telemetry::Details;

/// Progress. These methods never block or fail, and send nothing unless the client asked for progress.
impl<S> Context<S> {
    /// Tells the client how far the work has come. Call it as often as you like.
    ///
    /// A value that is not higher than the last one is dropped. By default the first 8 updates are sent at once, and
    /// after that the newest one is sent every 100 ms.
    #[inline(always)]
    pub fn progress(&self, progress: Progress<impl Display>) {
        report(&self.run, progress);
    }

    /// Makes a counter that reports progress towards `total` each time that it is increased. Threads can share it.
    pub fn counter(&self, total: impl Amount) -> Counter {
        Counter { run: self.run.clone(), done: Arc::default(), total: total.to_f64() }
    }
}

/// Counts work towards a total, and reports it as progress. Clones share the count.
#[derive(Clone)]
pub struct Counter {
    run: Arc<Run>,
    done: Arc<AtomicU64>,
    total: f64,
}

impl Counter {
    /// Adds to the work that is done.
    #[inline]
    pub fn inc(&self, amount: u64) {
        // It counts although nobody listens, since a later request or a task may.
        let done = self.done.fetch_add(amount, Ordering::Relaxed).wrapping_add(amount);
        report(&self.run, Progress::new(done).total(self.total));
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counter").field("total", &self.total).finish_non_exhaustive()
    }
}

#[inline(always)]
fn report(run: &Run, progress: Progress<impl Display>) {
    run.with_request(|request| {
        if request.wants_progress && !request.slots.get::<Arc<Shortcut>>().is_some_and(|open| open.takes(&progress)) {
            format_and_offer(request, progress);
        }
    });
}

/// It is kept out of line, so that what is left of `report` fits into a handler's tight loop.
#[inline(never)]
fn format_and_offer(request: &RequestState, progress: Progress<impl Display>) {
    progress.with_update(request.head.limits().progress_message_chars, |update| offer(request, update));
}

/// Reports the progress of a task as that of the run which waits for it.
pub(crate) fn pass_on_progress(run: &Run, update: &ProgressUpdate) {
    report(run, Progress { value: update.progress, total: update.total, message: update.message.as_deref() });
}

/// From now on, breaks each long silence of a request whose client asked for progress.
///
/// The transport keeps the time, so the heartbeat goes on while a handler blocks.
pub(crate) fn start_heartbeat(request: &RequestState) {
    if !request.wants_progress || request.head.origin != Origin::Request {
        return;
    }
    let make = || PendingProgress::new(request.head.clone());
    request.outbox.write_with(make, |pending, queue| {
        let interval = request.head.limits().progress_heartbeat;
        pending.output.heartbeat = Some(Heartbeat::new(interval, Instant::now()));
        queue.announce();
    });
}

fn offer(request: &RequestState, update: Update<'_>) {
    let make = || PendingProgress::new(request.head.clone());
    let verdict = request.outbox.write_with(make, |pending, queue| pending.offer(update, request, queue));
    if matches!(verdict, Some(Verdict::Send | Verdict::Held)) {
        request.hand_off_output();
    }
}

struct PendingProgress {
    output: Output,
    throttle: Throttle,
    /// Made when an update first has to wait.
    shortcut: Option<Arc<Shortcut>>,
    coalesced: u64,
    refused: u64,
}

impl PendingProgress {
    fn new(head: Arc<RequestHead>) -> Self {
        let throttle = Throttle::new(head.limits().progress_burst, head.limits().progress_interval);
        let output = Output { head, heartbeat: None, last: None };
        Self { output, throttle, shortcut: None, coalesced: 0, refused: 0 }
    }

    fn offer(&mut self, update: Update<'_>, request: &RequestState, queue: &mut Queue) -> Verdict {
        self.close_shortcut();
        let verdict = self.throttle.offer(update);
        match verdict {
            Verdict::Refused => self.refused += 1,
            Verdict::Send => {
                self.output.send(update, queue);
                self.throttle.note_sent(Instant::now());
            }
            // The transport keeps the time, so it only has to learn that something waits.
            Verdict::Held => queue.announce(),
            Verdict::Replaced => self.coalesced += 1,
        }
        if matches!(verdict, Verdict::Held | Verdict::Replaced) && update.message.is_none() {
            let shared = || request.slots.get_or_init(|| Arc::new(Shortcut::new())).clone();
            self.shortcut.get_or_insert_with(shared).open(&update);
        }
        verdict
    }

    fn close_shortcut(&mut self) {
        if let Some(value) = self.shortcut.as_ref().and_then(|shortcut| shortcut.close()) {
            self.throttle.raise_waiting(value);
        }
    }
}

impl PendingOutput for PendingProgress {
    fn release(&mut self, queue: &mut Queue, now: Instant) -> Option<Instant> {
        match self.throttle.due(now) {
            Some(due) if due > now => return Some(due),
            Some(_) => self.flush(queue),
            None => {}
        }
        self.output.beat_if_due(queue, now)
    }

    fn flush(&mut self, queue: &mut Queue) {
        self.close_shortcut();
        if let Some(update) = self.throttle.take_waiting() {
            self.output.send(update, queue);
            self.throttle.note_sent(Instant::now());
        }
    }

    fn report(&self, details: &mut Details<'_>) {
        details.progress_coalesced = self.coalesced + self.shortcut.as_ref().map_or(0, |shortcut| shortcut.taken());
        details.progress_refused = self.refused;
    }
}

/// Where updates go once the throttle has let them through.
struct Output {
    head: Arc<RequestHead>,
    heartbeat: Option<Heartbeat>,
    last: Option<Sent>,
}

impl Output {
    fn send(&mut self, mut update: Update<'_>, queue: &mut Queue) {
        if let Some(heartbeat) = &mut self.heartbeat {
            heartbeat.restart(Instant::now());
            let Some(lifted) = lift(update, self.last) else { return };
            update = lifted;
        }
        self.last = Some(Sent { value: update.value, total: update.total });
        queue.push(frame_for(update, &self.head));
    }

    /// Says when the next heartbeat is due.
    fn beat_if_due(&mut self, queue: &mut Queue, now: Instant) -> Option<Instant> {
        if self.heartbeat.as_ref()?.due <= now {
            self.send(beat(self.last), queue);
        }
        self.heartbeat.as_ref().map(|heartbeat| heartbeat.due)
    }
}

fn frame_for(update: Update<'_>, head: &RequestHead) -> Frame {
    let total = update.total.filter(|total| total.is_finite());
    let message = update.message.filter(|_| head.revision.has().streamable);
    let message = message.map(|message| head.redactor().line(message, head.limits().progress_message_chars));
    let update = ProgressUpdate { total, message, ..ProgressUpdate::new(update.value) };
    if head.origin == Origin::Task {
        return Frame::for_store(StoreMessage::Progress(update));
    }
    Frame { bytes: encode_progress(&update, head.params.progress_token().unwrap_or("0")), kind: FrameKind::Progress }
}

/// `token` is JSON text, which goes back exactly as it came.
pub(crate) fn encode_progress(update: &ProgressUpdate, token: &str) -> Vec<u8> {
    let mut frame = Writer::new()
        .raw(r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"#)
        .raw(token)
        .raw(r#","progress":"#)
        .number(update.progress);
    if let Some(total) = update.total {
        frame = frame.raw(r#","total":"#).number(total);
    }
    if let Some(message) = &update.message {
        frame = frame.raw(r#","message":"#).value(message);
    }
    if let Some(meta) = &update.meta {
        frame = frame.raw(r#","_meta":"#).value(meta);
    }
    frame.raw("}").end()
}
