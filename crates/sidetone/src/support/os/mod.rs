//! What differs between operating systems, one concern to a file.

#[cfg_attr(unix, path = "descriptors_unix.rs")]
#[cfg_attr(windows, path = "descriptors_windows.rs")]
pub(crate) mod descriptors;
#[cfg_attr(unix, path = "group_unix.rs")]
#[cfg_attr(windows, path = "group_windows.rs")]
mod group;
#[cfg(unix)]
#[path = "interruptible_unix.rs"]
pub(crate) mod interruptible;
#[cfg(feature = "client-stdio")]
pub(crate) mod launcher;
pub(crate) mod memory;
pub(crate) mod signals;
#[cfg(unix)]
mod stderr_unix;
mod streams;
mod tree;
#[cfg(unix)]
mod watcher_unix;

pub(crate) use streams::capture_by_default;
pub(crate) use tree::Tree;
