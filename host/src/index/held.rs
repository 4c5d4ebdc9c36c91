//! Activities that are not in their readers' timelines, and so are merged in at read time.

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;

use super::timeline::Run;
use crate::model::{ActivityId, Key, Outbox, Reader};

/// The room that a burst leaves behind.
const IDLE_CAPACITY_SOURCES: usize = 14;

#[derive(Default)]
pub struct Held {
    /// Awaiting fan-out; ascending.
    queued: HashMap<Outbox, VecDeque<Key>>,
    /// Left here by fan-out, as too costly to push.
    pulled: HashMap<Outbox, Pulled>,
    changed: BTreeSet<Outbox>,
}

struct Pulled {
    run: Run,
    /// Every pulled activity with a greater id is in the run.
    missing_through: ActivityId,
}

/// The newest held keys below some key.
pub struct Newest {
    /// In no order.
    pub keys: Vec<Key>,
    /// They are complete from here up.
    pub floor: Key,
}

impl Held {
    pub fn restore(pulled: Vec<(Outbox, Run)>, arrived: ActivityId) -> Self {
        let restore = |(outbox, run): (Outbox, Run)| {
            let missing_through = if run.whole { ActivityId(0) } else { arrived };
            (outbox, Pulled { run, missing_through })
        };
        Self { pulled: pulled.into_iter().map(restore).collect(), ..Self::default() }
    }

    pub fn hold(&mut self, outbox: Outbox, key: Key) {
        let keys = self.queued.entry(outbox).or_default();
        keys.insert(keys.partition_point(|held| *held <= key), key);
    }

    /// Call once fan-out has pushed the activity or kept it as pulled.
    pub fn release(&mut self, outbox: Outbox, key: Key) {
        let Some(keys) = self.queued.get_mut(&outbox) else { return };
        if let Ok(index) = keys.binary_search(&key) {
            keys.remove(index);
        }
        if keys.is_empty() {
            self.queued.remove(&outbox);
        }
        if self.queued.is_empty() {
            self.queued.shrink_to(IDLE_CAPACITY_SOURCES);
        }
    }

    pub fn keep_pulled(&mut self, outbox: Outbox, key: Key, depth: usize) {
        let empty = || Pulled {
            run: Run { keys: Vec::new(), whole: true },
            missing_through: ActivityId(0),
        };
        let Pulled { run, missing_through } = self.pulled.entry(outbox).or_insert_with(empty);
        match run.keys.binary_search(&key) {
            Ok(_) => {}
            Err(0) if !run.whole => *missing_through = key.id.max(*missing_through),
            Err(index) => run.keys.insert(index, key),
        }
        if run.keys.len() > depth {
            run.whole = false;
            *missing_through = run.keys.remove(0).id.max(*missing_through);
        }
        self.changed.insert(outbox);
    }

    pub fn pulled_sources(&self) -> usize {
        self.pulled.len()
    }

    /// The runs that changed since this was last called.
    pub fn take_changed(&mut self) -> Vec<(Outbox, Run)> {
        let run = |outbox| Some((outbox, self.pulled.get(&outbox)?.run.clone()));
        std::mem::take(&mut self.changed).into_iter().filter_map(run).collect()
    }

    pub fn mark_all_changed(&mut self) {
        self.changed.extend(self.pulled.keys());
    }

    /// Up to `want` keys below `before` from each of the reader's sources.
    pub fn newest(&self, reader: &Reader, before: Key, want: usize) -> Newest {
        let mut newest = Newest { keys: Vec::new(), floor: Key::MIN };
        let mut take = |below: &mut dyn DoubleEndedIterator<Item = &Key>, count: usize| {
            newest.keys.extend(below.rev().take(want));
            if count > want {
                newest.floor = newest.keys.last().map_or(before, |last| newest.floor.max(*last));
            }
        };
        for keys in of_reader(&self.queued, reader) {
            let count = keys.partition_point(|key| *key < before);
            take(&mut keys.range(..count), count);
        }
        let mut floor = Key::MIN;
        for Pulled { run, .. } in of_reader(&self.pulled, reader) {
            let count = run.keys.partition_point(|key| *key < before);
            take(&mut run.keys[..count].iter(), count);
            floor = floor.max(run.keys.first().copied().filter(|_| !run.whole).unwrap_or(Key::MIN));
        }
        Newest { floor: newest.floor.max(floor), ..newest }
    }

    /// The reader's held activities with an id above `after`; `None` if some may be missing.
    pub fn arrivals(&self, reader: &Reader, after: ActivityId) -> Option<Vec<ActivityId>> {
        if of_reader(&self.pulled, reader).any(|pulled| after < pulled.missing_through) {
            return None;
        }
        let pulled = of_reader(&self.pulled, reader).flat_map(|pulled| &pulled.run.keys);
        let keys = of_reader(&self.queued, reader).flatten().chain(pulled);
        Some(keys.map(|key| key.id).filter(|id| *id > after).collect())
    }
}

fn of_reader<'a, T>(
    by_outbox: &'a HashMap<Outbox, T>,
    reader: &'a Reader,
) -> impl Iterator<Item = &'a T> {
    // Whichever is quicker: to go through the map, or through the reader's sources.
    let is_small = by_outbox.is_empty() || by_outbox.capacity() * 4 < reader.following.len();
    let from_map =
        is_small.then(|| by_outbox.iter().filter(|(outbox, _)| reader.draws_from(**outbox)));
    let from_sources =
        (!is_small).then(|| reader.sources().filter_map(|outbox| by_outbox.get(&outbox)));
    from_map.into_iter().flatten().map(|(_, held)| held).chain(from_sources.into_iter().flatten())
}
