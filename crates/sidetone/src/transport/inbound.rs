//! The reading half of a connection on which each line is a message.

use std::sync::Arc;

use tokio::time::Instant;

use super::serving_call::ServingCall;
use crate::protocol::caller::Caller;
use crate::protocol::jsonrpc::{self, Line, Lines};
use crate::request::{Frame, Principal, Received};
use crate::server::{Admitted, Arrival, Carrier, Connection, Multiplexer, RequestTask};
use crate::support::rate::Bucket;

pub(super) const READ_BYTES: usize = 64 << 10;
/// With this many requests waiting for their first turn or their last, the reader lets the handlers catch up.
const WAITING_REQUESTS: usize = 256;

pub(super) struct Inbound {
    lines: Lines,
    receiver: Receiver,
    /// How far the handlers had come when `is_ahead_of_handlers` last looked.
    released_corks: usize,
}

struct Receiver {
    connection: Arc<Connection>,
    multiplexer: Arc<Multiplexer>,
    arrival: Arrival,
    parse_errors: Bucket,
}

impl Inbound {
    /// A new connection, and who is at its other end.
    pub fn open(
        call: &ServingCall,
        multiplexer: &Arc<Multiplexer>,
        caller: Caller,
        received: Option<Arc<Received>>,
    ) -> (Self, Arc<Connection>, Arc<Principal>) {
        let connection = call.connect(Carrier::Stream(multiplexer.clone()));
        let budget = &call.core.environment.budget;
        let principal = budget.principal(caller, &budget.new_account());
        let receiver = Receiver {
            connection: connection.clone(),
            multiplexer: multiplexer.clone(),
            arrival: Arrival::new(principal.clone(), true, received),
            parse_errors: Bucket::default(),
        };
        let lines = Lines::new(connection.limits().message_bytes);
        (Self { lines, receiver, released_corks: 0 }, connection, principal)
    }

    /// Takes what was read, which is nothing at the end of input, and spawns its requests. Returns whether there is more.
    pub fn feed(&mut self, bytes: &[u8]) -> bool {
        let receiver = &mut self.receiver;
        let _cork = receiver.multiplexer.cork();
        let spawn = |line: Line<'_>| drop(receiver.receive(line).map(RequestTask::spawn));
        if !bytes.is_empty() {
            self.lines.feed(bytes, spawn);
            return true;
        }
        self.lines.finish(spawn);
        if let Some(session) = receiver.connection.session() {
            session.end_input();
        }
        false
    }

    /// Takes `bytes` up to their first line break. It says how many that is, and gives the line's request if it has one.
    #[inline]
    pub fn feed_line(&mut self, bytes: &[u8]) -> (usize, Option<RequestTask>) {
        let mut task = None;
        let length = self.lines.feed_one(bytes, |line| task = self.receiver.receive(line));
        (length, task)
    }

    /// Whether the peer has left so many refusals unread that reading must wait.
    pub fn must_pause(&self) -> bool {
        let Receiver { connection, multiplexer, .. } = &self.receiver;
        multiplexer.immediate_bytes() > connection.limits().refusal_bytes
    }

    /// Whether reading on would only pile requests up, so that a long pipe of them would run into the limits.
    ///
    /// It is false while the handlers make no headway, since a ping or a cancellation must then get through.
    pub fn is_ahead_of_handlers(&mut self) -> bool {
        let multiplexer = &self.receiver.multiplexer;
        let released = multiplexer.released_corks();
        multiplexer.corks() > WAITING_REQUESTS && std::mem::replace(&mut self.released_corks, released) != released
    }
}

impl Receiver {
    #[inline(always)]
    fn receive(&mut self, line: Line<'_>) -> Option<RequestTask> {
        let limits = self.connection.limits();
        let message = match line {
            Line::Whole(frame) => jsonrpc::parse(frame, limits.nesting),
            Line::Oversized(malformed) => Err(malformed),
        };
        let answer = match message.map(|message| self.connection.receive(message, &self.arrival)) {
            Ok(Admitted::Answered(frame)) => frame,
            Ok(Admitted::ToRun(task)) => return Some(task),
            Ok(Admitted::Batch(_) | Admitted::Accepted) => return None,
            Err(malformed) if malformed.is_response => return None,
            Err(malformed) => {
                // Junk that is answered with junk can go on for ever. A request with an id always gets its answer.
                let rate = limits.parse_errors_per_second;
                if malformed.id.is_none() && !self.parse_errors.take(rate.saturating_mul(5), rate, Instant::now()) {
                    return None;
                }
                Frame::error(malformed.id.as_ref(), &malformed.error)
            }
        };
        self.multiplexer.send(answer);
        None
    }
}

/// Moves frames to the end of `bytes`, one to a line.
#[inline(always)]
pub(super) fn append_lines(frames: &mut Vec<Frame>, bytes: &mut Vec<u8>) {
    for frame in frames.drain(..) {
        if bytes.is_empty() && frame.bytes.len() > bytes.capacity() {
            *bytes = frame.bytes;
        } else {
            bytes.extend_from_slice(&frame.bytes);
        }
        bytes.push(b'\n');
    }
}
