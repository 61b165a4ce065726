//! Serves `/metrics`, one scrape to a connection.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::Metrics;

/// Further ones wait to be accepted, so that they cannot use up the server's descriptors.
const MAX_CONNECTIONS: usize = 32;
const TIME_FOR_A_SCRAPE: Duration = Duration::from_secs(10);

/// It stops when it is dropped.
#[derive(Debug)]
pub(crate) struct Endpoint {
    pub address: SocketAddr,
    serving: JoinHandle<()>,
}

impl Endpoint {
    pub fn start(address: &str, metrics: Metrics) -> io::Result<Self> {
        let listener = sidetone::http::bind(address.trim_end_matches("/metrics"))?;
        listener.set_nonblocking(true)?;
        let (address, listener) = (listener.local_addr()?, TcpListener::from_std(listener)?);
        Ok(Self { address, serving: tokio::spawn(accept(listener, metrics)) })
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

async fn accept(listener: TcpListener, metrics: Metrics) {
    let mut connections = JoinSet::new();
    loop {
        if connections.len() == MAX_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((socket, _)) => drop(connections.spawn(timeout(TIME_FOR_A_SCRAPE, answer(socket, metrics.clone())))),
            // Usually the process is out of descriptors, which passes.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn answer(socket: TcpStream, metrics: Metrics) -> hyper::Result<()> {
    let respond = |request: Request<_>| {
        std::future::ready(match request.uri().path() {
            "/metrics" => Response::builder().header(CONTENT_TYPE, Metrics::CONTENT_TYPE).body(metrics.encode()),
            _ => Response::builder().status(StatusCode::NOT_FOUND).body("The metrics are at /metrics\n".into()),
        })
    };
    http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service_fn(respond)).await
}
