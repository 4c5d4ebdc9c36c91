//! The index files. They hold only numbers, and can be deleted at any time.
//!
//! Each flush is one sorted table, added atomically with its checkpoint. The change log is the
//! write-ahead log, so `fjall`'s own journal stays empty.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use fjall::config::FilterPolicy;
use fjall::{Database, Keyspace, KeyspaceCreateOptions, Slice};
use serde::{Deserialize, Serialize};

use super::block::{self, Block};
use super::timeline::Run;
use crate::config::{Part, Settings};
use crate::model::{Key, Mark, Outbox, UserId};
use crate::store::Store;

/// A timeline's blocks are folded into one, and trimmed, at one flush in this many.
const FOLD_EVERY_FLUSHES: u64 = 32;
/// Further behind than this, starting cold is quicker than replaying the log.
const REPLAY_CHANGES: u64 = 2_000_000;
const FORMAT: u8 = 1;

const CHECKPOINT: u8 = 0;
const SEATS: u8 = 1;
const PULLED: u8 = 2;
const TIMELINES: u8 = 3;

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    format: u8,
    epoch: u32,
    mark: Mark,
    flushes: u64,
}

pub struct Files {
    keyspace: Keyspace,
    /// Dropping it stops compaction and unlocks the folder.
    _database: Database,
    flushes: AtomicU64,
}

/// What one flush does to one reader's timeline.
pub struct TimelineUpdate<'a> {
    pub reader: UserId,
    /// A new start, or `Some(None)` to remove the timeline.
    pub start: Option<Option<&'a [u8]>>,
    pub appended: &'a [Key],
}

/// What the files held at start-up.
#[derive(Default)]
pub struct Restored {
    /// The log must be applied from here.
    pub mark: Mark,
    /// The checkpoint of files that were given up because the log does not pass through it.
    pub stranded: Option<Mark>,
    pub(super) files: Option<Files>,
    pub(super) seat_pages: Vec<(usize, Vec<u8>)>,
    pub(super) pulled: Vec<(Outbox, Run)>,
}

impl Restored {
    pub(super) fn folder(settings: &Settings) -> PathBuf {
        settings.data.join("index")
    }

    /// Reads the files. If they are missing, damaged or of another history, every reader is cold.
    pub async fn open(store: &Store, settings: &Settings) -> crate::model::Result<Self> {
        let (folder, cache_bytes) = (Self::folder(settings), settings.budget_bytes(Part::Minor));
        let (last, epoch) = (store.last_mark().await?, store.identity().epoch);
        let read =
            tokio::task::spawn_blocking(move || Self::read(&folder, cache_bytes, epoch)).await;
        let mut stranded = None;
        let cause = match read.map_err(anyhow::Error::from).flatten() {
            Err(cause) => cause,
            Ok(found) if store.commits_after(found.mark).await?.is_none() => {
                stranded = Some(found.mark);
                anyhow::anyhow!("the change log does not pass through their checkpoint")
            }
            Ok(found) if last.position.0.saturating_sub(found.mark.position.0) > REPLAY_CHANGES => {
                anyhow::anyhow!("they are too far behind the database")
            }
            Ok(found) => return Ok(found),
        };
        if last != Mark::default() {
            tracing::warn!(
                cause = format!("{cause:#}"),
                "rebuilding the index files from the database"
            );
        }
        Ok(Self { mark: last, stranded, ..Self::default() })
    }

    fn read(folder: &Path, cache_bytes: usize, epoch: u32) -> Result<Self> {
        anyhow::ensure!(folder.exists(), "they are missing");
        let files = Files::open(folder, cache_bytes)?;
        let stored = files.keyspace.get([CHECKPOINT])?.context("they have no checkpoint")?;
        let checkpoint: Checkpoint = postcard::from_bytes(&stored)?;
        anyhow::ensure!(checkpoint.format == FORMAT, "they are of another version");
        anyhow::ensure!(checkpoint.epoch == epoch, "they belong to another database");
        files.flushes.store(checkpoint.flushes, Ordering::Relaxed);
        let mut restored = Self { mark: checkpoint.mark, ..Self::default() };
        for row in files.keyspace.range([SEATS]..[TIMELINES]) {
            let (key, value) = row.into_inner()?;
            let number = u64::from_be_bytes(*key.last_chunk().context("a key is too short")?);
            if key[0] == SEATS {
                restored.seat_pages.push((number as usize, value.to_vec()));
            } else {
                restored
                    .pulled
                    .push((Outbox(number), block::decode_run(&value).context("a run is damaged")?));
            }
        }
        Ok(Self { files: Some(files), ..restored })
    }
}

fn numbered(part: u8, number: u64) -> Vec<u8> {
    [&[part][..], &number.to_be_bytes()].concat()
}

