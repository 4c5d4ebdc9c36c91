//! The entries that all timelines share, held once per node.

use std::sync::Arc;

use crate::cache::{Cache, Cached, Loader, Place, Recent, preload_bytes};
use crate::config::{Part, Settings};
use crate::model::{Activity, ActivityId, Change, Commit, Happened, Key, Position, Record, Result};
use crate::store::Store;

/// Members of a chain of replacement that are cached. The newest nearly always decides.
const CHAIN_HEAD_KEYS: usize = 8;
/// A node that is far behind has better things to do than to load every entry.
const PRIMED_RECORDS: usize = 2_000;

pub struct Records {
    store: Store,
    records: Loader<Record>,
    chains: Loader<ChainHead>,
}

/// The newest keys of a chain of replacement, newest first.
#[derive(Clone)]
pub struct ChainHead(pub Arc<[Key]>);

impl ChainHead {
    pub fn is_whole(&self) -> bool {
        self.0.len() < CHAIN_HEAD_KEYS
    }
}

impl Records {
    pub(super) fn new(store: &Store, recent: &Arc<Recent>, settings: &Settings) -> Self {
        Self {
            store: store.clone(),
            records: Loader::new("entry", settings.budget_bytes(Part::Entries), 16, recent),
            chains: Loader::new("chain", settings.budget_bytes(Part::Minor), 40, recent),
        }
    }

    pub fn caches(&self) -> [&dyn Cache; 2] {
        [&self.records, &self.chains]
    }

    /// One record per id, in order; [`Record::absent`] where there is no such activity.
    pub async fn get(&self, ids: &[ActivityId]) -> Result<Vec<Record>> {
        let places: Vec<_> = ids.iter().map(|id| Place::at(id.dense())).collect();
        let load = |missing: Vec<usize>| async move {
            self.store
                .records(&missing.into_iter().map(|index| ids[index]).collect::<Vec<_>>())
                .await
        };
        self.records.get(&places, load).await
    }

    pub async fn get_one(&self, id: ActivityId) -> Result<Record> {
        Ok(self.get(&[id]).await?.pop().unwrap_or_else(|| Record::absent(id)))
    }

    /// An activity's key, if that is known without a load.
    pub(super) fn key_in_memory(&self, id: ActivityId) -> Option<Key> {
        let key = |record: &Record| (!record.entry.is_absent()).then_some(record.entry.key);
        self.records.peek(Place::at(id.dense()), key).flatten()
    }

    pub fn prime(&self, created: &[Activity]) {
        let placed = |activity: &Activity| {
            (Place::at(activity.record.id().dense()), activity.record.clone())
        };
        self.records.prime(created.iter().map(placed).collect());
    }

    /// Loads what other nodes published, in one query, ahead of the readers who are about to ask.
    /// Call it just before applying `commits`.
    pub async fn prime_published(&self, commits: &[Commit]) -> Result<()> {
        let changes = commits.iter().flat_map(|commit| &commit.changes);
        let published = changes.filter_map(|change| match change {
            Change::Activity(it) if it.happened == Happened::Published => Some(it.key.id),
            _ => None,
        });
        let missing = published.filter(|id| self.key_in_memory(*id).is_none());
        let ids: Vec<_> = missing.rev().take(PRIMED_RECORDS).collect();
        let records = ids.iter().zip(self.store.records(&ids).await?);
        self.records.prime(records.map(|(id, record)| (Place::at(id.dense()), record)).collect());
        Ok(())
    }

    /// Drops a record that was found to be behind the database.
    pub fn forget(&self, id: ActivityId) {
        self.records.forget(id.dense());
    }

    pub async fn chain_heads(&self, chains: &[u64]) -> Result<Vec<ChainHead>> {
        let places: Vec<_> = chains.iter().map(|chain| Place::at(*chain)).collect();
        let load = |missing: Vec<usize>| async move {
            let chains: Vec<_> = missing.into_iter().map(|index| chains[index]).collect();
            let heads = self.store.chains(&chains, Key::MAX, CHAIN_HEAD_KEYS).await?;
            Ok(heads.into_iter().map(|keys| ChainHead(keys.into())).collect())
        };
        self.chains.get(&places, load).await
    }
}

impl Cached for Record {
    #[inline]
    fn preload(&self) -> usize {
        let counts = preload_bytes(self.counts().json_members().as_bytes());
        counts ^ self.entry.actor.0 as usize ^ self.details().topics.len()
    }

    fn heap_bytes(&self) -> usize {
        Record::heap_bytes(self)
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        match change {
            Change::Activity(change) => [Some(change.key.id.dense()), None],
            Change::Count { activity, .. } => [Some(activity.dense()), None],
            _ => [None; 2],
        }
    }

    fn apply(&mut self, _key: u64, _position: Position, change: &Change) -> bool {
        match change {
            Change::Activity(change) => change.is_creation() && !self.entry.is_absent(),
            Change::Count { kind, total, .. } => {
                self.set_counts(self.counts().with(kind, *total));
                true
            }
            _ => true,
        }
    }
}

impl Cached for ChainHead {
    fn heap_bytes(&self) -> usize {
        16 + size_of_val(&*self.0)
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        let Change::Activity(change) = change else { return [None; 2] };
        [change.chains.first().copied(), change.chains.get(1).copied()]
    }
}
