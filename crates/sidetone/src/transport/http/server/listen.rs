//! Our own listener: accepts connections up to a cap, and reads them on threads that no handler can hold up.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpSocket;
use tokio::runtime::{Builder, Handle};

use super::connections::{Connections, Usage};
use super::endpoint::Endpoint;
use super::handover::Handover;
use super::refusal::Refusal;
use super::socket::{OwnConnection, Socket};
use super::timer::SpareTimer;
use crate::protocol::jsonrpc::encode;
use crate::protocol::model::RpcError;
use crate::support::BoxFuture;
use crate::support::signal::Signal;
use crate::telemetry::operator::report;
use crate::transport::shutdown::{LAST_WRITES, on_own_thread};

pub(super) const PATH: &str = "/mcp";
/// Bounds a request's headers, and what a connection buffers for a client that does not read.
const BUFFER_BYTES: usize = 128 << 10;
const MAX_READERS: usize = 8;

/// Opens a listener on `HOST:PORT`. A port alone, such as `8080` or `:8080`, means `127.0.0.1`, which only this machine
/// can reach.
///
/// # Panics
///
/// Outside a tokio runtime.
pub fn bind(address: impl ToString) -> io::Result<TcpListener> {
    let given = address.to_string();
    let address = given.trim().trim_start_matches("http://").trim_end_matches('/').trim_end_matches(PATH);
    let address =
        address.trim_start_matches(':').parse().map_or(address.into(), |port: u16| format!("127.0.0.1:{port}"));
    let listen = || {
        // IPv4 first, since a client that is told `localhost` may try nothing else.
        let address = std::net::ToSocketAddrs::to_socket_addrs(&address)?.min_by_key(|address| address.is_ipv6());
        let address = address.ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(4_096)?.into_std()
    };
    listen().map_err(|error| {
        io::Error::new(error.kind(), format!("cannot listen on `{given}` (HOST:PORT, or a port): {error}"))
    })
}

pub(super) async fn serve(
    endpoint: Arc<Endpoint>,
    listener: TcpListener,
    shutdown: Option<BoxFuture<'_, ()>>,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    on_own_thread(shutdown, |stop| async move {
        let served = Arc::new(Signal::default());
        let mut connections = Connections::default();
        scopeguard::defer! {
            served.raise();
        }
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_READERS);
        let readers = (0..count).map(|_| start_reader(served.clone())).collect::<io::Result<Vec<_>>>()?;
        accept(&endpoint, tokio::net::TcpListener::from_std(listener)?, &readers, &mut connections, &stop).await;
        connections.evict_all();
        endpoint.wind_down().await;
        tokio::time::timeout(LAST_WRITES, async { while connections.next_closed().await.is_some() {} }).await.ok();
        connections.shutdown().await;
        Ok(())
    })
    .await
}

/// A runtime for connections alone, on a thread that ends when `served` is raised.
fn start_reader(served: Arc<Signal>) -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name("sidetone-http".into()).spawn(move || runtime.block_on(served.raised()))?;
    Ok(handle)
}

async fn accept(
    endpoint: &Arc<Endpoint>,
    listener: tokio::net::TcpListener,
    readers: &[Handle],
    connections: &mut Connections,
    stop: &Signal,
) {
    let limit = endpoint.limits().connections;
    let mut is_failing = false;
    let handovers: Vec<_> = readers.iter().map(|_| Handover::new(endpoint.call.serving.runtime.clone())).collect();
    for (reader, handover) in readers.iter().zip(&handovers).cycle() {
        let accepted = loop {
            tokio::select! {
                biased;
                () = stop.raised() => return,
                Some(()) = connections.next_closed() => {}
                accepted = listener.accept() => break accepted.and_then(|(stream, _)| stream.into_std()),
            }
        };
        let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
        match accepted {
            Ok(stream) if connections.make_room(limit) => {
                connections.spawn_on(reader, |usage| connection(endpoint.clone(), stream, usage, handover.clone()));
            }
            Ok(stream) => drop(turn_away(stream, limit)),
            // Usually the process is out of descriptors, which passes as connections close.
            Err(error) => {
                if !was_failing {
                    report!(WARN, "http.accept_failed", error);
                }
                let pause = if connections.evict_longest_idle() { 1 } else { 50 };
                tokio::time::sleep(Duration::from_millis(pause)).await;
            }
        }
    }
}

fn turn_away(mut stream: TcpStream, limit: usize) -> io::Result<()> {
    let body = encode::error(None, &RpcError::limit(format!("The server is at its limit of {limit} connections")));
    let head =
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\ncontent-type: application/json";
    stream.write_all(&[format!("{head}\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), &body].concat())?;
    stream.shutdown(std::net::Shutdown::Write)
}

async fn connection(endpoint: Arc<Endpoint>, stream: TcpStream, usage: Arc<Usage>, handover: Arc<Handover>) {
    // This fails only on a connection that has closed already.
    stream.set_nodelay(true).ok();
    let Ok(stream) = tokio::net::TcpStream::from_std(stream) else { return };
    let endpoint = &*endpoint;
    let usage = &usage;
    let hang_up = Arc::new(Signal::default());
    let own = OwnConnection { hang_up: hang_up.clone(), timer: SpareTimer::default(), handover };
    let socket = &Socket::new(endpoint.budget(), Some(own));
    let service = service_fn(|request: http::Request<_>| async move {
        let path = request.uri().path();
        if path.trim_end_matches('/') != PATH && !endpoint.serves_metadata_at(path) {
            return Ok::<_, Infallible>(
                Refusal::new(StatusCode::NOT_FOUND, format!("The MCP endpoint is {PATH}")).into_response(),
            );
        }
        let busy = usage.begin_request();
        Ok(endpoint.handle(request, socket).await.map(|body| body.keeping(busy)))
    });
    // The wait for headers has a timer of its own, since moving one to an earlier time would take the lock.
    let mut options = http1::Builder::new();
    options
        .timer(SpareTimer::default())
        .header_read_timeout(endpoint.limits().header_timeout)
        .max_buf_size(BUFFER_BYTES);
    let mut connection = pin!(options.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = hang_up.raised() => return,
        () = usage.evicted.raised() => connection.as_mut().graceful_shutdown(),
    }
    // A connection that fails is the client's affair.
    connection.await.ok();
}
