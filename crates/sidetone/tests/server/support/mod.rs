//! What the tests share: a client that sends and sees raw messages, and a few servers.

mod connection;
pub mod requests;
pub mod schema;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub use connection::{Connection, Reply, modern_meta};
use proptest::test_runner::{Config, RngSeed};
pub use serde_json::{Value, json};
use sidetone::{Context, Handler, IntoToolResult, Result, Revision, Server, ServerBuilder, Tool};
pub use tokio::time::{Instant, sleep};

pub const MODERN: Revision = Revision::V2026_07_28;
pub const LEGACY: Revision = Revision::V2025_11_25;

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn builder() -> ServerBuilder {
    // The operator's events then show only with a test that fails.
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_test_writer();
    let _installed_already = subscriber.try_init();
    Server::builder("test", "1.0.0")
}

pub fn tool(name: &str) -> Tool {
    Tool::new(name, "A tool under test")
}

/// A server with one tool, `work`, which takes no arguments.
pub fn serving<R: IntoToolResult>(handler: impl Handler<(), (), R>) -> Server {
    builder().tool(tool("work"), handler).build().unwrap()
}

pub async fn ok<S>(_: Context<S>, _: ()) -> Result<&'static str> {
    Ok("ok")
}

pub async fn never<S>(_: Context<S>, _: ()) -> Result<()> {
    std::future::pending().await
}

/// A connection for each era on each transport.
pub async fn everywhere<S: Send + Sync + 'static>(server: &Server<S>) -> [Connection; 4] {
    [
        Connection::stream(server, MODERN).await,
        Connection::stream(server, LEGACY).await,
        Connection::http(server, MODERN).await,
        Connection::http(server, LEGACY).await,
    ]
}

/// Counts how often a handler got somewhere.
#[derive(Default)]
pub struct Count(AtomicUsize);

impl Count {
    pub fn add(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    pub fn take(&self) -> usize {
        self.0.swap(0, Ordering::SeqCst)
    }

    pub async fn reached(&self) {
        eventually(|| self.take() > 0).await;
    }
}

pub async fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "it never came to hold");
        sleep(ms(2)).await;
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}

/// For property tests, which are not async.
pub fn on_paused_clock<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap().block_on(test)
}
