//! One reader's timeline in memory, at four bytes an entry.

use crate::model::{ActivityId, Key, Time};

/// Entries by which a timeline grows and is trimmed, so that neither happens at every insert.
const STEP_ENTRIES: usize = 32;
/// How far below the newest id a timeline's offsets start; the rest of their range is for new ids.
const IDS_BEHIND: u64 = 3 << 30;

/// Keys in ascending order, complete from the first of them on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub keys: Vec<Key>,
    /// Complete from the start of history.
    pub whole: bool,
}

impl Run {
    /// Adds keys in any order, keeping only the newest `depth` and none from below the run.
    pub fn merge(&mut self, more: impl IntoIterator<Item = Key>, depth: usize) {
        let floor = self.keys.first().copied().filter(|_| !self.whole).unwrap_or(Key::MIN);
        self.keys.extend(more.into_iter().filter(|key| *key >= floor));
        self.keys.sort();
        self.keys.dedup();
        let surplus = self.keys.len().saturating_sub(depth);
        self.keys.drain(..surplus);
        self.whole &= surplus == 0;
    }
}

/// The newest part of a feed: every pushed activity from its oldest entry on, in key order.
///
/// It holds no times. Where order cannot be told from the shared entries in memory, it gives up
/// its older part, which the database can always supply.
pub struct Timeline {
    /// Oldest first; each is an id less `base`.
    offsets: Vec<u32>,
    newest: Key,
    base: u64,
    /// No entry is older than this.
    oldest_time: Time,
    /// Every activity with a greater id is here.
    missing_through: ActivityId,
    whole: bool,
    /// The database could extend it.
    shallow: bool,
}

impl Timeline {
    /// `arrived` is the newest id that `run` may have left out.
    pub fn new(run: &Run, arrived: ActivityId, depth: usize) -> Self {
        let mut timeline = Self {
            offsets: Vec::with_capacity(run.keys.len().next_multiple_of(STEP_ENTRIES)),
            newest: Key::MIN,
            base: arrived.0.saturating_sub(IDS_BEHIND),
            oldest_time: run.keys.first().map_or(Key::MIN.time, |key| key.time),
            missing_through: if run.whole { ActivityId(0) } else { arrived },
            whole: run.whole,
            shallow: false,
        };
        run.keys.iter().for_each(|key| timeline.insert(*key, depth, |_| None));
        timeline.shallow = run.keys.len() < depth && !run.whole;
        timeline
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.offsets.capacity() * size_of::<u32>()
    }

    pub fn is_whole(&self) -> bool {
        self.whole
    }

    pub fn is_shallow(&self) -> bool {
        self.shallow
    }

    #[inline]
    pub fn insert(&mut self, key: Key, depth: usize, key_of: impl Fn(ActivityId) -> Option<Key>) {
        match self.offset(key.id) {
            Some(offset) if key > self.newest => {
                self.make_room(depth);
                self.offsets.push(offset);
                self.newest = key;
            }
            Some(offset) => self.insert_late(key, offset, depth, key_of),
            None => {
                self.newest = self.newest.max(key);
                self.cut(self.len());
                self.leave_out(key.id);
                self.shallow = true;
            }
        }
    }

