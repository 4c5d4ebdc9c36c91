//! Making a reader hot: from the index files if they are warm, else from the outboxes in SQL.

use super::timeline::{Run, Timeline};
use super::{Index, State, block, new_follower};
use crate::model::{Change, Key, Position, Reader, Result, Time};
use crate::store::Narrowing;

/// Entries in a cold reader's first timeline. It is built deeper if they read on.
const FIRST_DEPTH_ENTRIES: usize = 256;

impl Index {
    /// `reader` must reflect at least `as_of`. If a race spoils the timeline, they stay as they were.
    pub(super) async fn activate(&self, reader: &Reader, as_of: Position) -> Result<()> {
        if self.load_warm(reader, as_of).await {
            self.counters.warm_reads.increment(1);
            return Ok(());
        }
        self.counters.cold_reads.increment(1);
        self.build(reader, as_of, FIRST_DEPTH_ENTRIES.min(self.limits.depth)).await
    }

    pub(super) async fn build(&self, reader: &Reader, as_of: Position, depth: usize) -> Result<()> {
        let sources: Vec<_> = reader.sources().collect();
        let mut keys = self.store.pull(&sources, &Narrowing::NONE, Key::MAX, depth).await?;
        keys.reverse();
        let mut run = Run { whole: keys.len() < depth, keys };

        let mut state = self.state.write();
        let Some(raced) = self.raced_with(reader, as_of) else { return Ok(()) };
        run.merge(raced, self.limits.depth);
        if !state.seats.is_active(reader.id) {
            reader.following.iter().for_each(|source| state.followers.add(*source, reader.id));
        }
        state.unflushed.set_timeline(reader.id, block::encode_run(&run));
        self.make_hot(&mut state, reader, &run);
        if state.unflushed.fullness(self.limits.unflushed_bytes) > 0 {
            self.flush_wanted.notify_one();
        }
        Ok(())
    }

    /// Returns whether the reader is now hot.
    async fn load_warm(&self, reader: &Reader, as_of: Position) -> bool {
        // A flush that ends during the load takes away what the files were to be added to.
        for _attempt in 0..3 {
            let (generation, unflushed) = {
                let state = self.state.read();
                if !state.seats.is_active(reader.id) {
                    return false;
                }
                let unflushed = state.unflushed_parts().find_map(|part| part.timeline(reader.id));
                (state.generation, unflushed.map(|stored| block::decode_run(stored?)))
            };
            let stored = match unflushed {
                Some(run) => run,
                None => self.read_files(reader.id).await,
            };
            let Some(mut run) = stored else { return false };

            let mut state = self.state.write();
            if state.generation != generation {
                continue;
            }
            if !state.seats.is_active(reader.id) || self.raced_with(reader, as_of).is_none() {
                return false;
            }
            let pushed = state.unflushed_parts().flat_map(|part| part.pushed_to(reader));
            run.merge(pushed, self.limits.depth);
            self.make_hot(&mut state, reader, &run);
            return true;
        }
        false
    }

    fn make_hot(&self, state: &mut State, reader: &Reader, run: &Run) {
        let timeline = Timeline::new(run, state.newest_id, self.limits.depth);
        state.seats.make_hot(reader.id, timeline, Time::now());
    }

    /// What reached the reader's sources after `as_of`; `None` if they may have gained a source.
    fn raced_with(&self, reader: &Reader, as_of: Position) -> Option<Vec<Key>> {
        let (mut keys, mut followed) = (Vec::new(), false);
        let caught_up = self.recent.since(as_of, |_, change| match change {
            Change::Activity(change)
                if change.added_outboxes().any(|outbox| reader.draws_from(outbox)) =>
            {
                keys.push(change.key);
            }
            _ => {
                followed |= new_follower(change).is_some_and(|(follower, _)| follower == reader.id)
            }
        });
        (caught_up && !followed).then_some(keys)
    }
}
