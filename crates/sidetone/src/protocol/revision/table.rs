//! The table of revisions, and what each one has.

use std::fmt;
use std::str::FromStr;

use serde_json::json;

use crate::protocol::error::ConfigError;
use crate::protocol::jsonrpc::Method;
use crate::protocol::model::{ErrorCode, RpcError};

/// A version of the protocol, named by its date. Later ones compare greater.
///
/// The revisions fall into two eras. In the legacy era, up to 2025-11-25, a client opens a session with `initialize`.
/// In the modern era, from 2026-07-28, there are no sessions, and each request carries its revision and the client's
/// capabilities.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(u8);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskForm {
    None,
    /// The client asks for a task, and fetches its result with `tasks/result`.
    Requested,
    /// The client declares the extension, and the server decides.
    Extension,
}

/// What a revision has.
pub(crate) struct Traits {
    name: &'static str,
    /// No session: `_meta` on each request, `input_required`, cache hints and `subscriptions/listen`.
    pub stateless: bool,
    pub batches: bool,
    /// Streamable HTTP, sound, tool annotations, progress messages and the `completions` capability.
    pub streamable: bool,
    /// Structured results, resource links, titles, `_meta` on items, and forms.
    pub structured: bool,
    /// Icons, URL elicitation, forms with several choices, tools in sampling, SSE events without data, and extensions.
    pub rich: bool,
    pub tasks: TaskForm,
}

#[rustfmt::skip]
static TABLE: [Traits; 5] = [
    Traits { name: "2024-11-05", stateless: false, batches: false, streamable: false, structured: false, rich: false, tasks: TaskForm::None },
    Traits { name: "2025-03-26", stateless: false, batches: true,  streamable: true,  structured: false, rich: false, tasks: TaskForm::None },
    Traits { name: "2025-06-18", stateless: false, batches: false, streamable: true,  structured: true,  rich: false, tasks: TaskForm::None },
    Traits { name: "2025-11-25", stateless: false, batches: false, streamable: true,  structured: true,  rich: true,  tasks: TaskForm::Requested },
    Traits { name: "2026-07-28", stateless: true,  batches: false, streamable: true,  structured: true,  rich: true,  tasks: TaskForm::Extension },
];

impl Revision {
    /// The first revision.
    pub const V2024_11_05: Self = Self(0);
    /// The revision that brought Streamable HTTP, and the only one with JSON-RPC batches.
    pub const V2025_03_26: Self = Self(1);
    /// The revision that brought structured results, and questions for the user (elicitation).
    pub const V2025_06_18: Self = Self(2);
    /// The last legacy revision.
    pub const V2025_11_25: Self = Self(3);
    /// The first modern revision.
    pub const V2026_07_28: Self = Self(4);

    pub(crate) const NEWEST: Self = Self::V2026_07_28;
    pub(crate) const NEWEST_LEGACY: Self = Self::V2025_11_25;

    /// Its name on the wire, such as `2026-07-28`.
    pub fn as_str(self) -> &'static str {
        self.has().name
    }

    /// Whether it is of the modern era, which has no sessions and no `initialize`.
    pub fn is_modern(self) -> bool {
        self.has().stateless
    }

    pub(crate) fn has(self) -> &'static Traits {
        &TABLE[usize::from(self.0)]
    }

    /// Newest first.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..=Self::NEWEST.0).rev().map(Self)
    }

    #[inline]
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|revision| revision.as_str() == name)
    }

    /// The answer to `initialize`: the client's revision if it can be served, and otherwise the newest that can.
    pub(crate) fn negotiate(requested: &str) -> Self {
        Self::named(requested).filter(|revision| !revision.is_modern()).unwrap_or(Self::NEWEST_LEGACY)
    }

    /// The names of the revisions that a server speaks.
    pub(crate) fn supported(legacy: bool) -> Vec<&'static str> {
        let served = |revision: &Self| revision.is_modern() || legacy;
        Self::all().filter(served).map(Self::as_str).collect()
    }

    pub(crate) fn unsupported(requested: &str, supported: &[&str]) -> RpcError {
        let requested = format!("{requested:.100}");
        let message = match supported.contains(&requested.as_str()) {
            true => format!("Protocol version {requested} is opened with `initialize`, not named in `_meta`"),
            false => format!("Unsupported protocol version {requested}; this server speaks {}", supported.join(", ")),
        };
        RpcError::new(ErrorCode::UNSUPPORTED_REVISION, message)
            .data(json!({ "supported": supported, "requested": requested }))
    }

    pub(crate) fn defines(self, method: &Method) -> bool {
        let has = self.has();
        match method {
            Method::Initialize | Method::Ping | Method::SetLevel | Method::Subscribe | Method::Unsubscribe => {
                !has.stateless
            }
            Method::Discover | Method::Listen => has.stateless,
            Method::GetTask | Method::CancelTask => has.tasks != TaskForm::None,
            Method::UpdateTask => has.tasks == TaskForm::Extension,
            Method::TaskResult | Method::ListTasks => has.tasks == TaskForm::Requested,
            _ => true,
        }
    }

    pub(crate) fn resource_not_found(self, uri: &str) -> RpcError {
        let code = if self.is_modern() { ErrorCode::INVALID_PARAMS } else { ErrorCode::RESOURCE_NOT_FOUND };
        let uri = format!("{uri:.2000}");
        RpcError::new(code, format!("Resource not found: {uri}")).data(json!({ "uri": uri }))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Revision {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        let known = || Self::supported(true).join(", ");
        Self::named(name)
            .ok_or_else(|| ConfigError::new(format!("unknown protocol revision; the revisions are {}", known())))
    }
}
