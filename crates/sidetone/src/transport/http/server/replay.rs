//! A legacy session's event streams, which a client can resume with `Last-Event-ID`.
//!
//! An event's id is `STREAM-NUMBER`. What was sent is kept in a bounded buffer; what was not stays in its outbox.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::sse::write_event;
use crate::request::{Account, Charge, Frame, Outbox};

/// The stream that GET opens, which carries what belongs to no request.
pub(super) const STANDALONE: u64 = 0;
/// About what keeping an event takes besides its text.
const EVENT_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Streams {
    by_id: HashMap<u64, Stream>,
    /// Request streams without a connection, oldest first.
    detached: VecDeque<u64>,
    sent: VecDeque<Event>,
    sent_bytes: usize,
    /// Numbers streams, connections and events alike.
    serial: u64,
}

struct Stream {
    /// `None` once everything has been pulled.
    source: Option<Arc<Outbox>>,
    /// The one connection that may pull.
    connection: u64,
    /// The number of its response, if that has left the buffer. The stream cannot be resumed from before it.
    lost_response: Option<u64>,
    /// The number of the last of its other events to have left the buffer.
    lost_notification: Option<u64>,
}

struct Event {
    stream: u64,
    number: u64,
    frame: Frame,
    /// `None` for one that does not fit in its caller's budget.
    charge: Option<Charge>,
}

/// One connection's hold on a stream.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub stream: u64,
    pub connection: u64,
}

/// What a connection finds of the stream that it resumes.
pub(super) struct Resumed {
    pub hold: Hold,
    pub missed: Vec<u8>,
    /// Whether some of what it missed is no longer kept.
    pub has_gap: bool,
    /// Where more will come from, unless the stream has finished.
    pub source: Option<Arc<Outbox>>,
}

impl Streams {
    /// Begins a request's stream, or the one with this `id` in the place of any earlier connection to it.
    pub fn begin(&mut self, id: Option<u64>, source: Arc<Outbox>) -> Hold {
        let stream = id.unwrap_or_else(|| self.next_serial());
        let connection = self.next_serial();
        self.by_id
            .insert(stream, Stream { source: Some(source), connection, lost_response: None, lost_notification: None });
        Hold { stream, connection }
    }

    pub fn resume(&mut self, last_event_id: &str) -> Option<Resumed> {
        let (id, seen) = last_event_id.trim().split_once('-')?;
        let id = id.parse().ok()?;
        let seen: u64 = seen.parse().ok().filter(|seen| *seen <= self.serial)?;
        let connection = self.next_serial();
        let stream = self.by_id.get_mut(&id).filter(|stream| stream.lost_response.is_none_or(|lost| lost <= seen))?;
        stream.connection = connection;
        let mut missed = Vec::new();
        for event in self.sent.iter().filter(|event| event.stream == id && event.number > seen) {
            write_event(Some(&format!("{id}-{}", event.number)), &event.frame.bytes, &mut missed);
        }
        self.detached.retain(|other| *other != id);
        let has_gap = stream.lost_notification.is_some_and(|lost| lost > seen);
        Some(Resumed { hold: Hold { stream: id, connection }, missed, has_gap, source: stream.source.clone() })
    }

    /// Numbers a frame, writes it as an event, and keeps it for a replay within `limit`.
    pub fn record(&mut self, stream: u64, mut frame: Frame, account: &Arc<Account>, limit: usize, out: &mut Vec<u8>) {
        let number = self.next_serial();
        write_event(Some(&format!("{stream}-{number}")), &frame.bytes, out);
        let bytes = frame.bytes.len();
        let charge = if bytes <= limit { account.charge_optional(bytes + EVENT_BYTES) } else { None };
        if charge.is_some() {
            frame.bytes.shrink_to_fit();
        }
        let event = Event { stream, number, frame, charge };
        if event.charge.is_none() {
            return self.note_lost(&event);
        }
        self.sent_bytes += bytes;
        self.sent.push_back(event);
        self.forget_events(limit);
    }

    /// Notes that the connection has pulled the last of its stream.
    pub fn finish(&mut self, hold: Hold) {
        if let Some(stream) = self.by_id.get_mut(&hold.stream).filter(|stream| stream.connection == hold.connection) {
            stream.source = None;
        }
    }

    pub fn is_held_by(&self, hold: Hold) -> bool {
        self.by_id.get(&hold.stream).is_some_and(|stream| stream.connection == hold.connection)
    }

    /// Notes that a request's stream has lost its connection. At most `keep` such streams can be resumed.
    pub fn detach(&mut self, hold: Hold, keep: usize) {
        if self.is_held_by(hold) {
            self.detached.push_back(hold.stream);
            self.forget_detached(keep);
        }
    }

    /// Forgets the oldest streams that have no connection, until `keep` are left. Their work goes on.
    pub fn forget_detached(&mut self, keep: usize) {
        while self.detached.len() > keep {
            let stream = self.detached.pop_front().and_then(|id| self.by_id.remove(&id));
            if let Some(source) = stream.and_then(|stream| stream.source) {
                source.mute();
            }
        }
    }

    /// Forgets the oldest events, until those that are left take at most `keep_bytes`.
    pub fn forget_events(&mut self, keep_bytes: usize) {
        while self.sent_bytes > keep_bytes
            && let Some(oldest) = self.sent.pop_front()
        {
            self.sent_bytes -= oldest.frame.bytes.len();
            self.note_lost(&oldest);
        }
    }

    fn note_lost(&mut self, event: &Event) {
        let Some(stream) = self.by_id.get_mut(&event.stream) else { return };
        let lost =
            if event.frame.kind.is_response() { &mut stream.lost_response } else { &mut stream.lost_notification };
        *lost = Some(event.number).max(*lost);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
