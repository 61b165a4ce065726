//! A blocking read that another thread can end.
//!
//! Only a signal ends a read of a pipe. SIGURG is the one to use, since a process ignores it by default. The descriptor is
//! first pointed at `/dev/null`, so a read finds its end whether the signal restarts it or it had not yet begun.

#![allow(unsafe_code, reason = "std can neither signal a thread nor replace a descriptor that is in use")]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use parking_lot::{Mutex, MutexGuard};

use super::signals::disposition;

pub(crate) struct InterruptibleFile {
    copy: File,
    null: File,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The `pthread_t` of the latest reader. On some systems that is a pointer, which could not be shared as it is.
    thread: Option<usize>,
    is_reading: bool,
    is_interrupted: bool,
}

impl InterruptibleFile {
    /// It gives `None` unless this is Linux, and the program has no use of its own for the signal.
    pub fn new(file: &File) -> Option<Self> {
        // On macOS, `dup2` waits for the read that it is meant to end.
        if !cfg!(target_os = "linux") || !claim_signal() {
            return None;
        }
        Some(Self { copy: file.try_clone().ok()?, null: File::open("/dev/null").ok()?, state: Mutex::default() })
    }

    /// Waits for input. It fails with `WouldBlock` once it has been interrupted, and on a thread that could not be.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: it has no precondition.
        let thread = Some(unsafe { libc::pthread_self() } as usize);
        let mut state = self.state.lock();
        if state.thread != thread && is_signal_blocked() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        state.thread = thread;
        state.is_reading = true;
        let outcome = MutexGuard::unlocked(&mut state, || rustix::io::read(&self.copy, &mut *buffer));
        state.is_reading = false;
        match outcome {
            Ok(0) if state.is_interrupted => Err(io::ErrorKind::WouldBlock.into()),
            outcome => Ok(outcome?),
        }
    }

    /// Ends the read that is under way, and every later one. No input is lost, and the original file is not affected.
    pub fn interrupt(&self) {
        let mut state = self.state.lock();
        state.is_interrupted = true;
        // SAFETY: `self` owns both descriptors, and both stay open.
        unsafe { libc::dup2(self.null.as_raw_fd(), self.copy.as_raw_fd()) };
        if let Some(thread) = state.thread.filter(|_| state.is_reading) {
            // The program may have reset the signal meanwhile. If it has installed a handler, that does as well as ours.
            claim_signal();
            // SAFETY: the thread is alive, since it cannot leave `read` while the lock is held.
            unsafe { libc::pthread_kill(thread as libc::pthread_t, libc::SIGURG) };
        }
    }
}

/// Gives SIGURG a handler that does nothing, since an ignored signal interrupts nothing. It says whether the signal is ours.
///
/// Another handler is left alone. Go's runtime has one, in any program that links a library written in Go.
fn claim_signal() -> bool {
    extern "C" fn do_nothing(_: libc::c_int) {}
    static HANDLER: extern "C" fn(libc::c_int) = do_nothing;

    let current = disposition(libc::SIGURG);
    if current != libc::SIG_DFL && current != libc::SIG_IGN {
        return current == HANDLER as libc::sighandler_t;
    }
    // SAFETY: all zeros is a valid `sigaction`, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = HANDLER as libc::sighandler_t;
        action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGURG, &action, std::ptr::null_mut()) == 0
    }
}

/// Some programs block every signal on all their threads but one.
fn is_signal_blocked() -> bool {
    // SAFETY: all zeros is a valid `sigset_t`. With no new mask, the call only writes the current one into it.
    unsafe {
        let mut blocked: libc::sigset_t = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        libc::sigismember(&blocked, libc::SIGURG) != 0
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{Read, Write};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::thread;

    use super::*;

    /// The reading and the writing ends of a pipe, and of a socket, which is what hosts on Node give a server.
    fn channels() -> [(File, File); 2] {
        let files = |from: OwnedFd, to: OwnedFd| (File::from(from), File::from(to));
        let (pipe, socket) = (io::pipe().unwrap(), UnixStream::pair().unwrap());
        [files(pipe.0.into(), pipe.1.into()), files(socket.0.into(), socket.1.into())]
    }

    #[test]
    fn an_interruption_ends_a_read_whenever_it_comes_even_after_a_reset_of_the_signal() {
        for (mut from, mut to) in channels() {
            for round in 0..500 {
                let file = InterruptibleFile::new(&from).unwrap();
                let outcome = thread::scope(|scope| {
                    let reader = scope.spawn(|| file.read(&mut [0]));
                    // It comes before the read, as that begins, or well into it.
                    while round % 3 > 0 && !file.state.lock().is_reading {
                        thread::yield_now();
                    }
                    if round % 3 == 2 {
                        thread::sleep(std::time::Duration::from_micros(100));
                    }
                    if round % 5 == 0 {
                        // SAFETY: it installs no handler.
                        unsafe { libc::signal(libc::SIGURG, libc::SIG_DFL) };
                    }
                    file.interrupt();
                    reader.join().unwrap()
                });
                assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::WouldBlock);

                to.write_all(b"x").unwrap();
                assert_eq!(file.read(&mut [0]).unwrap_err().kind(), io::ErrorKind::WouldBlock);
                assert_eq!(from.read(&mut [0; 2]).unwrap(), 1);
            }
        }
    }

    #[test]
    fn until_then_it_gives_the_input_and_its_end() {
        for (from, mut to) in channels() {
            let file = InterruptibleFile::new(&from).unwrap();
            to.write_all(b"line").unwrap();
            drop(to);
            assert_eq!(file.read(&mut [0; 8]).unwrap(), 4);
            assert_eq!(file.read(&mut [0; 8]).unwrap(), 0);
        }
    }
}
