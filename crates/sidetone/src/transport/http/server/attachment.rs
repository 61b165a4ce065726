//! One HTTP exchange's hold on its session, and on one of the session's streams once that has begun.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::replay::{Hold, STANDALONE};
use super::sessions::HttpSession;
use super::sse::write_event;
use crate::request::{Frame, Outbox};

pub(super) struct Attachment {
    session: Arc<HttpSession>,
    hold: Option<Hold>,
}

impl Attachment {
    /// The session does not expire while this lives.
    pub fn new(session: &Arc<HttpSession>) -> Self {
        session.begin_use();
        Self { session: session.clone(), hold: None }
    }

    /// Begins a request's stream.
    pub fn open(&mut self, source: &Arc<Outbox>, out: &mut Vec<u8>) {
        self.begin(None, source, out);
    }

    /// Begins the standalone stream, in the place of any earlier connection to it.
    pub fn open_standalone(&mut self, out: &mut Vec<u8>) -> Arc<Outbox> {
        let channel = self.session.state.channel.clone();
        self.begin(Some(STANDALONE), &channel, out);
        channel
    }

    /// Gives the events that were missed, and where more will come from unless the stream has finished.
    pub fn resume(&mut self, last_event_id: &str) -> Option<(Vec<u8>, Option<Arc<Outbox>>)> {
        let resumed = self.session.streams.lock().resume(last_event_id)?;
        self.take_hold(resumed.hold);
        if resumed.has_gap && resumed.hold.stream == STANDALONE {
            self.session.connection.repeat_notices();
        }
        Some((resumed.missed, resumed.source))
    }

    /// Writes frames as events, and keeps them for a replay.
    pub fn record(&self, frames: &mut Vec<Frame>, has_ended: bool, out: &mut Vec<u8>) {
        let Some(hold) = self.hold else { return };
        let account = self.session.state.principal().account.clone();
        let limit = self.session.connection.limits().replay_bytes;
        let mut streams = self.session.streams.lock();
        for frame in frames.drain(..) {
            streams.record(hold.stream, frame, &account, limit, out);
        }
        if has_ended {
            streams.finish(hold);
        }
    }

    pub fn is_resumable(&self) -> bool {
        self.hold.is_some()
    }

    pub fn was_taken_over(&self) -> bool {
        self.hold.is_some_and(|hold| !self.session.streams.lock().is_held_by(hold))
    }

    fn begin(&mut self, id: Option<u64>, source: &Arc<Outbox>, out: &mut Vec<u8>) {
        let hold = self.session.streams.lock().begin(id, source.clone());
        self.take_hold(hold);
        // An event without data gives the client an id to resume from. Older clients would try to parse it.
        if self.session.state.revision.has().rich {
            write_event(Some(&format!("{}-{}", hold.stream, hold.connection)), b"", out);
        }
    }

    fn take_hold(&mut self, hold: Hold) {
        self.hold = Some(hold);
        if hold.stream == STANDALONE {
            self.session.state.open_streams.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let session = &self.session;
        match self.hold {
            Some(Hold { stream: STANDALONE, .. }) => _ = session.state.open_streams.fetch_sub(1, Ordering::Relaxed),
            Some(hold) => session.streams.lock().detach(hold, session.connection.limits().replay_streams),
            None => {}
        }
        session.end_use();
    }
}
