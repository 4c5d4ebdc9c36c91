//! A user's follower, following and activity counts.

use super::Signals;
use crate::cache::{Cached, Place};
use crate::model::{Change, Happened, Position, RelationKind, RelationState, Result, UserId};
use crate::store::UserCounts;

impl Signals {
    pub async fn user_counts(&self, user: UserId) -> Result<UserCounts> {
        self.totals.get_one(Place::at(user.0), || self.store.user_counts(user)).await
    }
}

impl Cached for UserCounts {
    fn heap_bytes(&self) -> usize {
        0
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        match change {
            Change::Activity(change) => [Some(change.actor.0.into()), None],
            Change::Relation { relation, .. } if relation.kind == RelationKind::Follow => {
                [relation.subject, relation.object].map(|user| Some(user.0.into()))
            }
            _ => [None; 2],
        }
    }

    fn apply(&mut self, user: u64, position: Position, change: &Change) -> bool {
        if position <= self.position {
            return true;
        }
        self.position = position;
        let is_active = |state: &RelationState| i64::from(*state == RelationState::Active);
        let (total, step) = match change {
            Change::Activity(change) if change.is_creation() => (&mut self.activities, 1),
            Change::Activity(change) if change.happened == Happened::Deleted => {
                (&mut self.activities, -1)
            }
            Change::Relation { relation, old, new } => {
                let is_subject = u64::from(relation.subject.0) == user;
                let total = if is_subject { &mut self.following } else { &mut self.followers };
                (total, is_active(new) - is_active(old))
            }
            _ => return true,
        };
        *total = total.saturating_add_signed(step);
        true
    }
}
