//! The client, against scripted servers that misbehave and against real ones.

#![cfg(all(feature = "client", feature = "http", feature = "testing"))]

mod calls;
mod credentials;
mod eras;
mod faults;
mod http;
mod http_script;
mod pages;
#[cfg(unix)]
mod processes;
mod questions;
mod script;
mod subscriptions;
mod tasks;
mod testing;
mod timeouts;