fn timeline_prefix(reader: UserId) -> [u8; 5] {
    let [a, b, c, d] = reader.0.to_be_bytes();
    [TIMELINES, a, b, c, d]
}

impl Files {
    fn open(folder: &Path, cache_bytes: usize) -> Result<Self> {
        let database =
            Database::builder(folder).cache_size(cache_bytes as u64).worker_threads(1).open()?;
        // Timelines are read by prefix, which no filter helps.
        let options = || KeyspaceCreateOptions::default().filter_policy(FilterPolicy::disabled());
        let keyspace = database.keyspace("timelines", options)?;
        Ok(Self { keyspace, _database: database, flushes: AtomicU64::new(0) })
    }

    /// Empty files, in place of whatever the folder held.
    pub fn create(folder: &Path, cache_bytes: usize) -> Result<Self> {
        if folder.exists() {
            std::fs::remove_dir_all(folder)?;
        }
        Self::open(folder, cache_bytes)
    }

    /// The reader's timeline as of the checkpoint, if they have one.
    pub fn timeline(&self, reader: UserId, depth: usize) -> Result<Option<Run>> {
        fold(&self.blocks(reader)?, &[], depth)
    }

    fn blocks(&self, reader: UserId) -> Result<Vec<(Slice, Slice)>> {
        Ok(self
            .keyspace
            .prefix(timeline_prefix(reader))
            .map(fjall::Guard::into_inner)
            .collect::<Result<_, _>>()?)
    }

    /// Adds what `fill` writes, with the checkpoint `mark`, durably and all at once.
    pub fn flush(
        &self,
        epoch: u32,
        mark: Mark,
        fill: impl FnOnce(&mut Flush<'_>) -> Result<()>,
    ) -> Result<()> {
        let flushes = self.flushes.fetch_add(1, Ordering::Relaxed) + 1;
        let mut table = self.keyspace.start_ingestion()?;
        table.write(
            [CHECKPOINT],
            postcard::to_stdvec(&Checkpoint { format: FORMAT, epoch, mark, flushes })?,
        )?;
        let mut write = |key: &[u8], value: Option<&[u8]>| match value {
            Some(value) => Ok(table.write(key, value)?),
            None => Ok(table.write_tombstone(key)?),
        };
        fill(&mut Flush { files: self, write: &mut write, number: flushes })?;
        Ok(table.finish()?)
    }
}

/// One run out of a timeline's blocks and some more keys; `None` if the blocks have no start.
fn fold(blocks: &[(Slice, Slice)], more: &[Key], depth: usize) -> Result<Option<Run>> {
    let (mut start, mut appended) = (None, more.to_vec());
    for (_, stored) in blocks {
        match block::decode(stored).context("a block is damaged")? {
            Block::Run(run) => start = Some(run),
            Block::Appended(keys) => appended.extend(keys),
        }
    }
    start.iter_mut().for_each(|run| run.merge(appended.drain(..), depth));
    Ok(start)
}

/// Writes a key's value, or removes the key.
type WriteRow<'a> = dyn FnMut(&[u8], Option<&[u8]>) -> Result<()> + 'a;

/// One table in the making. Call its methods in their order here, each in ascending order.
pub struct Flush<'a> {
    files: &'a Files,
    write: &'a mut WriteRow<'a>,
    number: u64,
}

impl Flush<'_> {
    pub fn seats(&mut self, page: usize, days: &[u8]) -> Result<()> {
        (self.write)(&numbered(SEATS, page as u64), Some(days))
    }

    pub fn pulled(&mut self, outbox: Outbox, run: &Run) -> Result<()> {
        (self.write)(&numbered(PULLED, outbox.0), Some(&block::encode_run(run)))
    }

    pub fn timeline(&mut self, update: &TimelineUpdate<'_>, depth: usize) -> Result<()> {
        let TimelineUpdate { reader, start, appended } = *update;
        let key = [&timeline_prefix(reader)[..], &self.number.to_be_bytes()].concat();
        if start.is_none()
            && !(self.number + u64::from(reader.0)).is_multiple_of(FOLD_EVERY_FLUSHES)
        {
            return (self.write)(&key, Some(&block::encode_appended(appended.iter().copied())));
        }
        let old = self.files.blocks(reader)?;
        let run = match start {
            Some(Some(start)) => fold(&[(Slice::empty(), start.into())], appended, depth)?,
            Some(None) => None,
            None => fold(&old, appended, depth)?,
        };
        old.into_iter().try_for_each(|(key, _)| (self.write)(&key, None))?;
        run.map_or(Ok(()), |run| (self.write)(&key, Some(&block::encode_run(&run))))
    }
}
