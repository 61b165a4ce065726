//! Tests a server without a process or a socket. Start at [`TestClient::connect`].
//!
//! The client and the server exchange real protocol messages in memory, in whichever [revision](crate#terms) you
//! choose. It also works while tokio's clock is paused.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::{Client, ClientBuilder, ClientError, Direction};
use crate::protocol::caller::Caller;
use crate::protocol::model::level::Level;
use crate::protocol::model::{LogMessage, ProgressUpdate};
use crate::protocol::revision::Revision;
use crate::request::Received;
use crate::server::Server;
use crate::support::slots::Slots;

const PIPE_BYTES: usize = 64 << 10;

/// A [`Client`] that is connected to a server in memory, and records every notification.
#[derive(Debug)]
pub struct TestClient {
    client: Client,
    notifications: Arc<Mutex<Vec<Value>>>,
}

impl TestClient {
    /// Connects as an anonymous caller that speaks `revision`, and asks for logs at every level.
    ///
    /// That caller has no scopes. To be someone else, use [`caller`](Self::caller).
    pub async fn connect<S: Send + Sync + 'static>(
        server: &Server<S>,
        revision: Revision,
    ) -> Result<Self, ClientError> {
        TestCaller::new(Caller::anonymous()).connect(server, revision).await
    }

    /// Connects as an anonymous caller, with a client that you have set up, such as one that answers questions.
    pub async fn connect_with<S: Send + Sync + 'static>(
        server: &Server<S>,
        builder: ClientBuilder,
    ) -> Result<Self, ClientError> {
        TestCaller::new(Caller::anonymous()).connect_with(server, builder).await
    }

    /// Starts to connect as this caller, to which headers and extensions can be added.
    pub fn caller(caller: Caller) -> TestCaller {
        TestCaller::new(caller)
    }

    /// Every notification that the server has sent so far, as whole JSON-RPC messages in the order of their arrival.
    pub fn notifications(&self) -> Vec<Value> {
        self.notifications.lock().clone()
    }

    /// The progress so far, of all calls.
    pub fn progress(&self) -> Vec<ProgressUpdate> {
        self.of("notifications/progress")
    }

    /// The logs so far, of all calls.
    pub fn logs(&self) -> Vec<LogMessage> {
        self.of("notifications/message")
    }

    fn of<T: DeserializeOwned>(&self, method: &str) -> Vec<T> {
        let all = self.notifications.lock();
        all.iter()
            .filter(|message| message["method"] == method)
            .filter_map(|message| T::deserialize(&message["params"]).ok())
            .collect()
    }
}

impl Deref for TestClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// Who a [`TestClient`] connects as, and what comes with each of its requests.
#[must_use]
pub struct TestCaller {
    caller: Caller,
    headers: Vec<(String, String)>,
    extensions: Slots,
}

impl TestCaller {
    fn new(caller: Caller) -> Self {
        Self { caller, headers: Vec::new(), extensions: Slots::default() }
    }

    /// Adds a header, which handlers get from [`Context::header`](crate::Context::header) as they would over HTTP.
    ///
    /// # Panics
    ///
    /// If the name has a colon, or either part has a line break, which HTTP could not carry.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        assert!(!name.contains([':', '\r', '\n']) && !value.contains(['\r', '\n']), "{name:?} is not a valid header");
        self.headers.push((name.to_ascii_lowercase(), value.trim().into()));
        self
    }

    /// Adds a value as a web framework's layer would, which handlers get from
    /// [`Context::extension`](crate::Context::extension).
    pub fn extension<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.extensions.push(value);
        self
    }

    /// Connects with a client that speaks `revision`, and asks for logs at every level.
    pub async fn connect<S: Send + Sync + 'static>(
        self,
        server: &Server<S>,
        revision: Revision,
    ) -> Result<TestClient, ClientError> {
        self.connect_with(server, Client::builder("test", "0").revision(revision).log_level(Level::Debug)).await
    }

    /// Connects a client of your own.
    pub async fn connect_with<S: Send + Sync + 'static>(
        mut self,
        server: &Server<S>,
        builder: ClientBuilder,
    ) -> Result<TestClient, ClientError> {
        self.headers.sort_by(|one, other| one.0.cmp(&other.0));
        let mut received = Received::with_headers(self.headers.iter().map(|(name, value)| (&**name, value.as_bytes())));
        received.extensions = self.extensions;

        let (to_server, server_input) = tokio::io::duplex(PIPE_BYTES);
        let (server_output, from_server) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(server.clone().serve_stream_as(self.caller, Some(received.into()), server_input, server_output));

        let notifications = Arc::<Mutex<Vec<Value>>>::default();
        let recorded = notifications.clone();
        let record = move |direction, frame: &[u8]| {
            let message = serde_json::from_slice::<Value>(frame).ok().filter(|_| direction == Direction::Received);
            recorded
                .lock()
                .extend(message.filter(|message| message.get("method").is_some() && message.get("id").is_none()));
        };
        Ok(TestClient { client: builder.on_frame(record).connect_stream(from_server, to_server).await?, notifications })
    }
}

impl std::fmt::Debug for TestCaller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestCaller").field("caller", &self.caller).finish_non_exhaustive()
    }
}
