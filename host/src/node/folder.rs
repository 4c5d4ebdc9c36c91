//! The data folder.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::access::{key_from, new_key};
use crate::config::BACKUP_SCRATCH;

pub const DATABASE_FILE: &str = "feedloom.db";

/// A data folder that no other process is using, for as long as this lives.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Creates the folder if need be, for its owner only.
    pub fn lock(path: &Path) -> Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let lock =
            builder.recursive(true).create(path).and_then(|()| File::create(path.join("lock")));
        let lock =
            lock.with_context(|| format!("cannot write to the data folder {}", path.display()))?;
        match lock.try_lock() {
            Ok(()) => remove_scratch(path).map(|()| Self { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!(
                "the data folder {} is in use by another server; stop that one, or give another --data",
                path.display()
            ),
            Err(TryLockError::Error(cause)) => Err(cause).context("cannot lock the data folder"),
        }
    }

    /// The `given` key or else the folder's own, which is made on first use: from the
    /// `shared_secret` of a cluster, so that all its nodes make the same.
    pub fn admin_key(&self, given: Option<&str>, shared_secret: Option<&[u8]>) -> Result<String> {
        let file = self.path.join("admin.key");
        let key = match given {
            Some(key) => key.to_owned(),
            None => {
                if !file.exists() {
                    // A temporary file is readable by its owner only, and appears whole or not at all.
                    let mut new = tempfile::NamedTempFile::new_in(&self.path)?;
                    writeln!(new, "{}", shared_secret.map_or_else(new_key, key_from))?;
                    new.as_file().sync_all()?;
                    new.persist(&file)?;
                }
                tracing::info!("the admin key is in {}", file.display());
                fs::read_to_string(&file)
                    .with_context(|| format!("cannot read {}", file.display()))?
            }
        };
        ensure!(
            !key.trim().is_empty(),
            "the admin key is empty; set FEEDLOOM_ADMIN_KEY to a secret, or unset it"
        );
        Ok(key.trim().to_owned())
    }
}

/// A backup that a crash cut short is a copy of the database that no erasure would reach.
fn remove_scratch(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        let is_scratch = entry.file_name().to_string_lossy().starts_with(BACKUP_SCRATCH);
        if is_scratch && entry.path().is_dir() {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}
