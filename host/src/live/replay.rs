//! The signals of a stretch of the log that is past.

use super::signal::Signals;
use crate::feed::Feeds;
use crate::model::{Position, Result};

/// A client that is further behind reloads its page.
const REPLAYED_CHANGES: u64 = 100_000;

impl Signals {
    /// Those after `from` and up to `to`, if this node still has the changes in memory.
    pub fn recent(feeds: &Feeds, from: Position, to: Position) -> Option<Self> {
        let mut signals = Self::default();
        let is_whole = feeds.recent.since(from, |position, change| {
            if position <= to {
                signals.add(position, change);
            }
        });
        is_whole.then_some(signals)
    }

    /// The same from memory or else the database; `None` if that is trimmed, or too far to go.
    pub async fn logged(feeds: &Feeds, mut from: Position, to: Position) -> Result<Option<Self>> {
        if to.0.saturating_sub(from.0) > REPLAYED_CHANGES {
            return Ok(None);
        }
        if let Some(signals) = Self::recent(feeds, from, to) {
            return Ok(Some(signals));
        }
        let mut signals = Self::default();
        while from < to {
            let commits = feeds.store.commits_beyond(from).await?;
            if commits.first().is_none_or(|first| first.start() > from) {
                return Ok(None);
            }
            let changes = commits.iter().flat_map(|commit| commit.positioned());
            changes
                .filter(|(position, _)| from < *position && *position <= to)
                .for_each(|(position, change)| signals.add(position, change));
            from = commits.last().map_or(to, |last| last.end.position);
        }
        Ok(Some(signals))
    }
}
