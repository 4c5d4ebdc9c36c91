//! `feedloom backup` and `feedloom restore`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::client::Connection;
use crate::node::{DATABASE_FILE, Folder};

const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";

#[derive(Args)]
pub struct Backup {
    /// Where to write the copy. It holds everyone's data, so only its owner may read it
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let response = self.connection.client()?.send("GET", "/v1/admin/backup", &[], &[])?;
        let bytes = write_whole(&self.file, response.into_body().into_reader())?;
        println!("Saved {} to {}", bytesize::ByteSize(bytes), self.file.display());
        Ok(())
    }
}

#[derive(Args)]
pub struct Restore {
    /// A file that `feedloom backup` wrote
    file: PathBuf,
    /// The data folder to make; it must hold no database
    #[arg(long, env = "FEEDLOOM_DATA", default_value = "feedloom-data", value_name = "DIR")]
    data: PathBuf,
}

impl Restore {
    pub fn run(self) -> Result<()> {
        let mut backup = File::open(&self.file)
            .with_context(|| format!("cannot read {}", self.file.display()))?;
        let mut header = [0; 32];
        let is_backup = backup.read_exact(&mut header).is_ok() && header.starts_with(SQLITE_HEADER);
        ensure!(is_backup, "{} is not a file that `feedloom backup` wrote", self.file.display());
        let (found, whole) = (backup.metadata()?.len(), declared_bytes(&header));
        ensure!(
            found >= whole,
            "{} is cut short: it has {found} of its {whole} bytes; copy it again",
            self.file.display()
        );
        let _folder = Folder::lock(&self.data)?;
        let database = self.data.join(DATABASE_FILE);
        ensure!(
            !database.exists() && !database.with_extension("db-wal").exists(),
            "{} already holds a database; move that folder away, or give another --data",
            self.data.display()
        );
        write_whole(&database, header.chain(backup))?;
        println!("Restored. Start it with: feedloom serve --data {}", self.data.display());
        Ok(())
    }
}

/// The length that a SQLite file's header gives it: its page size times its number of pages.
fn declared_bytes(header: &[u8; 32]) -> u64 {
    let pages = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
    u64::from(u16::from_be_bytes([header[16], header[17]])) * u64::from(pages)
}

/// The file appears complete and on disk, or not at all.
pub fn write_whole(file: &Path, mut content: impl Read) -> Result<u64> {
    let mut write = || -> Result<u64> {
        let mut partial =
            tempfile::NamedTempFile::new_in(std::path::absolute(file)?.with_file_name(""))?;
        let bytes = std::io::copy(&mut content, &mut partial)?;
        partial.as_file().sync_all()?;
        partial.persist(file)?;
        Ok(bytes)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
