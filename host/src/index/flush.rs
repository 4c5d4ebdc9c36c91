//! Write-combining: pushes gather in memory, and go to the files as one block per reader.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::files::{Files, TimelineUpdate};
use super::timeline::Run;
use super::{Index, State};
use crate::model::{Key, Mark, Outbox, Position, Reader, UserId};

/// Loading a warm reader looks through every unflushed push, and a restart replays them.
const UNFLUSHED_PUSHES: usize = 32_768;
/// What an insert takes while a flush sorts them by reader.
const BYTES_PER_INSERT: usize = 8;

/// One activity that went to the timelines of many.
pub struct Push {
    pub key: Key,
    pub outbox: Outbox,
    pub to_owner: bool,
    /// Shared with the follower map, so that noting a push copies nothing.
    pub followers: Arc<Vec<UserId>>,
}

impl Push {
    pub fn inserts(&self) -> usize {
        self.followers.len() + usize::from(self.to_owner)
    }

    fn readers(&self) -> impl Iterator<Item = UserId> {
        self.followers.iter().copied().chain(self.to_owner.then(|| self.outbox.owner()))
    }
}

/// What the files do not have yet.
#[derive(Default)]
pub struct Unflushed {
    pushes: Vec<Push>,
    /// Timelines that were built anew, or (`None`) given up.
    starts: BTreeMap<UserId, Option<Vec<u8>>>,
    inserts: usize,
    start_bytes: usize,
}

impl Unflushed {
    pub fn add_push(&mut self, push: Push) {
        if push.inserts() > 0 {
            self.inserts += push.inserts();
            self.pushes.push(push);
        }
    }

    pub fn set_timeline(&mut self, reader: UserId, start: Vec<u8>) {
        self.start_bytes += start.capacity();
        self.starts.insert(reader, Some(start));
    }

    pub fn remove_timeline(&mut self, reader: UserId) {
        self.starts.insert(reader, None);
    }

    /// `Some` if this, rather than the files, says how the reader's timeline starts.
    pub fn timeline(&self, reader: UserId) -> Option<Option<&[u8]>> {
        self.starts.get(&reader).map(Option::as_deref)
    }

    pub fn pushed_to(&self, reader: &Reader) -> impl Iterator<Item = Key> {
        // Nearly every push is from some other source, and this rules most of them out at once.
        let mut may_be_source = [false; 4_096];
        reader.sources().for_each(|outbox| may_be_source[outbox.owner().0 as usize % 4_096] = true);
        let is_for_reader = move |push: &&Push| {
            may_be_source[push.outbox.owner().0 as usize % 4_096] && reader.draws_from(push.outbox)
        };
        self.pushes.iter().filter(is_for_reader).map(|push| push.key)
    }

    /// 1 when it is time to flush; 2 or more when fan-out must wait for that.
    pub fn fullness(&self, budget_bytes: usize) -> usize {
        let bytes = self.inserts * BYTES_PER_INSERT + self.start_bytes;
        (bytes / budget_bytes.max(1 << 16)).max(self.pushes.len() / UNFLUSHED_PUSHES)
    }

    /// Visits each reader that has anything here, in ascending order.
    fn by_reader(
        &self,
        mut visit: impl FnMut(&TimelineUpdate<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        const NO_PUSH: u64 = u32::MAX as u64;
        let mut pushes: Vec<&Push> = self.pushes.iter().collect();
        pushes.sort_by_key(|push| push.key);
        let keys: Vec<Key> = pushes.iter().map(|push| push.key).collect();
        let pair = |reader: UserId, push: u64| u64::from(reader.0) << 32 | push;
        let mut pairs = Vec::with_capacity(self.inserts + self.starts.len());
        for (push, number) in pushes.iter().zip(0..) {
            pairs.extend(push.readers().map(|reader| pair(reader, number)));
        }
        pairs.extend(self.starts.keys().map(|reader| pair(*reader, NO_PUSH)));
        pairs.sort_unstable();
        let mut appended = Vec::new();
        for of_one in pairs.chunk_by(|one, other| one >> 32 == other >> 32) {
            let reader = UserId((of_one[0] >> 32) as u32);
            appended.clear();
            appended.extend(of_one.iter().filter_map(|pair| keys.get(*pair as u32 as usize)));
            visit(&TimelineUpdate { reader, start: self.timeline(reader), appended: &appended })?;
        }
        Ok(())
    }
}

/// Everything that one flush writes, taken at one moment.
struct Snapshot {
    mark: Mark,
    seat_pages: Vec<(usize, Vec<u8>)>,
    pulled: Vec<(Outbox, Run)>,
    unflushed: Arc<Unflushed>,
}

impl Snapshot {
    fn write(&self, files: &Files, epoch: u32, depth: usize) -> anyhow::Result<()> {
        files.flush(epoch, self.mark, |flush| {
            self.seat_pages.iter().try_for_each(|(page, days)| flush.seats(*page, days))?;
            self.pulled.iter().try_for_each(|(outbox, run)| flush.pulled(*outbox, run))?;
            self.unflushed.by_reader(|update| flush.timeline(update, depth))
        })
    }
}

impl State {
    /// Newest first.
    pub(super) fn unflushed_parts(&self) -> impl Iterator<Item = &Unflushed> {
        std::iter::once(&self.unflushed).chain(self.in_flush.as_deref())
    }

