//! A blocking read that another thread can end.
//!
//! Only a signal ends a read of a pipe. SIGURG is the one to use, since a process ignores it by default. The descriptor is
//! first pointed at `/dev/null`, so a read finds its end whether the signal restarts it or it had not yet begun.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};

pub(crate) struct InterruptibleFile {
    copy: File,
    null: File,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The thread that is in `read`.
    reader: Option<Thread>,
    is_interrupted: bool,
}

/// A `pthread_t`, which is a pointer on some systems and so could not be shared as it is.
type Thread = usize;

impl InterruptibleFile {
    /// It must be called within a runtime, which installs the signal's handler beside any that the program has.
    pub fn new(file: &File) -> io::Result<Self> {
        // On macOS, `dup2` waits for the read that it is meant to end.
        if !cfg!(target_os = "linux") {
            return Err(io::ErrorKind::Unsupported.into());
        }
        // The handler stays when its listener is dropped.
        drop(signal(SignalKind::from_raw(libc::SIGURG))?);
        Ok(Self { copy: file.try_clone()?, null: File::open("/dev/null")?, state: Mutex::default() })
    }

    /// Waits for input. It fails with `WouldBlock` once it has been interrupted, and on a thread that could not be.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        thread_local!(static THREAD: Option<Thread> = this_thread_if_it_takes_the_signal());
        let thread = THREAD.with(|thread| *thread).ok_or(io::ErrorKind::WouldBlock)?;
        self.state.lock().reader = Some(thread);
        let outcome = rustix::io::read(&self.copy, buffer);
        let mut state = self.state.lock();
        state.reader = None;
        match outcome {
            Ok(0) if state.is_interrupted => Err(io::ErrorKind::WouldBlock.into()),
            outcome => Ok(outcome?),
        }
    }

    /// Ends the read that is under way, and every later one. No input is lost, and the original file is not affected.
    #[allow(unsafe_code, reason = "std can neither replace a descriptor that is in use nor signal a thread")]
    pub fn interrupt(&self) {
        let mut state = self.state.lock();
        state.is_interrupted = true;
        // SAFETY: `self` owns both descriptors, and both stay open.
        unsafe { libc::dup2(self.null.as_raw_fd(), self.copy.as_raw_fd()) };
        if let Some(reader) = state.reader {
            // SAFETY: the thread is alive, since it cannot leave `read` while the lock is held.
            unsafe { libc::pthread_kill(reader as libc::pthread_t, libc::SIGURG) };
        }
    }
}

/// Some programs block every signal on all their threads but one.
#[allow(unsafe_code, reason = "std can neither name a thread nor read its signal mask")]
fn this_thread_if_it_takes_the_signal() -> Option<Thread> {
    // SAFETY: all zeros is a valid `sigset_t`. With no new mask, the call only writes the current one into it.
    unsafe {
        let mut blocked: libc::sigset_t = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        (libc::sigismember(&blocked, libc::SIGURG) == 0).then(|| libc::pthread_self() as Thread)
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

    #[tokio::test]
    async fn an_interruption_ends_a_read_whenever_it_comes_and_takes_no_input() {
        for (mut from, mut to) in channels() {
            for round in 0..500 {
                let file = InterruptibleFile::new(&from).unwrap();
                let outcome = thread::scope(|scope| {
                    let reader = scope.spawn(|| file.read(&mut [0]));
                    // It comes before the read, as that begins, or well into it.
                    while round % 3 > 0 && file.state.lock().reader.is_none() {
                        thread::yield_now();
                    }
                    if round % 3 == 2 {
                        thread::sleep(std::time::Duration::from_micros(100));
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

    #[tokio::test]
    async fn until_then_it_gives_the_input_and_its_end() {
        for (from, mut to) in channels() {
            let file = InterruptibleFile::new(&from).unwrap();
            to.write_all(b"line").unwrap();
            drop(to);
            assert_eq!(file.read(&mut [0; 8]).unwrap(), 4);
            assert_eq!(file.read(&mut [0; 8]).unwrap(), 0);
        }
    }
}
