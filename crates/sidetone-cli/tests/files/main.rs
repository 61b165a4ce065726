//! `sidetone files`, as a real process on real directories.

mod confinement;
mod resources;
mod search;
mod start;
mod support;
mod watch;
