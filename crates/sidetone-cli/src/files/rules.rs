//! The ignore files of a tree, each read when it is first needed.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use ignore::{IncrementalIgnore, WalkBuilder};

pub const FILE_NAMES: [&str; 2] = [".gitignore", ".ignore"];

pub struct Rules {
    matcher: IncrementalIgnore,
    /// Directories that have passed [`Self::check`].
    checked: HashSet<PathBuf>,
}

impl Rules {
    /// In a repository the rules are Git's, with those above the root. Elsewhere `.gitignore` files still count, but
    /// only from the root down.
    pub fn new(root: &Path) -> Self {
        let in_repository = root.ancestors().any(|directory| directory.join(".git").exists());
        let mut builder = WalkBuilder::new(root);
        builder.current_dir(root).require_git(in_repository).parents(in_repository);
        Self { matcher: builder.build_matchers().remove(0), checked: HashSet::new() }
    }

    /// Where the rules cannot be read, they hide everything.
    pub fn allow(&mut self, path: &Path, is_directory: bool) -> bool {
        let are_readable = path.parent().is_none_or(|directory| self.check(directory).is_ok());
        are_readable && !self.matcher.matched(path, is_directory).is_ignore()
    }

    /// Fails if an ignore file in this directory or above it is a FIFO or a device, whose reading might never end.
    pub fn check(&mut self, directory: &Path) -> io::Result<()> {
        if self.checked.contains(directory) {
            return Ok(());
        }
        for ancestor in directory.ancestors().take_while(|ancestor| !self.checked.contains(*ancestor)) {
            for name in FILE_NAMES {
                let found = self.matcher.root().join(ancestor).join(name).metadata();
                if found.is_ok_and(|found| !found.is_file() && !found.is_dir()) {
                    return Err(io::Error::other(format!("its {name} is not a regular file")));
                }
            }
        }
        self.checked.insert(directory.into());
        Ok(())
    }
}
