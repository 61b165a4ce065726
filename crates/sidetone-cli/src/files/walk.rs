//! Visits the files that are shown in the order of their paths, from any point on.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sidetone::Level;

use super::listings::Entry;
use super::tree::Tree;
use super::{Context, uri};

/// A handler's walk, from the path `from` on. It logs what it cannot read, and ends when the request does.
pub fn files<'a>(
    cx: &'a Context,
    from: &'a Path,
    mut enters: impl FnMut(&Path) -> bool,
) -> impl Iterator<Item = PathBuf> {
    Walk::new(&cx.state().tree, Path::new(""), from, move |directory| !cx.is_cancelled() && enters(directory))
        .take_while(|_| !cx.is_cancelled())
        .filter_map(|found| found.map_err(|(directory, error)| log_unreadable(cx, &directory, &error)).ok())
}

pub fn log_unreadable(cx: &Context, path: &Path, error: &io::Error) {
    cx.log(Level::Warning, format_args!("could not read {:?}: {error}", uri::display(path)));
}

/// Yields each file, and each directory that could not be read.
pub struct Walk<'a, F> {
    tree: &'a Tree,
    from: &'a Path,
    /// Asked before each directory is read.
    enters: F,
    /// The directory to read next.
    pending: Option<PathBuf>,
    open: Vec<OpenDirectory>,
}

struct OpenDirectory {
    path: PathBuf,
    entries: Arc<[Entry]>,
    next: usize,
}

impl<'a, F: FnMut(&Path) -> bool> Walk<'a, F> {
    /// Walks `top`. What comes before `from` is passed over without being read.
    pub fn new(tree: &'a Tree, top: &Path, from: &'a Path, enters: F) -> Self {
        Self { tree, from, enters, pending: Some(top.into()), open: Vec::new() }
    }

    fn enter(&mut self, path: &Path) -> io::Result<()> {
        let entries = self.tree.entries(path)?;
        let first_name = self.from.strip_prefix(path).ok().and_then(|rest| rest.iter().next());
        let next = first_name.map_or(0, |first| entries.partition_point(|entry| entry.name.as_os_str() < first));
        self.open.push(OpenDirectory { path: path.into(), entries, next });
        Ok(())
    }
}

impl<F: FnMut(&Path) -> bool> Iterator for Walk<'_, F> {
    type Item = Result<PathBuf, (PathBuf, io::Error)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(path) = self.pending.take()
                && (self.enters)(&path)
                && let Err(error) = self.enter(&path)
            {
                return Some(Err((path, error)));
            }
            let directory = self.open.last_mut()?;
            let Some(entry) = directory.entries.get(directory.next) else {
                self.open.pop();
                continue;
            };
            directory.next += 1;
            let path = directory.path.join(&entry.name);
            if !self.tree.shows(&path, entry.is_directory) {
                continue;
            }
            if entry.is_directory {
                self.pending = Some(path);
            } else if path.as_path() >= self.from {
                return Some(Ok(path));
            }
        }
    }
}
