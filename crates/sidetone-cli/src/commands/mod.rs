//! The commands that use the client, one to a module.

pub mod call;
pub mod complete;
pub mod completions;
pub mod demo;
pub mod list;
pub mod ping;
pub mod prompt;
pub mod read;
pub mod task;
pub mod watch;
