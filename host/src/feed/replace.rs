//! `merge.mode: replace`. The host applies it, as it reaches across windows.

use foldhash::HashMap;

use super::{Candidate, Feeds, Viewer};
use crate::model::{Key, Record, Result};

const CHAIN_STEP_KEYS: usize = 256;

/// The activities that were found, during one request, to replace others.
#[derive(Default)]
pub struct Replacements {
    by_chain: HashMap<u64, Vec<Record>>,
}

impl Replacements {
    /// Keeps only the candidates that nothing which the viewer may see replaces.
    pub async fn remove_replaced(
        &mut self,
        feeds: &Feeds,
        viewer: &Viewer,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        if candidates.iter().any(|candidate| candidate.record.entry.is_replaceable()) {
            Box::pin(self.find(feeds, viewer, candidates)).await?;
            candidates.retain(|candidate| !self.replace(&candidate.record));
        }
        Ok(())
    }

    fn replace(&self, record: &Record) -> bool {
        let newer = record.chain().and_then(|chain| self.by_chain.get(&chain));
        newer.is_some_and(|newer| newer.iter().any(|newer| newer.replaces(record)))
    }

    async fn find(
        &mut self,
        feeds: &Feeds,
        viewer: &Viewer,
        candidates: &[Candidate],
    ) -> Result<()> {
        let chained = candidates
            .iter()
            .filter_map(|candidate| Some((candidate.record.chain()?, &candidate.record)));
        let (chains, records): (Vec<u64>, Vec<&Record>) = chained.unzip();
        let heads = feeds.index.records.chain_heads(&chains).await?;
        for ((chain, record), head) in chains.into_iter().zip(records).zip(heads) {
            let (mut keys, mut is_last) = (head.0.to_vec(), head.is_whole());
            while !self.replace(record) {
                let newer = keys.iter().take_while(|key| **key > record.entry.key);
                let newer: Vec<_> = newer.map(|key| key.id).collect();
                let visible =
                    feeds.visible(viewer, &newer).await?.into_iter().map(|seen| seen.record);
                self.by_chain
                    .entry(chain)
                    .or_default()
                    .extend(visible.filter(|seen| seen.replaces(record)).take(1));
                if is_last || newer.len() < keys.len() || self.replace(record) {
                    break;
                }
                let before = keys.last().copied().unwrap_or(Key::MIN);
                keys = feeds.store.chains(&[chain], before, CHAIN_STEP_KEYS).await?.concat();
                is_last = keys.len() < CHAIN_STEP_KEYS;
            }
        }
        Ok(())
    }
}
