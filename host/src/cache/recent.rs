use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::watch;

use crate::model::{ActivityId, Change, Commit, Position};

/// About 32,000 usual changes.
const KEPT_BYTES: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(5);

/// How far this node has applied the log, and the last changes in it.
///
/// They make a load safe against the changes that race with it. Note [`Self::applied`] before
/// reading SQL. Then, holding the lock of what you install into, replay [`Self::since`] that.
/// A change is recorded here before it is applied anywhere, so it is met either then or later.
pub struct Recent {
    ring: RwLock<Ring>,
    applied: AtomicU64,
    applied_watch: watch::Sender<Position>,
    arrived: AtomicU64,
}

struct Ring {
    changes: VecDeque<Change>,
    bytes: usize,
    end: Position,
}

impl Recent {
    pub fn new(applied: Position, arrived: ActivityId) -> Self {
        let ring = RwLock::new(Ring { changes: VecDeque::new(), bytes: 0, end: applied });
        Self {
            ring,
            applied: applied.0.into(),
            applied_watch: watch::Sender::new(applied),
            arrived: arrived.0.into(),
        }
    }

    /// Every change up to here is reflected everywhere on this node.
    pub fn applied(&self) -> Position {
        Position(self.applied.load(Ordering::Acquire))
    }

    /// The newest activity that is applied.
    pub fn arrived(&self) -> ActivityId {
        ActivityId(self.arrived.load(Ordering::Acquire))
    }

    /// Call before applying `commit`.
    pub fn record(&self, commit: &Commit) {
        let mut ring = self.ring.write();
        while ring.bytes > KEPT_BYTES
            && let Some(oldest) = ring.changes.pop_front()
        {
            ring.bytes -= bytes_of(&oldest);
        }
        ring.bytes += commit.changes.iter().map(bytes_of).sum::<usize>();
        ring.changes.extend(commit.changes.iter().cloned());
        ring.end = commit.end.position;
    }

    /// Call after applying `commit`.
    pub fn settle(&self, commit: &Commit) {
        let newest = commit.changes.iter().filter_map(|change| match change {
            Change::Activity(change) if change.is_creation() => Some(change.key.id.0),
            _ => None,
        });
        self.arrived.fetch_max(newest.max().unwrap_or(0), Ordering::Release);
        self.applied.store(commit.end.position.0, Ordering::Release);
        self.applied_watch.send_replace(commit.end.position);
    }

    /// Returns once `position` is applied.
    pub async fn reached(&self, position: Position) {
        if self.applied() < position {
            let _ = self.applied_watch.subscribe().wait_for(|applied| *applied >= position).await;
        }
    }

    /// The same, but gives up and returns false after a few seconds.
    pub async fn reached_soon(&self, position: Position) -> bool {
        tokio::time::timeout(PATIENCE, self.reached(position)).await.is_ok()
    }

    /// Visits each change after `position`. Returns false, visiting none, if some are forgotten.
    #[must_use]
    pub fn since(&self, position: Position, mut visit: impl FnMut(Position, &Change)) -> bool {
        let ring = self.ring.read();
        let wanted = ring.end.0.saturating_sub(position.0) as usize;
        let Some(first) = ring.changes.len().checked_sub(wanted) else { return false };
        for (change, position) in ring.changes.range(first..).zip(position.0 + 1..) {
            visit(Position(position), change);
        }
        true
    }
}

fn bytes_of(change: &Change) -> usize {
    let Change::Activity(activity) = change else { return size_of::<Change>() };
    size_of::<Change>()
        + size_of_val(&*activity.old_outboxes)
        + size_of_val(&*activity.new_outboxes)
}
