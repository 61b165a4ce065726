//! Gives the protocol private copies of stdin and stdout, on Unix.
//!
//! Their flags are left alone, since `O_NONBLOCK` would be shared with whoever else holds them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::{dup2_stdin, dup2_stdout};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::stderr_unix::{begin_forwarding, end_forwarding};
use crate::support::panics;

/// What a pipe that is ready takes without blocking: `PIPE_BUF`.
const ALWAYS_FITS: usize = if cfg!(target_os = "linux") { 4_096 } else { 512 };

/// While this lives, the process's stdin is empty and its stdout is its stderr, and a stderr that nobody reads blocks
/// no writer.
pub(crate) struct Redirect {
    input: File,
    output: File,
}

impl Redirect {
    pub fn begin() -> io::Result<Self> {
        let redirect = Self { input: copy(io::stdin())?, output: copy(io::stdout())? };
        begin_forwarding(copy(io::stderr())?)?;
        dup2_stdin(File::open("/dev/null")?)?;
        dup2_stdout(io::stderr())?;
        Ok(redirect)
    }

    /// The real stdin and stdout. Children do not inherit them.
    pub fn protocol(&self) -> io::Result<(File, File)> {
        Ok((self.input.try_clone()?, self.output.try_clone()?))
    }
}

impl Drop for Redirect {
    fn drop(&mut self) {
        // Half a line that was printed meanwhile must not surface later. If it cannot leave, stdout stays redirected.
        if io::stdout().flush().is_ok() {
            dup2_stdout(&self.output).ok();
        }
        dup2_stdin(&self.input).ok();
        end_forwarding();
    }
}

fn copy(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

fn is_ready(file: impl AsFd, flags: PollFlags, timeout: Option<&Timespec>) -> bool {
    poll(&mut [PollFd::new(&file, flags)], timeout) == Ok(1)
}

/// The same pipe with flags of its own, on which a write never blocks. That is quicker than [`write_now`], above all before
/// Linux 6.4. It gives `None` for anything but a pipe on Linux, and for a pipe of another user.
pub(crate) fn reopen_nonblocking(file: &File) -> Option<File> {
    if !cfg!(target_os = "linux") || !file.metadata().ok()?.file_type().is_fifo() {
        return None;
    }
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
}

/// Writes as much as can be written without blocking, and says how much.
pub(crate) fn write_now(mut file: &File, bytes: &[u8]) -> usize {
    // Linux's pipes and sockets can do this in one call.
    #[cfg(target_os = "linux")]
    if let Ok(count) =
        rustix::io::pwritev2(file, &[io::IoSlice::new(bytes)], u64::MAX, rustix::io::ReadWriteFlags::NOWAIT)
    {
        return count;
    }
    let mut written = 0;
    while written < bytes.len() && is_ready(file, PollFlags::OUT, Some(&Timespec::default())) {
        match file.write(&bytes[written..bytes.len().min(written + ALWAYS_FITS)]) {
            Ok(count @ 1..) => written += count,
            _ => break,
        }
    }
    written
}

/// Has the current runtime watch a file for input. It gives `None` where the runtime cannot, as for a regular file.
#[allow(unsafe_code, reason = "tokio has no safe way to watch a descriptor that stays blocking")]
pub(crate) fn watch_for_input(file: Arc<File>) -> Option<AsyncFd<Arc<File>>> {
    // SAFETY: the `Arc` that the result owns keeps the descriptor open, and nothing puts another file in its place.
    let register = || unsafe { AsyncFd::register_with_interest(file, Interest::READABLE) };
    // tokio panics where a runtime was built without its I/O driver.
    panics::catch(register).ok()?.ok()
}

/// Reads what is there, and fails with `WouldBlock` if nothing is.
pub(crate) fn read_now(mut file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    // Linux's pipes and sockets can do this in one call.
    #[cfg(target_os = "linux")]
    match rustix::io::preadv2(file, &mut [io::IoSliceMut::new(buffer)], u64::MAX, rustix::io::ReadWriteFlags::NOWAIT) {
        Ok(count) => return Ok(count),
        Err(rustix::io::Errno::AGAIN) => return Err(io::ErrorKind::WouldBlock.into()),
        Err(_) => {}
    }
    if is_ready(file, PollFlags::IN, Some(&Timespec::default())) {
        file.read(buffer)
    } else {
        Err(io::ErrorKind::WouldBlock.into())
    }
}

/// Waits until one of the two has something to read, or a signal arrives.
pub(crate) fn wait_for_either(first: impl AsFd, second: impl AsFd) {
    poll(&mut [PollFd::new(&first, PollFlags::IN), PollFd::new(&second, PollFlags::IN)], None).ok();
}

/// Whether the other end of an output is still open.
pub(crate) fn has_reader(file: &File) -> bool {
    let mut watched = [PollFd::new(file, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_err()
        || !watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

/// For a descriptor that the parent made non-blocking.
pub(crate) fn wait_until_ready(file: &File, for_writing: bool) {
    is_ready(file, if for_writing { PollFlags::OUT } else { PollFlags::IN }, None);
}

/// Asks for a pipe to hold more. That fails on anything else, and past the user's allowance, which does no harm.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only Linux can do it"))]
pub(crate) fn widen_pipe(file: &File, bytes: usize) {
    #[cfg(target_os = "linux")]
    rustix::pipe::fcntl_setpipe_size(file, bytes).ok();
}
