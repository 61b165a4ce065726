//! A bare connection to a server. The library's client hides a server's faults on purpose; this shows every frame.

mod frame;
mod headers;
mod http;
mod stdio;

use std::fmt;
use std::time::Duration;

use serde_json::Value;
use sidetone::Revision;
use tokio::sync::mpsc;

pub use frame::{Frame, Sender};
pub use headers::header_map;
pub use http::parse_url;
pub use stdio::STDERR_LINES_SEARCHED;

use super::words;
use crate::target::Target;

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// A reader waits when this many events are not yet judged.
const BACKLOG: usize = 16;

/// Requests are numbered from 1, and the number is the JSON-RPC id.
pub type RequestId = u64;

pub enum Event {
    Message(Frame),
    /// Text where only messages belong.
    Junk(Frame),
    Stderr(Frame),
    /// No response will come. Without an id, that holds for every request.
    Failed(Option<RequestId>, Failure),
    /// The POST of a notification has ended.
    Delivered,
}

/// Why a request has no response.
#[derive(Clone)]
pub enum Failure {
    Timeout(Duration),
    /// The process, the connection or the stream has gone.
    Lost(String),
    /// An HTTP answer that is no JSON-RPC response, with the start of its body.
    Status(u16, String),
    /// The limit is the review's, and no fault of the server.
    Unreadable(&'static str),
}

impl Failure {
    const TOO_LARGE: Self = Self::Unreadable("a message was larger than the 32 MiB that a review reads");
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout(waited) => write!(f, "no answer in {}", words::duration(*waited)),
            Self::Lost(cause) => f.write_str(cause),
            Self::Status(status, body) if body.is_empty() => write!(f, "HTTP {status}"),
            Self::Status(status, body) => write!(f, "HTTP {status} ({body})"),
            Self::Unreadable(why) => f.write_str(why),
        }
    }
}

pub enum Link {
    Stdio(Box<stdio::Stdio>),
    Http(http::Http),
}

impl Link {
    pub fn open(target: &Target) -> Result<(Self, mpsc::Receiver<Event>), String> {
        let (events, receiver) = mpsc::channel(BACKLOG);
        let link = match target {
            Target::Command(program) => Self::Stdio(stdio::Stdio::start(program, events)?.into()),
            Target::Url { url, headers } => Self::Http(http::Http::new(url, headers, events)?),
        };
        Ok((link, receiver))
    }

    pub fn is_http(&self) -> bool {
        matches!(self, Self::Http(_))
    }

    /// Never waits. `schema` is that of the tool being called, which may ask for arguments in headers.
    pub fn send(&mut self, message: &Value, revision: Revision, schema: &Value) {
        match self {
            Self::Stdio(stdio) => stdio.send(message),
            Self::Http(http) => http.send(message, revision, schema),
        }
    }

    /// Opens the stream on which a legacy HTTP server sends what belongs to no request.
    pub fn listen(&mut self, revision: Revision) {
        if let Self::Http(http) = self {
            http.listen(revision);
        }
    }

    /// Drops a request's HTTP connection.
    pub fn cut(&mut self, id: RequestId) {
        if let Self::Http(http) = self {
            http.cut(id);
        }
    }

    /// Adds what is known of the process to the cause of a loss.
    pub async fn explain(&mut self, cause: String) -> String {
        match self {
            Self::Stdio(stdio) => stdio.explain(cause).await,
            Self::Http(_) => cause,
        }
    }

    /// The last lines that a command wrote to its stderr.
    pub fn stderr_tail(&self) -> Vec<String> {
        match self {
            Self::Stdio(stdio) => stdio.stderr_tail(),
            Self::Http(_) => Vec::new(),
        }
    }

    /// Ends the process tree or the session. The events end with it.
    pub async fn close(self, revision: Revision) {
        match self {
            Self::Stdio(stdio) => stdio.close().await,
            Self::Http(http) => http.close(revision).await,
        }
    }
}
