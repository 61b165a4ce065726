//! Delivers what a request says: as one JSON object, or as a stream of events.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, Response, StatusCode};
use tokio::time::{Instant, Sleep, sleep};

use super::attachment::Attachment;
use super::body::Body;
use super::delivery::{Deliveries, EventSource, PIECE_BYTES};
use super::guard::Accepts;
use super::refusal::{as_events, as_json, empty, json};
use super::socket::OwnConnection;
use super::sse::{COMMENT, write_event};
use crate::protocol::model::ErrorCode;
use crate::request::{Account, Frame, FrameKind, FrameReader, Outbox, RequestState};
use crate::support::time::after;
use crate::telemetry::CancelCause;
use crate::transport::http::auth::Auth;
use crate::utilities::logging::threshold;

/// Who reads a response.
pub(super) struct Recipient<'a> {
    pub accepts: Accepts,
    pub account: Arc<Account>,
    pub connection: Option<&'a OwnConnection>,
    pub deliveries: &'a Arc<Deliveries>,
    /// An empty map for the response's headers. hyper parses the next request into it, so one with room saves growing.
    pub headers: HeaderMap,
}

impl Recipient<'_> {
    pub fn events(self, first: Vec<u8>, rest: Option<Answer>) -> Response<Body> {
        as_events(self.response(first, rest))
    }

    fn response(self, first: Vec<u8>, rest: Option<Answer>) -> Response<Body> {
        let body = if rest.is_none() && first.len() <= PIECE_BYTES {
            Body::whole(first)
        } else {
            let rest = rest.map(|answer| Box::new(answer) as _);
            let hang_up = self.connection.map(|connection| connection.hang_up.clone());
            Body::delivered(self.deliveries.start(first, rest, self.account, hang_up))
        };
        let mut response = Response::new(body);
        *response.headers_mut() = self.headers;
        response
    }
}

pub(super) struct Answer {
    reader: FrameReader,
    frames: Vec<Frame>,
    has_ended: bool,
    /// `None` for a batch, and for a stream that a GET opened.
    request: Option<Arc<RequestState>>,
    /// A legacy request goes on without its connection, and its events can be replayed.
    legacy: Option<Attachment>,
    keep_alive: Duration,
    quiet: Option<Pin<Box<Sleep>>>,
    token_expires: Option<Pin<Box<Sleep>>>,
}

impl Answer {
    pub fn of_request(request: Arc<RequestState>, legacy: Option<Attachment>) -> Self {
        let mut answer = Self::new(request.outbox.clone(), legacy, request.head.limits().keep_alive);
        answer.request = Some(request);
        answer
    }

    pub fn new(outbox: Arc<Outbox>, legacy: Option<Attachment>, keep_alive: Duration) -> Self {
        let reader = FrameReader::new(outbox);
        Self {
            reader,
            frames: Vec::new(),
            has_ended: false,
            request: None,
            legacy,
            keep_alive,
            quiet: None,
            token_expires: None,
        }
    }

    /// Ends the stream when the token that opened it expires. The client can resume it with a new one.
    pub fn until_expiry(mut self, time_to_expiry: Option<Duration>) -> Self {
        self.token_expires = time_to_expiry.map(|time| Box::pin(sleep(time)));
        self
    }

    /// Waits for the first output, so that an early error keeps its HTTP status.
    pub async fn respond(mut self, recipient: Recipient<'_>, auth: Option<&Auth>) -> Response<Body> {
        let accepts = recipient.accepts;
        let start_timer = |wait| {
            let spare = recipient.connection.map(|connection| connection.timer.clone()).unwrap_or_default();
            spare.start(after(Instant::now(), wait))
        };
        let mut first_silence = None;
        std::future::poll_fn(|cx| match self.poll_frames(cx) {
            Poll::Pending if accepts.events => {
                Pin::new(first_silence.get_or_insert_with(|| start_timer(self.keep_alive))).poll(cx)
            }
            polled => polled,
        })
        .await;

        if let [only] = self.frames.as_slice()
            && only.kind.is_response()
        {
            let status = status_of(&only.kind, self.legacy.is_none());
            if status != StatusCode::OK || (accepts.json && !self.wants_notifications()) {
                let Frame { bytes, kind } = self.frames.remove(0);
                let mut response = as_json(status, recipient.response(bytes, None));
                if let (Some(auth), FrameKind::InsufficientScope(scopes)) = (auth, kind) {
                    response.headers_mut().insert(WWW_AUTHENTICATE, auth.scope_challenge(&scopes));
                }
                return response;
            }
        }
        if !accepts.events {
            // It was cancelled, and nothing may follow that.
            return empty(StatusCode::ACCEPTED);
        }
        let mut first = Vec::new();
        let has_said_nothing = self.has_ended && self.frames.is_empty();
        if let Some(legacy) = self.legacy.as_mut().filter(|_| !has_said_nothing) {
            legacy.open(&self.reader.outbox, &mut first);
        }
        self.into_stream(first, recipient)
    }

