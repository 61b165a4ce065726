//! The sealing key, which is kept in the user's state directory so that a cursor outlives the process.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use sha2::{Digest, Sha256};
use sidetone::SealingKey;

pub fn file() -> Option<PathBuf> {
    // Only Linux has a directory for state.
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("sidetone").join("sealing-key"))
}

/// Each served directory has a key of its own, made from the stored one, so that it refuses another's cursors.
pub fn for_root(root: &Path) -> SealingKey {
    let stored = stored().unwrap_or_else(|error| {
        tracing::warn!("cursors will not outlive this process: {error}");
        SealingKey::generate()
    });
    let digest = Sha256::new().chain_update(stored.expose()).chain_update(root.as_os_str().as_encoded_bytes());
    SealingKey::from_bytes(digest.finalize().into())
}

fn stored() -> Result<SealingKey> {
    let file = file().context("this user has no state directory")?;
    let load = || -> Result<SealingKey> {
        if !file.exists() {
            create(&file)?;
        }
        #[cfg(unix)]
        keep_private(&file)?;
        Ok(fs::read_to_string(&file)?.parse()?)
    };
    load().map_err(|error| anyhow!("{} cannot be used: {error}", file.display()))
}

/// Hosts start servers several at a time, so the file appears whole, and the first one to appear stays.
fn create(file: &Path) -> Result<()> {
    let directory = file.parent().context("it has no directory")?;
    let mut directories = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut directories, 0o700);
    directories.recursive(true).create(directory)?;

    // Only its owner can read a temporary file.
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    writeln!(draft, "{}", SealingKey::generate().expose())?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(refusal) if refusal.error.kind() != ErrorKind::AlreadyExists => Err(refusal.error.into()),
        _ => Ok(()),
    }
}

/// A key that was copied or restored may have lost its mode.
#[cfg(unix)]
fn keep_private(file: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;

    if fs::metadata(file)?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(file, fs::Permissions::from_mode(0o600))?;
    }
    Ok(())
}
