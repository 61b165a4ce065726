//! The things that a review does to a server, one subject to a file.

pub mod callers;
pub mod calls;
pub mod cancellation;
pub mod completion;
pub mod cursors;
pub mod levels;
pub mod lists;
pub mod liveness;
pub mod schemas;
