//! Removes every trace of deleted rows from the embedded database's files.
//!
//! `secure_delete` zeroes a row where it is deleted. Two other copies can remain: in the
//! write-ahead log, and in the unused middle of a page that the row was moved out of when a B-tree
//! was balanced. SQLite clears the second only by `VACUUM`, which stops all writes for as long as
//! it takes, so those bytes are zeroed here. SQLite never reads them, so a crash midway is harmless.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Store;
use super::sql::{Connection, sql};
use crate::model::{Error, Result};

/// Pages that are zeroed while writes wait.
const STEP_PAGES: usize = 1_024;
const SHORT_READ: Duration = Duration::from_millis(50);
const SEARCH_PAGES: u64 = 16_384;
/// From here on, the page number that starts an overflow page can look like a B-tree page's type.
const TELLABLE_PAGES: u64 = 2 << 24;

/// The database file. Closing it would release SQLite's own locks on it, so it is opened once.
#[derive(Clone, Default)]
pub struct OpenFile(Arc<Mutex<Option<File>>>);

#[derive(Clone)]
struct Pages {
    file: OpenFile,
    path: String,
    page_bytes: usize,
}

impl Store {
    /// Gives false if a reader still holds an old snapshot.
    pub(super) async fn scrub(&self) -> Result<bool> {
        if self.is_shared() {
            return Ok(true);
        }
        let mut connection = self.own_connection().await?;
        let outcome = self.scrub_through(&mut connection).await;
        connection.close().await?;
        outcome
    }

    async fn scrub_through(&self, connection: &mut Connection) -> Result<bool> {
        sql("PRAGMA busy_timeout = 200").run(connection.db()).await?;
        if self.hold_writes_on_empty_log(connection).await?.is_none() {
            return Ok(false);
        }
        let (path, page_bytes, count, auto_vacuum): (_, _, u64, bool) =
            sql("SELECT file, page_size, page_count, auto_vacuum
                 FROM pragma_database_list, pragma_page_size, pragma_page_count, pragma_auto_vacuum
                 WHERE name = 'main'")
            .one(connection.db())
            .await?;
        if auto_vacuum || count >= TELLABLE_PAGES {
            tracing::warn!("only VACUUM can clear the last traces of erased rows in this database");
            return Ok(true);
        }
        let (pages, mut soiled) = (Pages { file: self.file.clone(), path, page_bytes }, Vec::new());
        // The first page holds the schema.
        for first in (1..count).step_by(SEARCH_PAGES as usize) {
            let end = count.min(first + SEARCH_PAGES);
            soiled.extend(pages.visit((first..end).collect(), false).await?);
            while soiled.len() >= STEP_PAGES || end == count && !soiled.is_empty() {
                let step = soiled.split_off(soiled.len().saturating_sub(STEP_PAGES));
                let Some(_held) = self.hold_writes_on_empty_log(connection).await? else {
                    return Ok(false);
                };
                pages.visit(step, true).await?;
            }
        }
        Ok(true)
    }

    /// While the guard lives the file has every page's only copy: emptying the log also makes
    /// each connection drop its cache.
    async fn hold_writes_on_empty_log(
        &self,
        connection: &mut Connection,
    ) -> Result<Option<impl Sized + use<'_>>> {
        // These stall nobody. They leave little for the next, or show that a reader is in its way.
        let passive = || sql("PRAGMA wal_checkpoint(PASSIVE)");
        let (_, logged, copied): (i64, i64, i64) = passive().one(connection.db()).await?;
        if copied < logged {
            tokio::time::sleep(SHORT_READ).await;
            let (.., later): (i64, i64, i64) = passive().one(connection.db()).await?;
            if later == copied {
                return Ok(None);
            }
        }
        let held = self.queue.hold().await;
        let busy: bool = sql("PRAGMA wal_checkpoint(TRUNCATE)").one(connection.db()).await?;
        Ok((!busy).then_some(held))
    }
}

impl Pages {
    /// Gives those of the pages, counted from 0, that had anything in their unused middle.
    async fn visit(&self, numbers: Vec<u64>, zero: bool) -> Result<Vec<u64>> {
        let pages = self.clone();
        let visit = tokio::task::spawn_blocking(move || pages.visit_now(numbers, zero));
        visit.await.map_err(Error::internal)?.map_err(Error::internal)
    }

    fn visit_now(&self, numbers: Vec<u64>, zero: bool) -> io::Result<Vec<u64>> {
        let mut file = self.file.0.lock();
        let file = match &mut *file {
            Some(file) => file,
            unopened => unopened.insert(File::options().read(true).write(true).open(&self.path)?),
        };
        let (mut page, zeros) = (vec![0; self.page_bytes], vec![0; self.page_bytes]);
        let (length, mut soiled) = (file.metadata()?.len(), Vec::new());
        for number in numbers {
            let start = number * self.page_bytes as u64;
            // The pages at the end may be in the log as yet.
            if start + self.page_bytes as u64 > length {
                continue;
            }
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut page)?;
            let Some(gap) = unused(&page).filter(|gap| page[gap.clone()] != zeros[gap.clone()])
            else {
                continue;
            };
            if zero {
                file.seek(SeekFrom::Start(start + gap.start as u64))?;
                file.write_all(&zeros[gap])?;
            }
            soiled.push(number);
        }
        if zero {
            file.sync_data()?;
        }
        Ok(soiled)
    }
}

/// The bytes between a B-tree page's cell pointers and its cells; `None` for other pages.
fn unused(page: &[u8]) -> Option<Range<usize>> {
    let number = |at: usize| Some(usize::from(u16::from_be_bytes(*page.get(at..)?.first_chunk()?)));
    let header_bytes = match page.first()? {
        2 | 5 => 12,
        10 | 13 => 8,
        _ => return None,
    };
    let (start, end) = (header_bytes + 2 * number(3)?, number(5)?);
    (start < end && end <= page.len()).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Budget, Location};

    #[tokio::test]
    async fn copies_that_secure_delete_leaves_are_zeroed_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let budget = Budget { pages_bytes: 8 << 20, names_bytes: 0 };
        let (store, _commits) = Store::open(&Location::Sqlite(path.clone()), budget).await.unwrap();
        let mut writer = store.connector.connect().await.unwrap();
        for statement in [
            "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 20000)
             INSERT INTO users (id, name) SELECT n,
                 (n * 2654435761 % 4294967296) || iif(n % 2, '-ERASED', '-kept') FROM up",
            "UPDATE users SET profile = hex(zeroblob(3000)) WHERE id % 1000 = 0",
            "DELETE FROM users WHERE id % 2",
            "PRAGMA wal_checkpoint(TRUNCATE)",
        ] {
            sql(statement).run(writer.db()).await.unwrap();
        }
        let has_traces = || {
            let bytes = std::fs::read(&path).unwrap();
            String::from_utf8_lossy(&bytes).contains("ERASED")
        };
        assert!(has_traces(), "SQLite now clears these by itself");

        assert!(store.scrub().await.unwrap());
        // A connection that had the pages in its cache must not write the copies back.
        for statement in ["UPDATE users SET name = upper(name)", "PRAGMA wal_checkpoint(TRUNCATE)"]
        {
            sql(statement).run(writer.db()).await.unwrap();
        }
        assert!(!has_traces());
        let check: String = sql("PRAGMA integrity_check").one(writer.db()).await.unwrap();
        let totals = sql("SELECT count(*), sum(length(profile)) FROM users").one(writer.db()).await;
        assert_eq!((&*check, totals.unwrap()), ("ok", (10_000_i64, 120_000_i64)));
    }
}
