//! Failures whose text is for the operator alone. The client gets only a reference to it.

use std::pin::Pin;
use std::task::Poll;

use super::head::RequestHead;
use crate::protocol::error::{Error, Fault, Result};
use crate::support::panics;
use crate::support::random::random;
use crate::telemetry::operator::report;

/// Runs user code, and turns its panic into an error.
#[inline]
pub(crate) fn catch_panic<T>(
    head: &RequestHead,
    mut work: Pin<&mut (impl Future<Output = Result<T>> + ?Sized)>,
) -> impl Future<Output = Result<T>> {
    std::future::poll_fn(move |cx| catch_panic_in_poll(head, || work.as_mut().poll(cx)))
}

/// As `catch_panic`, for one poll.
#[inline(always)]
pub(super) fn catch_panic_in_poll<T>(head: &RequestHead, poll: impl FnOnce() -> Poll<Result<T>>) -> Poll<Result<T>> {
    panics::catch(poll).unwrap_or_else(|panic| Poll::Ready(Err(report_panic(head, &panic))))
}

/// Gives the operator a panic's text, and returns the error for the client.
#[cold]
fn report_panic(head: &RequestHead, text: &str) -> Error {
    let reference = new_reference();
    report!(ERROR, "handler.panicked", head.redactor().text(text), reference = reference, method = head.method_label());
    Error::new(Fault::Panic { reference })
}

/// Gives the operator an error's text, and returns the reference that it is filed under.
pub(crate) fn report_unexpected(head: &RequestHead, text: &str) -> String {
    let reference = new_reference();
    report!(ERROR, "handler.failed", head.redactor().text(text), reference = reference, method = head.method_label());
    reference
}

fn new_reference() -> String {
    hex::encode(random::<6>())
}
