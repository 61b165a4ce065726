//! The frames of one outbox that are ready to be sent, in order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::budget::Account;
use super::frame::{Frame, FrameKind};
use crate::protocol::jsonrpc::{RequestId, encode};
use crate::protocol::model::level::Level;

/// Its frames count as their caller's unread output.
pub(crate) struct Queue {
    frames: VecDeque<Frame>,
    /// It leaves after the frames. Most requests say nothing else, and so need no room for those.
    response: Option<Frame>,
    log_bytes: usize,
    account: Arc<Account>,
    /// Questions that the client has seen and not answered.
    open_questions: Vec<RequestId>,
    /// Something changed that the transport should look at.
    has_news: bool,
}

impl Queue {
    pub(super) fn new(account: Arc<Account>) -> Self {
        Self {
            frames: VecDeque::new(),
            response: None,
            log_bytes: 0,
            account,
            open_questions: Vec::new(),
            has_news: false,
        }
    }

    pub fn push(&mut self, frame: Frame) {
        self.account.add_unread(frame.bytes.len());
        if let FrameKind::Log(_) = frame.kind {
            self.log_bytes += frame.bytes.len();
        }
        self.frames.push_back(frame);
        self.has_news = true;
    }

    #[inline]
    pub(super) fn push_response(&mut self, response: Frame) {
        self.account.add_unread(response.bytes.len());
        self.response = Some(response);
        self.has_news = true;
    }

    /// Has the transport pull, for something that is held back outside the queue.
    pub fn announce(&mut self) {
        self.has_news = true;
    }

    pub fn log_bytes(&self) -> usize {
        self.log_bytes
    }

    /// Drops the newest of the least severe log messages, if it is less severe than `level`.
    pub fn evict_log_below(&mut self, level: Level) -> bool {
        let levels = self.frames.iter().enumerate().rev().filter_map(|(at, frame)| match frame.kind {
            FrameKind::Log(other) if other < level => Some((at, other)),
            _ => None,
        });
        levels.min_by_key(|(_, other)| *other).and_then(|(at, _)| self.remove(at)).is_some()
    }

    /// Ends a question. One that the client has seen and not answered is cancelled on the wire.
    pub fn close_question(&mut self, id: &RequestId, is_answered: bool) {
        let Some(at) = self.open_questions.iter().position(|open| open == id) else {
            return self.discard(|kind| matches!(kind, FrameKind::Question(queued) if queued == id));
        };
        self.open_questions.swap_remove(at);
        if !is_answered {
            let bytes = encode::cancelled(id, "the answer is no longer needed");
            self.push(Frame { bytes, kind: FrameKind::Control });
        }
    }

    #[inline]
    pub(super) fn close_questions(&mut self) {
        // Most requests have said nothing before their response.
        if !self.open_questions.is_empty() || !self.frames.is_empty() {
            self.close_each_question();
        }
    }

    fn close_each_question(&mut self) {
        while let Some(id) = self.open_questions.first().cloned() {
            self.close_question(&id, false);
        }
        self.discard(|kind| matches!(kind, FrameKind::Question(_)));
    }

    pub(super) fn discard(&mut self, is_unwanted: impl Fn(&FrameKind) -> bool) {
        for at in (0..self.frames.len()).rev() {
            if is_unwanted(&self.frames[at].kind) {
                self.remove(at);
            }
        }
        if self.response.as_ref().is_some_and(|response| is_unwanted(&response.kind)) {
            self.take_response();
        }
    }

    pub(super) fn first(&self) -> Option<&FrameKind> {
        self.frames.front().or(self.response.as_ref()).map(|frame| &frame.kind)
    }

    /// Takes the first frame, for the transport to send.
    pub(super) fn pop(&mut self) -> Option<Frame> {
        if self.frames.is_empty() {
            return self.take_response();
        }
        let frame = self.remove(0)?;
        if let FrameKind::Question(id) = &frame.kind {
            self.open_questions.push(id.clone());
        }
        Some(frame)
    }

    pub(super) fn len(&self) -> usize {
        self.frames.len() + usize::from(self.response.is_some())
    }

    pub(super) fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    fn take_response(&mut self) -> Option<Frame> {
        let response = self.response.take()?;
        self.account.remove_unread(response.bytes.len());
        Some(response)
    }

    fn remove(&mut self, at: usize) -> Option<Frame> {
        let frame = self.frames.remove(at)?;
        self.account.remove_unread(frame.bytes.len());
        if let FrameKind::Log(_) = frame.kind {
            self.log_bytes -= frame.bytes.len();
        }
        Some(frame)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.discard(|_| true);
    }
}
