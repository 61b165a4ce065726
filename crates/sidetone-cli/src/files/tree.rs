//! The served directory: which of its files are shown, and how one is opened without leaving it.
//!
//! Paths are relative to its root everywhere in this server.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::listings::{Entry, Listings};
use super::rules::Rules;
use super::uri::Uris;

pub struct Tree {
    root: PathBuf,
    /// The sealing key's file, if it is in the tree, which is never shown.
    private: Option<PathBuf>,
    /// The ignore files that have been read so far.
    rules: Mutex<Option<Rules>>,
    pub uris: Uris,
    listings: Listings,
}

impl Tree {
    /// `root` is canonical.
    pub fn new(root: PathBuf, private: Option<PathBuf>) -> Self {
        let private = private.and_then(|private| Some(private.canonicalize().ok()?.strip_prefix(&root).ok()?.into()));
        Self { uris: Uris::under(&root), root, private, rules: Mutex::default(), listings: Listings::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn shows_file(&self, path: &Path) -> bool {
        self.shows(path, false)
    }

    /// Whether the rules let a path be seen, whether or not anything is there.
    pub fn shows(&self, path: &Path, is_directory: bool) -> bool {
        // A rule such as `!*/` would bring these back.
        if path.iter().any(|name| name == ".git") || self.private.as_deref() == Some(path) {
            return false;
        }
        self.with_rules(|rules| rules.allow(path, is_directory))
    }

    /// A directory's entries in order, whether or not they are shown.
    pub fn entries(&self, directory: &Path) -> io::Result<Arc<[Entry]>> {
        self.with_rules(|rules| rules.check(directory))?;
        self.listings.of(&self.root.join(directory))
    }

    fn with_rules<T>(&self, ask: impl FnOnce(&mut Rules) -> T) -> T {
        ask(self.rules.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| Rules::new(&self.root)))
    }

    /// Makes the next question read the ignore files again.
    pub fn reload_rules(&self) {
        *self.rules.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Whether something has exactly this path: not through a link, and not by another spelling that the file system
    /// accepts, such as another case, which the ignore rules would not match.
    pub fn has(&self, path: &Path) -> bool {
        let whole = self.root.join(path);
        whole.canonicalize().is_ok_and(|real| real == whole)
    }

    /// Opens a regular file. Anything else is not found.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let file = self.open_without_links(path)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(ErrorKind::NotFound.into()) }
    }

    /// One name at a time, so that a link which is swapped in meanwhile is not followed either.
    #[cfg(unix)]
    fn open_without_links(&self, path: &Path) -> io::Result<File> {
        use rustix::fs::{Mode, OFlags, openat};

        // Opening a FIFO would otherwise wait for a writer.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = |parent: File, name| Ok(openat(&parent, name, flags, Mode::empty())?.into());
        path.iter().try_fold(File::open(&self.root)?, open)
    }

    #[cfg(not(unix))]
    fn open_without_links(&self, path: &Path) -> io::Result<File> {
        if self.has(path) { File::open(self.root.join(path)) } else { Err(ErrorKind::NotFound.into()) }
    }
}