    /// Starts the stream at once, with `first` and whatever has been pulled.
    pub fn into_stream(mut self, mut first: Vec<u8>, recipient: Recipient<'_>) -> Response<Body> {
        self.write_events(&mut first);
        if self.has_ended {
            return recipient.events(first, None);
        }
        if first.is_empty() {
            first.extend_from_slice(COMMENT);
        }
        recipient.events(first, Some(self))
    }

    /// Whether the client asked for progress or logs.
    fn wants_notifications(&self) -> bool {
        self.request.as_ref().is_some_and(|request| request.wants_progress || threshold(&request.head).is_some())
    }

    fn poll_frames(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let was_taken_over = self.legacy.as_ref().is_some_and(Attachment::was_taken_over);
        self.has_ended = was_taken_over || std::task::ready!(self.reader.poll_next(cx, &mut self.frames));
        Poll::Ready(())
    }

    fn poll_quiet(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let quiet = self.quiet.get_or_insert_with(|| Box::pin(sleep(self.keep_alive)));
        std::task::ready!(quiet.as_mut().poll(cx));
        quiet.as_mut().reset(after(Instant::now(), self.keep_alive));
        Poll::Ready(())
    }

    fn write_events(&mut self, out: &mut Vec<u8>) {
        out.reserve(self.frames.iter().map(|frame| frame.bytes.len() + 32).sum());
        match &self.legacy {
            Some(legacy) => legacy.record(&mut self.frames, self.has_ended, out),
            None => self.frames.drain(..).for_each(|frame| write_event(None, &frame.bytes, out)),
        }
    }
}

impl EventSource for Answer {
    fn poll_events(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        let has_expired = self.token_expires.as_mut().is_some_and(|expires| expires.as_mut().poll(cx).is_ready());
        if self.has_ended || has_expired {
            return Poll::Ready(None);
        }
        if self.poll_frames(cx).is_pending() {
            return self.poll_quiet(cx).map(|()| Some(COMMENT.into()));
        }
        let mut bytes = Vec::new();
        self.write_events(&mut bytes);
        Poll::Ready(Some(bytes))
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        match (&self.legacy, &self.request) {
            _ if self.has_ended => {}
            (Some(legacy), _) if legacy.is_resumable() => {}
            (None, Some(request)) => request.cancel(CancelCause::Disconnected, None),
            _ => self.reader.outbox.mute(),
        }
    }
}

/// The answer to a request that was answered or refused as it was read.
pub(super) fn immediate(frame: Frame, is_modern: bool, accepts: Accepts) -> Response<Body> {
    let status = match frame.kind {
        FrameKind::Error(ErrorCode::INVALID_PARAMS) if is_modern => StatusCode::BAD_REQUEST,
        FrameKind::Error(ErrorCode::INVALID_REQUEST | ErrorCode::UNSUPPORTED_REVISION) => StatusCode::BAD_REQUEST,
        ref kind => status_of(kind, is_modern),
    };
    if accepts.json || status != StatusCode::OK {
        return json(status, Body::whole(frame.bytes));
    }
    let mut event = Vec::new();
    write_event(None, &frame.bytes, &mut event);
    as_events(Response::new(Body::whole(event)))
}

/// A legacy client takes any other status for a fault of the transport, and 404 for the end of its session.
fn status_of(kind: &FrameKind, is_modern: bool) -> StatusCode {
    match kind {
        FrameKind::InsufficientScope(_) => StatusCode::FORBIDDEN,
        _ if !is_modern => StatusCode::OK,
        FrameKind::Error(ErrorCode::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        FrameKind::Error(ErrorCode::LIMIT_EXCEEDED) => StatusCode::TOO_MANY_REQUESTS,
        FrameKind::Error(
            ErrorCode::INVALID_REQUEST
            | ErrorCode::HEADER_MISMATCH
            | ErrorCode::MISSING_CAPABILITY
            | ErrorCode::UNSUPPORTED_REVISION,
        ) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}
