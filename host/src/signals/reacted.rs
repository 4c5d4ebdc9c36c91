//! A reader's own reactions.

use std::sync::Arc;

use super::Signals;
use crate::cache::{Cached, Place};
use crate::model::{ActivityId, Change, Position, Result, Time, UserId};

const HELD_REACTIONS: usize = 1_000;

/// A user's reactions to every activity after `floor`, sorted.
#[derive(Clone)]
pub struct Reacted {
    floor: ActivityId,
    pub reactions: Vec<(ActivityId, Arc<str>, Time)>,
}

impl Reacted {
    fn new(mut latest: Vec<(ActivityId, String, Time)>) -> Self {
        latest.sort_unstable();
        let reactions =
            latest.into_iter().map(|(id, kind, time)| (id, kind.into(), time)).collect();
        let mut reacted = Self { floor: ActivityId(0), reactions };
        reacted.trim();
        reacted
    }

    fn trim(&mut self) {
        if self.reactions.len() > HELD_REACTIONS {
            let floor = self.reactions[0].0;
            self.floor = floor;
            self.reactions.retain(|(id, ..)| *id > floor);
        }
    }

    /// Whether every reaction of the user is here, or at least the latest `count`.
    fn has_latest(&self, count: usize) -> bool {
        self.floor == ActivityId(0) || self.reactions.len() >= count
    }

    fn to(&self, activity: ActivityId) -> &[(ActivityId, Arc<str>, Time)] {
        let from = &self.reactions[self.reactions.partition_point(|(id, ..)| *id < activity)..];
        &from[..from.iter().take_while(|(id, ..)| *id == activity).count()]
    }
}

impl Signals {
    pub(super) async fn reacted(&self, user: UserId) -> Result<Arc<Reacted>> {
        let load = || async move {
            Ok(Arc::new(Reacted::new(self.store.latest_reactions(user, HELD_REACTIONS + 1).await?)))
        };
        self.reacted.get_one(Place::at(user.0), load).await
    }

    /// The user's reactions to any of `activities`, sorted.
    pub async fn reactions(
        &self,
        user: UserId,
        activities: &[ActivityId],
    ) -> Result<Vec<(ActivityId, Arc<str>)>> {
        if user == UserId::UNKNOWN {
            return Ok(Vec::new());
        }
        // Loaded even if nothing is asked about, so that no later page of this reader needs SQL.
        let reacted = self.reacted(user).await?;
        let held = activities.iter().flat_map(|id| reacted.to(*id));
        let mut found: Vec<_> = held.map(|(id, kind, _)| (*id, kind.clone())).collect();
        let older: Vec<_> = activities.iter().copied().filter(|id| *id <= reacted.floor).collect();
        if !older.is_empty() {
            let stored = Box::pin(self.store.reactions_to(user, older)).await?;
            found.extend(stored.into_iter().map(|(id, kind)| (id, kind.into())));
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

impl Cached for Arc<Reacted> {
    fn heap_bytes(&self) -> usize {
        48 + self.reactions.len() * 64
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        let Change::Reaction { user, .. } = change else { return [None; 2] };
        [Some(user.0.into()), None]
    }

    fn apply(&mut self, _user: u64, _position: Position, change: &Change) -> bool {
        if let Change::Reaction { activity, kind, present, time, .. } = change
            && *activity > self.floor
        {
            let reacted = Arc::make_mut(self);
            let found = reacted
                .reactions
                .binary_search_by(|(id, held, _)| (id, &**held).cmp(&(activity, kind)));
            if let Ok(index) = found {
                reacted.reactions.remove(index);
            }
            if *present {
                let (Ok(index) | Err(index)) = found;
                reacted.reactions.insert(index, (*activity, Arc::from(&**kind), *time));
            }
            reacted.trim();
        }
        self.has_latest(super::taste::LEARNED_FROM)
    }
}
