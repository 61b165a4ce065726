//! The commands that use the client, one to a module.

pub mod completions;
