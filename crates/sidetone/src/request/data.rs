//! What came with a request besides its message: headers, and typed values from the host's layers and from middleware.
//!
//! None of it can be serialized or formatted, which is what keeps it out of stores, logs and traces.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::session_values::SessionStates;
use crate::security::redaction::Redactor;
use crate::support::slots::Slots;

/// The credentials that were meant for this server alone. They are not kept, so no handler can pass them on.
#[cfg(any(feature = "http", feature = "testing"))]
const WITHHELD_HEADERS: [&str; 2] = ["authorization", "proxy-authorization"];

/// What a transport received with a message. The members of a batch share it.
#[derive(Default)]
pub(crate) struct Received {
    /// A line of `name:value` for each header. It is a copy, since the originals pin their connection's whole buffer.
    headers: Vec<u8>,
    #[cfg(feature = "http")]
    pub http_extensions: http::Extensions,
    /// The extensions of a test's client, which need no HTTP crate.
    pub extensions: Slots,
}

impl Received {
    /// Keeps headers whose names are in lower case, and whose values are UTF-8 without a line break. The values of one
    /// name must come together, and are joined as RFC 9110 section 5.3 allows.
    #[cfg(any(feature = "http", feature = "testing"))]
    pub fn with_headers<'a>(headers: impl Iterator<Item = (&'a str, &'a [u8])>) -> Self {
        /// Most requests' headers fit in this.
        const USUAL_BYTES: usize = 320;

        let mut lines = Vec::with_capacity(USUAL_BYTES);
        let mut previous = "";
        for (name, value) in headers.filter(|(name, _)| !WITHHELD_HEADERS.contains(name)) {
            if name == previous {
                lines.extend_from_slice(if name == "cookie" { b"; " } else { b", " });
            } else {
                lines.push(b'\n');
                lines.extend_from_slice(name.as_bytes());
                lines.push(b':');
            }
            lines.extend_from_slice(value);
            previous = name;
        }
        Self { headers: lines, ..Self::default() }
    }

    fn header(&self, name: &str) -> Option<&str> {
        let value = self.headers.split(|byte| *byte == b'\n').find_map(|line| {
            let colon = memchr::memchr(b':', line)?;
            line[..colon].eq_ignore_ascii_case(name.as_bytes()).then(|| &line[colon + 1..])
        })?;
        str::from_utf8(value).ok()
    }

    fn extension<T: Any + Send + Sync>(&self) -> Option<&T> {
        #[cfg(feature = "http")]
        if let Some(value) = self.http_extensions.get() {
            return Some(value);
        }
        self.extensions.newest()
    }
}

/// What middleware and handlers have added to a request.
#[derive(Default)]
struct Added {
    extensions: Slots,
    secrets: Mutex<Vec<String>>,
}

/// It takes no allocation until something is put in it.
#[derive(Default)]
pub(crate) struct RequestData {
    received: OnceLock<Arc<Received>>,
    added: OnceLock<Arc<Added>>,
    /// Those of the connection or the legacy session, if the request came on one.
    pub session_states: Option<Arc<SessionStates>>,
}

impl RequestData {
    #[inline(always)]
    pub fn new(received: Option<Arc<Received>>, session_states: Option<Arc<SessionStates>>) -> Self {
        Self { received: received.map(OnceLock::from).unwrap_or_default(), added: OnceLock::new(), session_states }
    }

    /// The same data, for another head of the same call. What is added to either is seen in both.
    pub fn share(&self) -> Self {
        Self {
            received: self.received.clone(),
            added: self.added().clone().into(),
            session_states: self.session_states.clone(),
        }
    }

    pub fn received(&self) -> Option<Arc<Received>> {
        self.received.get().cloned()
    }

    /// For a request that came through the store, and so has received nothing itself.
    pub fn inherit(&self, received: Arc<Received>) {
        self.received.get_or_init(|| received);
    }

    /// The memory that its headers take. That of the typed values is not known.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.received.get().map_or(0, |received| received.headers.len())
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.received.get()?.header(name)
    }

    pub(super) fn extension<T: Any + Send + Sync>(&self) -> Option<&T> {
        let added = self.added.get().and_then(|added| added.extensions.newest());
        added.or_else(|| self.received.get()?.extension())
    }

    pub(super) fn insert_extension<T: Any + Send + Sync>(&self, value: T) {
        self.added().extensions.push(value);
    }

    pub(super) fn add_secret(&self, secret: &str) {
        let mut secrets = self.added().secrets.lock();
        if !secrets.iter().any(|known| known == secret) {
            secrets.push(secret.into());
        }
    }

    /// `base`, with this request's secrets added.
    pub(super) fn redactor(&self, base: Arc<Redactor>) -> Arc<Redactor> {
        match self.added.get().map(|added| added.secrets.lock()) {
            Some(secrets) if !secrets.is_empty() => Arc::new(secrets.iter().fold((*base).clone(), Redactor::value)),
            _ => base,
        }
    }

    fn added(&self) -> &Arc<Added> {
        self.added.get_or_init(Arc::default)
    }
}
