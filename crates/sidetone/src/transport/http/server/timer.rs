//! Timers that a connection uses again for each of its requests.
//!
//! Starting and stopping one of tokio's timers takes the runtime's lock, and moving one to a later time does not.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::support::time::after;

/// Keeps a timer between its uses. If that goes off meanwhile, the connection is woken for nothing, which does no harm.
#[derive(Clone, Default)]
pub(super) struct SpareTimer(Arc<Mutex<Option<Pin<Box<Sleep>>>>>);

/// It ends at its deadline, and goes back to where it came from when it is dropped.
pub(super) struct Timer {
    sleep: Option<Pin<Box<Sleep>>>,
    home: SpareTimer,
}

impl SpareTimer {
    pub fn start(&self, deadline: Instant) -> Timer {
        let mut sleep = self.0.lock().take().unwrap_or_else(|| Box::pin(sleep_until(deadline)));
        sleep.as_mut().reset(deadline);
        Timer { sleep: Some(sleep), home: self.clone() }
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.sleep.as_mut().map_or(Poll::Ready(()), |sleep| sleep.as_mut().poll(cx))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        *self.home.0.lock() = self.sleep.take();
    }
}

impl hyper::rt::Sleep for Timer {}

impl hyper::rt::Timer for SpareTimer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(self.start(after(Instant::now(), duration)))
    }

    fn sleep_until(&self, deadline: std::time::Instant) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(self.start(deadline.into()))
    }
}
