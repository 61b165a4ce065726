//! Gives the protocol private copies of stdin and stdout, on Windows.
//!
//! This moves the process's standard handles, which Rust and child processes use. The C runtime keeps its own.

#![allow(unsafe_code, reason = "std cannot set the standard handles")]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};

use crate::support::backlog::{Backlog, CHUNK_BYTES, flush_own_lines};

/// The longest that the end of serving waits for a stderr that is read slowly.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// While this lives, the process's stdin is empty, its stdout is its stderr, and a stderr that nobody reads blocks
/// no writer.
pub(crate) struct Redirect {
    input: File,
    output: File,
    real_stderr: File,
    /// The writing end of the pipe that stands in for stdout and stderr.
    prints: File,
    backlog: Arc<Backlog>,
}

impl Redirect {
    pub fn begin() -> io::Result<Self> {
        let (mut pipe, prints) = io::pipe()?;
        let redirect = Self {
            input: copy(io::stdin())?,
            output: copy(io::stdout())?,
            real_stderr: copy(io::stderr())?,
            prints: copy(prints)?,
            backlog: Backlog::new(),
        };
        let backlog = redirect.backlog.clone();
        backlog.start_writing(redirect.real_stderr.try_clone()?)?;
        thread::Builder::new().name("sidetone-prints".into()).spawn(move || {
            let mut buffer = [0; CHUNK_BYTES];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                backlog.push_when_room(&buffer[..count]);
            }
        })?;
        install(STD_INPUT_HANDLE, &File::open("NUL")?)?;
        install(STD_OUTPUT_HANDLE, &redirect.prints)?;
        install(STD_ERROR_HANDLE, &redirect.prints)?;
        Ok(redirect)
    }

    /// The real stdin and stdout.
    pub fn protocol(&self) -> io::Result<(File, File)> {
        Ok((self.input.try_clone()?, self.output.try_clone()?))
    }
}

impl Drop for Redirect {
    fn drop(&mut self) {
        // Half a line that was printed meanwhile must not surface later. If it cannot leave, stdout stays redirected.
        if io::stdout().flush().is_ok() {
            install(STD_OUTPUT_HANDLE, &self.output).ok();
        }
        install(STD_INPUT_HANDLE, &self.input).ok();

        flush_own_lines(LAST_OUTPUT);
        // On a pipe this waits until everything has been read. The reader then needs a moment to queue it.
        self.prints.sync_all().ok();
        thread::sleep(Duration::from_millis(10));
        // If nobody reads stderr, it stays redirected, so that the program's last prints do not block its exit.
        if self.backlog.flush(LAST_OUTPUT) {
            install(STD_ERROR_HANDLE, &self.real_stderr).ok();
        }
    }
}

fn copy(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

fn install(which: STD_HANDLE, file: &File) -> io::Result<()> {
    let file = file.try_clone()?;
    // SAFETY: the handle is open, and is forgotten below, so it stays open for as long as the process may use it.
    if unsafe { SetStdHandle(which, file.as_raw_handle()) } == 0 {
        return Err(io::Error::last_os_error());
    }
    std::mem::forget(file);
    Ok(())
}

/// An anonymous pipe has no name to open it by.
pub(crate) fn reopen_nonblocking(_: &File) -> Option<File> {
    None
}

/// An anonymous pipe cannot be asked whether a write would block, so all writing is left to the writer's thread.
pub(crate) fn write_now(_: &File, _: &[u8]) -> usize {
    0
}

/// Only a write shows that an anonymous pipe's reader has gone.
pub(crate) fn has_reader(_: &File) -> bool {
    true
}

pub(crate) fn wait_until_ready(_: &File, _for_writing: bool) {
    thread::sleep(Duration::from_millis(1));
}

/// A pipe's size is fixed when it is made.
pub(crate) fn widen_pipe(_: &File, _: usize) {}
