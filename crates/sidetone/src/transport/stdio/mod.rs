//! Serves the process's stdin and stdout.

#[cfg(unix)]
mod alarm;
mod input;
mod output;
#[cfg(unix)]
mod placement;
#[cfg(unix)]
mod reading_task;
mod serve;
#[cfg(unix)]
mod streak;
