//! Goes through a feed in order and keeps what the viewer gets: the candidates and visibility stages.

use super::cursor::{Cursor, Direction};
use super::replace::Replacements;
use super::{Candidate, Feeds, Selection, Source, Viewer};
use crate::index::{Stretch, Walk};
use crate::model::{ActivityId, Key, Outbox, Result, limits};
use crate::store::Arrival;

const STEP_CANDIDATES: usize = 2_048;

pub struct Scan<'a> {
    feeds: &'a Feeds,
    viewer: &'a Viewer,
    source: &'a Source,
    selection: &'a Selection,
    direction: Direction,
    /// Later arrivals are left to `newer`.
    last_id: ActivityId,
    /// When the cursor's mark was the newest arrival, or earlier.
    mark_moment: crate::model::Time,
    /// `None` where only SQL can answer.
    walk: Option<Walk<'a>>,
    replacements: Replacements,
    /// Found and not yet taken, in order.
    ahead: Vec<Candidate>,
    /// How far the feed has been examined; `None` once all of it has.
    reached: Option<Key>,
    examined: usize,
}

/// Consecutive candidates of a feed.
pub struct Window {
    pub candidates: Vec<Candidate>,
    /// Where the next window starts; `None` if there is none.
    pub end: Option<Key>,
}

impl<'a> Scan<'a> {
    pub fn new(
        feeds: &'a Feeds,
        viewer: &'a Viewer,
        source: &'a Source,
        selection: &'a Selection,
        cursor: &Cursor,
    ) -> Self {
        // One actor's outbox is a shorter way than the whole timeline.
        let by_timeline = matches!(source, Source::Home) && selection.actor.is_none();
        let (start, last_id) = match cursor.direction {
            Direction::Older => (
                selection.until.map_or(cursor.mark, |until| Key::first_at(until).min(cursor.mark)),
                cursor.arrived,
            ),
            Direction::Newer => (cursor.mark, viewer.arrived),
        };
        Self {
            feeds,
            viewer,
            source,
            selection,
            direction: cursor.direction,
            last_id,
            mark_moment: cursor.clock,
            walk: by_timeline.then(|| feeds.index.walk(&viewer.reader, viewer.as_of, viewer.now)),
            replacements: Replacements::default(),
            ahead: Vec::new(),
            reached: Some(start),
            examined: 0,
        }
    }

    pub fn has_budget(&self) -> bool {
        self.examined < limits::SCAN_CANDIDATES
    }

    /// The next `count` candidates, or as many as the feed and the budget allow.
    pub async fn peek(&mut self, count: usize) -> Result<&[Candidate]> {
        // One more than asked for tells whether the feed goes on.
        let mut step = 0;
        while self.ahead.len() <= count
            && self.has_budget()
            && let Some(from) = self.reached
        {
            step = (count + 1 - self.ahead.len()).max(step * 2).min(STEP_CANDIDATES);
            let stretch = self.next_stretch(from, step).await?;
            self.examined += stretch.records.len().max(1);
            self.reached = stretch.end.filter(|end| !self.is_past_the_last(*end));
            self.admit(stretch).await?;
        }
        Ok(&self.ahead[..count.min(self.ahead.len())])
    }

    pub async fn take(&mut self, count: usize) -> Result<Window> {
        let count = self.peek(count).await?.len();
        let rest = self.ahead.split_off(count);
        let candidates = std::mem::replace(&mut self.ahead, rest);
        let last = candidates.last().filter(|_| !self.ahead.is_empty());
        Ok(Window { end: last.map(|last| last.record.entry.key).or(self.reached), candidates })
    }

    fn is_past_the_last(&self, key: Key) -> bool {
        match self.direction {
            Direction::Older => self.selection.since.is_some_and(|since| key.time < since),
            Direction::Newer => key.id >= self.last_id,
        }
    }

    async fn next_stretch(&mut self, from: Key, want: usize) -> Result<Stretch> {
        if let Some(walk) = &mut self.walk {
            let stretch = match self.direction {
                Direction::Older => walk.older(from, want).await?,
                Direction::Newer => walk.newer(from.id, want).await?,
            };
            match stretch {
                Some(stretch) => return Ok(stretch),
                None => self.walk = None,
            }
        }
        Box::pin(self.pull(from, want)).await
    }

    async fn pull(&self, from: Key, want: usize) -> Result<Stretch> {
        let outboxes: Vec<_> = match (self.selection.actor, self.source) {
            (None, Source::Home) => self.viewer.reader.sources().collect(),
            (Some(user), Source::Home) | (_, &Source::User(user)) => vec![Outbox::of(user)],
            (_, Source::Hot(keys)) => return self.pick(keys, from).await,
        };
        let (store, narrowing) = (&self.feeds.store, self.selection.narrowing());
        let mut keys = match self.direction {
            Direction::Older => store.pull(&outboxes, &narrowing, from, want).await?,
            Direction::Newer => {
                let after = Arrival { id: from.id, moment: self.mark_moment };
                store.pull_arrivals(&outboxes, &narrowing, after, want).await?
            }
        };
        let end = keys.get(want - 1).copied();
        keys.dedup();
        let ids: Vec<_> = keys.iter().map(|key| key.id).collect();
        Ok(Stretch { records: self.feeds.index.records.get(&ids).await?, end })
    }

    /// All of `keys` that lie beyond `from`.
    async fn pick(&self, keys: &[Key], from: Key) -> Result<Stretch> {
        let beyond = keys.iter().filter(|key| self.direction.is_beyond(**key, from));
        let mut ids: Vec<_> = beyond.map(|key| key.id).collect();
        if self.direction == Direction::Newer {
            ids.sort_unstable();
        }
        Ok(Stretch { records: self.feeds.index.records.get(&ids).await?, end: None })
    }

    async fn admit(&mut self, stretch: Stretch) -> Result<()> {
        let mut records = stretch.records;
        records.retain(|record| record.id() <= self.last_id && self.selection.matches(record));
        let mut candidates = self.feeds.candidates(records).await?;
        match self.source {
            Source::Home => {
                candidates.retain(|candidate| self.viewer.gets_at_home(candidate).is_ok());
                self.replacements.remove_replaced(self.feeds, self.viewer, &mut candidates).await?;
            }
            Source::Hot(_) => candidates.retain(|candidate| self.viewer.gets_in_hot(candidate)),
            Source::User(user) => candidates.retain(|candidate| {
                self.viewer.may_see(candidate).is_ok() && candidate.record.is_on_feed_of(*user)
            }),
        }
        if self.ahead.is_empty() {
            self.ahead = candidates;
        } else {
            self.ahead.append(&mut candidates);
        }
        Ok(())
    }
}
