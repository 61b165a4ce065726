//! The parsers are private, so the targets reach them as a peer does: through a server.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use serde_json::{Value, json};
use sidetone::Server;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::runtime::{Builder, Runtime};

thread_local!(static RUNTIME: Runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap());

/// Input that arrives in pieces of at most this size.
struct Pieces(VecDeque<u8>, usize);

impl AsyncRead for Pieces {
    fn poll_read(mut self: Pin<&mut Self>, _: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<std::io::Result<()>> {
        let size = self.0.len().min(self.1).min(buffer.remaining());
        buffer.put_slice(&self.0.drain(..size).collect::<Vec<_>>());
        Poll::Ready(Ok(()))
    }
}

/// Gives each line that the server writes. They must all be JSON, and no handler may have panicked.
pub fn converse(server: &Server, input: &[u8], piece_bytes: usize) -> Vec<Value> {
    let (input, mut output) = (Pieces(input.to_vec().into(), piece_bytes), Vec::new());
    RUNTIME.with(|runtime| runtime.block_on(server.clone().serve_stream(input, &mut output))).unwrap();
    let output = String::from_utf8(output).unwrap();
    assert!(!output.contains(r#""code":-32603,"message":"Internal error."#), "{output}");
    output.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| only_too_odd_for_a_value(line))).collect()
}

/// An echoed token may be a number out of range, or half of a surrogate pair.
fn only_too_odd_for_a_value(line: &str) -> Value {
    serde_json::from_str::<&serde_json::value::RawValue>(line).unwrap();
    json!({ "jsonrpc": "2.0" })
}

/// The response to one modern request.
pub fn request(server: &Server, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let [response] = converse(server, request.to_string().as_bytes(), usize::MAX).try_into().unwrap();
    response
}