    /// `None` if the files have it all already.
    fn begin_flush(&mut self, into_new_files: bool) -> Option<Snapshot> {
        if into_new_files {
            self.held.mark_all_changed();
            self.seats.mark_all_changed();
        }
        let snapshot = Snapshot {
            mark: self.fanned_out(),
            seat_pages: self.seats.take_changed_pages(),
            pulled: self.held.take_changed(),
            unflushed: Arc::new(std::mem::take(&mut self.unflushed)),
        };
        let is_empty = !into_new_files
            && self.flushed == Some(snapshot.mark)
            && snapshot.seat_pages.is_empty()
            && snapshot.pulled.is_empty()
            && snapshot.unflushed.pushes.is_empty()
            && snapshot.unflushed.starts.is_empty();
        self.in_flush = (!is_empty).then(|| snapshot.unflushed.clone());
        (!is_empty).then_some(snapshot)
    }
}

impl Index {
    /// Waits for the flush interval, or until enough has gathered, and then flushes.
    pub async fn flush_when_due(&self) {
        let _ =
            tokio::time::timeout(self.limits.flush_interval, self.flush_wanted.notified()).await;
        self.flush().await;
    }

    /// Where a restart would begin to replay the log.
    pub fn checkpoint(&self) -> Option<Position> {
        self.state.read().flushed.map(|mark| mark.position)
    }

    /// Writes all that has gathered. If that fails, the files are given up and later made anew:
    /// their readers turn out cold, and no answer changes.
    ///
    /// It must not be cancelled unless the process is ending.
    pub async fn flush(&self) {
        let _flushing = self.flushing.lock().await;
        let old_files = self.files.read().clone();
        let Some(snapshot) = self.state.write().begin_flush(old_files.is_none()) else { return };
        let (mark, inserts) = (snapshot.mark, snapshot.unflushed.inserts);
        let (folder, cache_bytes) = (self.folder.clone(), self.limits.files_cache_bytes);
        let (epoch, depth, is_new) =
            (self.store.identity().epoch, self.limits.depth, old_files.is_none());
        let written = tokio::task::spawn_blocking(move || {
            let files =
                old_files.map_or_else(|| Files::create(&folder, cache_bytes).map(Arc::new), Ok)?;
            snapshot.write(&files, epoch, depth).map(|()| files)
        });
        match written.await.map_err(anyhow::Error::from).flatten() {
            Ok(files) => {
                self.counters.persisted_inserts.increment(inserts as u64);
                if is_new {
                    *self.files.write() = Some(files);
                }
            }
            Err(cause) => self.give_up_files(&cause),
        }
        let flushed = {
            let mut state = self.state.write();
            state.generation += 1;
            state.flushed = Some(mark);
            state.in_flush.take()
        };
        drop(flushed);
    }

    /// Lets go of the files, for another index to use their folder.
    pub async fn close_files(&self) {
        let files = self.files.write().take();
        let _ = tokio::task::spawn_blocking(move || drop(files)).await;
    }

    pub(super) async fn read_files(&self, reader: UserId) -> Option<Run> {
        let (files, depth) = (self.files.read().clone()?, self.limits.depth);
        let read = tokio::task::spawn_blocking(move || files.timeline(reader, depth)).await;
        read.map_err(anyhow::Error::from)
            .flatten()
            .inspect_err(|cause| self.give_up_files(cause))
            .ok()?
    }

    fn give_up_files(&self, cause: &anyhow::Error) {
        tracing::warn!(
            cause = format!("{cause:#}"),
            "rebuilding the index files from the database"
        );
        let files = self.files.write().take();
        // Closing waits for compaction.
        tokio::task::spawn_blocking(move || drop(files));
    }
}
