//! A flag that is raised once. Each request has one, so unlike a `CancellationToken` it needs no allocation or lock.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Waker};

use tokio::sync::Notify;

/// A flag that is raised once, and can be waited for.
#[derive(Default)]
pub(crate) struct Signal {
    raised: AtomicBool,
    /// Most signals are never waited for, and raising those takes no lock.
    has_waiters: AtomicBool,
    waiters: Notify,
}

impl Signal {
    #[inline]
    pub fn raise(&self) {
        self.raised.store(true, Ordering::SeqCst);
        if self.has_waiters.load(Ordering::SeqCst) {
            self.waiters.notify_waiters();
        }
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    pub async fn raised(&self) {
        let mut notified = pin!(self.waiters.notified());
        self.has_waiters.store(true, Ordering::SeqCst);
        let mut registered: Option<Waker> = None;
        poll_fn(|cx| {
            if self.is_raised() {
                return Poll::Ready(());
            }
            // A task polls this whenever anything wakes it, and each poll of `notified` takes a lock.
            if registered.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
                return Poll::Pending;
            }
            registered = Some(cx.waker().clone());
            notified.as_mut().poll(cx)
        })
        .await;
    }
}
