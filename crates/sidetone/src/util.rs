//! Small helpers that belong to no one rule.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tokio::time::Instant;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Locks without regard to poison: no user code runs under our locks, and one request's panic must not spread.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Milliseconds since 1970. It follows tokio's clock, so that a paused clock moves expiries and leases too.
pub(crate) fn unix_ms() -> i64 {
    let (real, ours) = (std::time::Instant::now(), Instant::now().into_std());
    let wall = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    millis((wall + ours.saturating_duration_since(real)).saturating_sub(real.saturating_duration_since(ours)))
}

/// Capped at what JavaScript counts exactly, which also keeps sums of these from overflowing.
pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_millis().min((1 << 53) - 1) as i64
}

/// `start + wait`, for waits that may be `Duration::MAX`.
pub(crate) fn after(start: Instant, wait: Duration) -> Instant {
    start + wait.min(Duration::from_secs(86_400 * 365 * 30))
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// An unguessable id of 160 bits. It is hexadecimal so that it never looks like a flag on a command line.
pub(crate) fn random_id() -> String {
    hex(&random::<20>())
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

pub(crate) fn base64url(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// JSON with its keys in order, whether or not serde_json's `preserve_order` is on.
pub(crate) fn canonical(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

/// A string's own text, or any other value's JSON.
pub(crate) fn spelling(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Runs a function when it is dropped.
pub(crate) struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
