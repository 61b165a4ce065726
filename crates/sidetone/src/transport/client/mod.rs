//! The ways in which a client reaches a server.

mod command;
#[cfg(feature = "client")]
mod http;
mod stream;
