//! A Model Context Protocol SDK in which a naive handler keeps every contract: progress is throttled, logs are opt-in
//! and redacted, cancellation stops the work, and cursors are sealed, on stdio and HTTP and in both protocol eras.
//!
//! ```no_run
#![doc = include_str!("../examples/hello.rs")]
//! ```
//!
//! Start at [`Server::builder`]. Everything that a handler can do besides return is a method of [`Context`], and every
//! number is a field of [`Limits`]. The repository's `docs` folder is the manual.
//!
//! | feature | adds |
//! | --- | --- |
//! | none | serving stdio and byte streams |
//! | `http` | Streamable HTTP and bearer tokens: the modules `http` and `auth` |
//! | `jwt` | `auth::JwtVerifier` |
//! | `sqlite`, `postgres` | those kinds of [`TaskStore`] |
//! | `client` | the module `client`; `client-stdio` is the same without URLs |
//! | `testing` | a client in memory: the module `testing` |

#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs, missing_debug_implementations)]

// Each row imports only from the rows above it. ARCHITECTURE.md has the map.

mod caller;
mod error;
mod limits;
pub mod model;
mod util;

mod era;
mod os;
mod panics;
mod rate;
mod schema;
mod uri_template;
mod wire;

mod operator;
mod outbox;
mod redact;
mod relay;
mod seal;
mod store;
pub mod trace;

mod cancel;
mod changes;
mod completion;
mod input;
mod liveness;
mod logging;
mod paging;
mod progress;
mod tasks;

#[cfg(feature = "client-stdio")]
pub mod client;
mod server;

#[cfg(feature = "http")]
pub mod auth;
#[cfg(feature = "http")]
pub mod http;
mod stores;
#[cfg(feature = "testing")]
pub mod testing;
mod transport;

pub use caller::{Caller, Item};
pub use completion::CompletionRequest;
pub use era::Revision;
pub use error::{ConfigError, Error, Result};
pub use input::Answer;
pub use limits::Limits;
pub use liveness::KeepAlive;
pub use model::level::Level;
pub use operator::{announce, stderr};
pub use paging::{Page, PageRequest};
pub use progress::{Amount, Progress};
pub use redact::Redactor;
pub use seal::SealingKey;
pub use server::{
    Child, Context, Counter, Handler, IntoPromptResult, IntoReadResult, IntoToolResult, Invocation, Json, Logger, Next,
    Prompt, Request, Response, Server, ServerBuilder, Template, Tool,
};
pub use store::{StoreError, TaskStore};
