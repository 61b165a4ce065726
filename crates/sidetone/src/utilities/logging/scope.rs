//! Which request the code on this thread is working for, so that a `tracing` layer knows whose client an event is for.
//!
//! A span alone would not do, since the subscriber's filter may leave the request's span out.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::request::{RequestState, Run};

/// Set once a layer has been made. Until then nothing is tracked.
pub(super) static IS_TRACKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    pub(super) static CURRENT: RefCell<Option<Arc<RequestState>>> = const { RefCell::new(None) };
}

/// Runs `work` as part of a request.
#[inline(always)]
pub(crate) fn in_request<T>(request: &Arc<RequestState>, work: impl FnOnce() -> T) -> T {
    let _restore = IS_TRACKED.load(Ordering::Relaxed).then(|| {
        let outer = CURRENT.replace(Some(request.clone()));
        scopeguard::guard(outer, |outer| drop(CURRENT.replace(outer)))
    });
    work()
}

/// Runs `work` as part of the request that a run is attached to, if there is one.
pub(crate) fn in_run<T>(run: &Run, work: impl FnOnce() -> T) -> T {
    match run.request() {
        Ok(request) => in_request(&request, work),
        Err(_) => work(),
    }
}

/// As `in_run`, for each poll of a future.
pub(crate) async fn polled_in_run<T>(run: &Run, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    std::future::poll_fn(|cx| in_run(run, || work.as_mut().poll(cx))).await
}
