//! Serves `/metrics`.

use std::io;
use std::net::SocketAddr;

use axum::http::header::CONTENT_TYPE;
use tokio::task::JoinHandle;

use crate::Metrics;

/// It stops when it is dropped.
#[derive(Debug)]
pub(crate) struct Endpoint {
    pub address: SocketAddr,
    serving: JoinHandle<io::Result<()>>,
}

impl Endpoint {
    pub fn start(address: &str, metrics: Metrics) -> io::Result<Self> {
        let listener = sidetone::http::bind(address.trim_end_matches("/metrics"))?;
        listener.set_nonblocking(true)?;
        let (address, listener) = (listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?);
        let scrape = async move || ([(CONTENT_TYPE, Metrics::CONTENT_TYPE)], metrics.encode());
        let app = axum::Router::new().route("/metrics", axum::routing::get(scrape));
        Ok(Self { address, serving: tokio::spawn(axum::serve(listener, app).into_future()) })
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.serving.abort();
    }
}
