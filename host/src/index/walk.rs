//! Reading a home from its timeline and what is held, as far as they reach.

use super::Index;
use super::held::Newest;
use crate::model::{ActivityId, Key, Position, Reader, Record, Result, Time, UserId};

/// One request's way through one reader's home.
pub struct Walk<'a> {
    index: &'a Index,
    reader: &'a Reader,
    as_of: Position,
    now: Time,
    /// The last timeline entry that was dealt with.
    passed: Option<ActivityId>,
    counted: bool,
    deepened: bool,
}

/// Part of a feed, with nothing left out of it. It may hold what does not belong there.
pub struct Stretch {
    pub records: Vec<Record>,
    /// Where it ends, inclusive; `None` at the end of the feed.
    pub end: Option<Key>,
}

/// What one look at the index gave.
struct Glimpse {
    ids: Vec<ActivityId>,
    reaches_start: bool,
    shallow: bool,
    held: Newest,
}

impl Index {
    /// `reader` must reflect at least `as_of`.
    pub fn walk<'a>(&'a self, reader: &'a Reader, as_of: Position, now: Time) -> Walk<'a> {
        Walk { index: self, reader, as_of, now, passed: None, counted: false, deepened: false }
    }
}

impl Walk<'_> {
    /// About `want` records from just below `before`, newest first; `None` where only SQL knows.
    pub async fn older(&mut self, before: Key, want: usize) -> Result<Option<Stretch>> {
        loop {
            let Some(glimpse) = self.when_hot(|walk| walk.glimpse(before, want)).await? else {
                return Ok(None);
            };
            if glimpse.held.floor >= before {
                return Ok(None);
            }
            if glimpse.ids.is_empty() && !glimpse.reaches_start {
                if !glimpse.shallow || std::mem::replace(&mut self.deepened, true) {
                    return Ok(None);
                }
                Box::pin(self.index.build(self.reader, self.as_of, self.index.limits.depth))
                    .await?;
                continue;
            }
            let passed = self.passed;
            match self.resolve(glimpse, before).await? {
                Some(stretch) => return Ok(Some(stretch)),
                None if passed == self.passed => return Ok(None),
                None => {}
            }
        }
    }

    /// The first `want` records to arrive after `after`, in that order; `None` where only SQL knows.
    pub async fn newer(&mut self, after: ActivityId, want: usize) -> Result<Option<Stretch>> {
        let arrivals = self.when_hot(|walk| {
            let state = walk.index.state.read();
            let pushed = state.seats.read(walk.reader.id, walk.now)?.arrivals(after);
            let held = state.held.arrivals(walk.reader, after);
            Some(pushed.zip(held).map(|(pushed, held)| pushed.chain(held).collect::<Vec<_>>()))
        });
        let Some(mut ids) = arrivals.await?.flatten() else { return Ok(None) };
        ids.sort_unstable();
        ids.dedup();
        let end = ids.get(want).and(ids.get(want - 1)).map(|id| Key { id: *id, ..Key::MIN });
        ids.truncate(want);
        Ok(Some(Stretch { records: self.index.records.get(&ids).await?, end }))
    }

    /// Runs `look`, which gives `None` unless the reader is hot, making them so if need be.
    async fn when_hot<T>(&mut self, look: impl Fn(&Self) -> Option<T>) -> Result<Option<T>> {
        let is_first_look = !std::mem::replace(&mut self.counted, true);
        if let Some(seen) = look(self) {
            self.index.counters.hot_reads.increment(is_first_look.into());
            return Ok(Some(seen));
        }
        if !is_first_look || self.reader.id == UserId::UNKNOWN {
            return Ok(None);
        }
        Box::pin(self.index.activate(self.reader, self.as_of)).await?;
        Ok(look(self))
    }

    fn glimpse(&self, before: Key, want: usize) -> Option<Glimpse> {
        let state = self.index.state.read();
        let timeline = state.seats.read(self.reader.id, self.now)?;
        let count =
            timeline.count_below(before, self.passed, |id| self.index.records.key_in_memory(id));
        Some(Glimpse {
            ids: timeline.newest_of(count, want),
            reaches_start: timeline.is_whole() && count <= want,
            shallow: timeline.is_shallow(),
            held: state.held.newest(self.reader, before, want),
        })
    }

    /// Loads and merges a glimpse; `None` if it turns out to hold nothing below `before`.
    async fn resolve(&mut self, glimpse: Glimpse, before: Key) -> Result<Option<Stretch>> {
        let mut records = self.index.records.get(&glimpse.ids).await?;
        let known = |record: &Record| (!record.entry.is_absent()).then_some(record.entry.key);
        let reach = records.iter().rev().find_map(known).unwrap_or(before);
        let end = if glimpse.reaches_start { Key::MIN } else { reach }.max(glimpse.held.floor);
        let dealt_with =
            records.iter().take_while(|record| known(record).is_none_or(|key| key >= end));
        self.passed = dealt_with.last().map(Record::id).or(self.passed);
        if end >= before {
            return Ok(None);
        }
        records.retain(|record| known(record).is_some_and(|key| (end..before).contains(&key)));

        let held: Vec<_> =
            glimpse.held.keys.iter().filter(|key| **key >= end).map(|key| key.id).collect();
        if !held.is_empty() {
            records.extend(
                self.index
                    .records
                    .get(&held)
                    .await?
                    .into_iter()
                    .filter(|record| known(record).is_some()),
            );
            records.sort_by_key(|it| std::cmp::Reverse(it.entry.key));
            records.dedup_by_key(|record| record.id());
        }
        Ok(Some(Stretch { records, end: Some(end).filter(|end| *end != Key::MIN) }))
    }
}
