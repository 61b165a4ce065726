//! A directory's entries in order. Large directories are remembered, since a walk comes back to them for each page.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fs, io};

/// A directory with fewer entries is cheap to read again.
const LARGE: usize = 2_000;
const MAX_REMEMBERED: usize = 8;
/// The coarsest timestamps in use. Within this time a directory can change again and keep its timestamp.
const TIMESTAMP_GRAIN: Duration = Duration::from_secs(2);

/// A regular file or a directory. Links, devices, sockets and FIFOs are left out.
pub struct Entry {
    pub name: OsString,
    pub is_directory: bool,
}

#[derive(Default)]
pub struct Listings(Mutex<VecDeque<Remembered>>);

struct Remembered {
    directory: PathBuf,
    modified: SystemTime,
    entries: Arc<[Entry]>,
}

impl Listings {
    pub fn of(&self, directory: &Path) -> io::Result<Arc<[Entry]>> {
        let modified = fs::metadata(directory)?.modified()?;
        if let Some(known) = self.lock().iter().find(|known| known.directory == directory && known.modified == modified)
        {
            return Ok(known.entries.clone());
        }
        let has_settled = modified.elapsed().is_ok_and(|age| age > TIMESTAMP_GRAIN);
        let entries = read(directory)?;
        if entries.len() >= LARGE && has_settled {
            let mut remembered = self.lock();
            remembered.retain(|known| known.directory != directory);
            remembered.push_front(Remembered { directory: directory.into(), modified, entries: entries.clone() });
            remembered.truncate(MAX_REMEMBERED);
        }
        Ok(entries)
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Remembered>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn read(directory: &Path) -> io::Result<Arc<[Entry]>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        // An entry that has no type has just been removed.
        if let Some(kind) = entry.file_type().ok().filter(|kind| kind.is_file() || kind.is_dir()) {
            entries.push(Entry { name: entry.file_name(), is_directory: kind.is_dir() });
        }
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(entries.into())
}
