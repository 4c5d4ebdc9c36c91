//! A reader's own reactions.

use std::sync::Arc;

use super::Signals;
use crate::cache::{Cached, Place};
use crate::model::{ActivityId, Change, Position, Result, UserId};

const HELD_REACTIONS: usize = 1_000;

/// A user's reactions to every activity after `floor`, sorted.
#[derive(Clone)]
pub struct Reacted {
    floor: ActivityId,
    reactions: Vec<(ActivityId, Arc<str>)>,
}

impl Reacted {
    fn new(mut latest: Vec<(ActivityId, String)>) -> Self {
        latest.sort_unstable();
        let reactions = latest.into_iter().map(|(id, kind)| (id, kind.into())).collect();
        let mut reacted = Self { floor: ActivityId(0), reactions };
        reacted.trim();
        reacted
    }

    fn trim(&mut self) {
        if self.reactions.len() > HELD_REACTIONS {
            let floor = self.reactions[0].0;
            self.floor = floor;
            self.reactions.retain(|(id, _)| *id > floor);
        }
    }

    fn to(&self, activity: ActivityId) -> &[(ActivityId, Arc<str>)] {
        let from = &self.reactions[self.reactions.partition_point(|(id, _)| *id < activity)..];
        &from[..from.iter().take_while(|(id, _)| *id == activity).count()]
    }
}

impl Signals {
    /// The user's reactions to any of `activities`, sorted.
    pub async fn reactions(
        &self,
        user: UserId,
        activities: &[ActivityId],
    ) -> Result<Vec<(ActivityId, Arc<str>)>> {
        if activities.is_empty() || user == UserId::UNKNOWN {
            return Ok(Vec::new());
        }
        let load = || async move {
            Ok(Arc::new(Reacted::new(self.store.latest_reactions(user, HELD_REACTIONS + 1).await?)))
        };
        let reacted = self.reacted.get_one(Place::at(user.0), load).await?;
        let mut found: Vec<_> = activities.iter().flat_map(|id| reacted.to(*id)).cloned().collect();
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
        48 + self.reactions.len() * 56
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        let Change::Reaction { user, .. } = change else { return [None; 2] };
        [Some(user.0.into()), None]
    }

    fn apply(&mut self, _user: u64, _position: Position, change: &Change) -> bool {
        if let Change::Reaction { activity, kind, present, .. } = change
            && *activity > self.floor
        {
            let reacted = Arc::make_mut(self);
            let reaction = (*activity, Arc::from(&**kind));
            match (reacted.reactions.binary_search(&reaction), present) {
                (Err(index), true) => reacted.reactions.insert(index, reaction),
                (Ok(index), false) => drop(reacted.reactions.remove(index)),
                _ => {}
            }
            reacted.trim();
        }
        true
    }
}
