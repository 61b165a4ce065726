//! Serves MCP over Streamable HTTP, the transport in which a client POSTs each message to one URL.
//!
//! [`Server::serve_http`](crate::Server::serve_http) does this with the defaults, and [`Http`] has the options. A
//! [legacy](crate#terms) client gets a session, and a modern one needs none.

mod answer;
mod attachment;
mod body;
mod connections;
mod cors;
mod delivery;
mod endpoint;
mod guard;
mod handover;
mod headers;
mod listen;
mod refusal;
mod replay;
mod sessions;
mod setup;
mod socket;
mod sse;
mod timer;
mod upload;

pub use body::Body;
pub use listen::bind;
pub use setup::{Http, HttpService};