    #[cold]
    fn insert_late(
        &mut self,
        key: Key,
        offset: u32,
        depth: usize,
        key_of: impl Fn(ActivityId) -> Option<Key>,
    ) {
        if key.time < self.oldest_time && !self.whole {
            return self.leave_out(key.id);
        }
        if self.offsets.contains(&offset) {
            return;
        }
        self.make_room(depth);
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match key_of(self.id(self.offsets[middle])) {
                Some(there) if there < key => low = middle + 1,
                Some(_) => high = middle,
                None => {
                    self.cut(middle + 1);
                    self.shallow = true;
                    (low, high) = (0, high - middle - 1);
                }
            }
        }
        if low > 0 || self.whole {
            self.offsets.insert(low, offset);
            self.oldest_time = self.oldest_time.min(key.time);
        } else {
            self.leave_out(key.id);
        }
    }

    #[inline]
    fn make_room(&mut self, depth: usize) {
        if self.offsets.len() == self.offsets.capacity() || self.len() >= depth + depth / 32 {
            self.trim_or_grow(depth);
        }
    }

    #[cold]
    fn trim_or_grow(&mut self, depth: usize) {
        if self.len() >= depth {
            self.cut(self.len() + 1 - depth);
            self.shallow = false;
        }
        if self.offsets.len() == self.offsets.capacity() {
            self.offsets.reserve_exact(STEP_ENTRIES.max(self.len() / 16));
        }
    }

    /// Drops the oldest `count` entries.
    fn cut(&mut self, count: usize) {
        if let Some(greatest) = self.offsets.drain(..count).max() {
            self.leave_out(self.id(greatest));
        }
    }

    fn leave_out(&mut self, id: ActivityId) {
        self.whole = false;
        self.missing_through = self.missing_through.max(id);
    }

    fn offset(&self, id: ActivityId) -> Option<u32> {
        id.0.checked_sub(self.base)?.try_into().ok()
    }

    fn id(&self, offset: u32) -> ActivityId {
        ActivityId(self.base + u64::from(offset))
    }

    /// A number of oldest entries that includes all those below `before`: exactly those, if that
    /// can be told. `passed` is an entry known not to be below it.
    pub fn count_below(
        &self,
        before: Key,
        passed: Option<ActivityId>,
        key_of: impl Fn(ActivityId) -> Option<Key>,
    ) -> usize {
        if before > self.newest {
            return self.len();
        }
        if before.time < self.oldest_time {
            return 0;
        }
        let index_of = |id| {
            let offset = self.offset(id)?;
            self.offsets.iter().rposition(|held| *held == offset)
        };
        if let Some(index) = index_of(before.id).or_else(|| passed.and_then(index_of)) {
            return index;
        }
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match key_of(self.id(self.offsets[middle])) {
                Some(there) if there >= before => high = middle,
                _ => low = middle + 1,
            }
        }
        high
    }

    /// Up to `want` of the oldest `count` entries, newest first.
    pub fn newest_of(&self, count: usize, want: usize) -> Vec<ActivityId> {
        self.offsets[count.saturating_sub(want)..count]
            .iter()
            .rev()
            .map(|offset| self.id(*offset))
            .collect()
    }

    /// Every entry with an id above `after`, in no order; `None` if some may be missing.
    pub fn arrivals(&self, after: ActivityId) -> Option<impl Iterator<Item = ActivityId>> {
        let ids = self.offsets.iter().map(|offset| self.id(*offset));
        (after >= self.missing_through).then(|| ids.filter(move |id| *id > after))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_timeline_is_always_the_newest_part_of_what_was_inserted(
            inserts in prop::collection::vec((0..40_i64, 0..12_u8), 0..120),
            depth in 1..50_usize,
        ) {
            let keys: Vec<Key> = inserts.iter().zip(1..)
                .map(|((time, _), id)| Key { time: Time(*time), id: ActivityId(id) })
                .collect();
            let key_of = |id: ActivityId| {
                let index = id.0 as usize - 1;
                (inserts[index].1 > 0).then(|| keys[index])
            };
            let mut timeline = Timeline::new(&Run { keys: vec![], whole: true }, ActivityId(0), depth);
            for count in 1..=keys.len() {
                timeline.insert(keys[count - 1], depth, key_of);
                timeline.insert(keys[count / 2], depth, key_of);
                let mut newest_first = keys[..count].to_vec();
                newest_first.sort_by(|one, other| other.cmp(one));
                let (held, left_out) = newest_first.split_at(timeline.len());
                let ids: Vec<_> = held.iter().map(|key| key.id).collect();
                prop_assert_eq!(timeline.newest_of(timeline.len(), usize::MAX), ids);
                prop_assert!(left_out.is_empty() || !timeline.is_whole());
                prop_assert!(left_out.iter().all(|key| key.id <= timeline.missing_through));
                let before = Key::first_at(Time(20));
                let below = held.iter().filter(|key| **key < before).count();
                prop_assert!(timeline.count_below(before, None, key_of) >= below);
            }
        }
    }
}
