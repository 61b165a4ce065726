//! A handler that has been started, as a thing that can be passed from one request to the next.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::failures::catch_panic_in_poll;
use super::response::Response;
use super::run::Run;
use super::work::Work;
use crate::protocol::error::Result;
use crate::support::BoxFuture;

/// Whichever request is attached to its run polls it, so it runs inside that request's middleware and span.
///
/// Dropping it before it has returned stops its run.
pub(crate) struct RunningHandler {
    pub run: Arc<Run>,
    future: BoxFuture<'static, Result<Response>>,
    has_returned: bool,
    _work: Arc<Work>,
}

impl RunningHandler {
    pub fn new(
        run: Arc<Run>,
        work: Arc<Work>,
        handler: impl Future<Output = Result<Response>> + Send + 'static,
    ) -> Self {
        run.allow_questions();
        Self { run, future: Box::pin(handler), has_returned: false, _work: work }
    }

    /// Keeps the outcome of a handler that returned while no request was attached, for the next one.
    pub fn keep_outcome(&mut self, outcome: Result<Response>) {
        self.future = Box::pin(std::future::ready(outcome));
        self.has_returned = false;
    }
}

impl Future for RunningHandler {
    type Output = Result<Response>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { run, future, .. } = &mut *self;
        let polled = catch_panic_in_poll(&run.head, || future.as_mut().poll(cx));
        self.has_returned = polled.is_ready();
        polled
    }
}

impl Drop for RunningHandler {
    fn drop(&mut self) {
        if !self.has_returned {
            self.run.stop.raise();
        }
    }
}
