//! Each source's active followers, loaded when it first publishes and evicted under a budget.

use std::sync::Arc;
use std::time::Duration;

use super::seats::Seats;
use crate::cache::Paged;
use crate::model::{Time, UserId};

/// A source may push `push_limit` inserts a second, and save up this many seconds of that.
const BURST_SECONDS: f32 = 10.0;
/// How long a decision to pull stands. Making it goes through every follower while reads wait,
/// which a burst must not do once per activity.
const PULLED_FOR: Duration = Duration::from_millis(100);

struct Source {
    /// Sorted. It may still list readers who have gone cold. `None` if there are far too many.
    followers: Option<Arc<Vec<UserId>>>,
    /// Inserts made lately, less what the time since has paid off.
    debt: f32,
    debt_at: Time,
    pulled_until: Time,
}

impl Source {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.followers.as_ref().map_or(0, |followers| 40 + followers.len() * 5)
    }
}

pub enum Route {
    Push(Arc<Vec<UserId>>),
    Pull,
}

pub struct Followers {
    sources: Paged<Option<Box<Source>>>,
    bytes: usize,
    budget_bytes: usize,
    hand: usize,
}

impl Followers {
    pub fn new(budget_bytes: usize) -> Self {
        Self { sources: Paged::default(), bytes: 0, budget_bytes, hand: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.sources.bytes()
    }

    pub fn is_loaded(&self, source: UserId) -> bool {
        self.sources.get(source.0 as usize).is_some_and(Option::is_some)
    }

    pub fn install(&mut self, source: UserId, followers: Option<Vec<UserId>>) {
        self.unload(source.0 as usize);
        let loaded = Source {
            followers: followers.map(Arc::new),
            debt: 0.0,
            debt_at: Time(0),
            pulled_until: Time(0),
        };
        self.bytes += loaded.bytes();
        *self.sources.get_or_default(source.0 as usize) = Some(Box::new(loaded));
    }

    pub fn add(&mut self, source: UserId, follower: UserId) {
        self.edit(source, |followers| {
            if let Err(index) = followers.binary_search(&follower) {
                Arc::make_mut(followers).insert(index, follower);
            }
        });
    }

    pub fn remove(&mut self, source: UserId, follower: UserId) {
        let edited = self.edit(source, |followers| {
            if let Ok(index) = followers.binary_search(&follower) {
                Arc::make_mut(followers).remove(index);
            }
        });
        if !edited {
            // There may no longer be too many.
            self.unload(source.0 as usize);
        }
    }

    /// Decides how one activity of `source` reaches its followers; `None` if they are not loaded.
    pub fn route(
        &mut self,
        source: UserId,
        seats: &Seats,
        push_limit: usize,
        now: Time,
    ) -> Option<Route> {
        if now < self.sources.get(source.0 as usize)?.as_deref()?.pulled_until {
            return Some(Route::Pull);
        }
        self.edit(source, |followers| {
            if !followers.iter().all(|follower| seats.is_active(*follower)) {
                Arc::make_mut(followers).retain(|follower| seats.is_active(*follower));
            }
        });
        let source = self.sources.get_mut(source.0 as usize)?.as_deref_mut()?;
        let Some(followers) = &source.followers else { return Some(Route::Pull) };
        let paid_off = (now.0 - source.debt_at.0).max(0) as f32 / 1_000.0 * push_limit as f32;
        let debt = (source.debt - paid_off).max(0.0) + followers.len() as f32;
        if followers.len() > push_limit || debt > BURST_SECONDS * push_limit as f32 {
            source.pulled_until = now.plus(PULLED_FOR);
            return Some(Route::Pull);
        }
        (source.debt, source.debt_at) = (debt, now);
        Some(Route::Push(followers.clone()))
    }

    pub fn evict(&mut self) {
        while self.bytes > self.budget_bytes {
            self.hand = self.sources.next_index(self.hand);
            self.unload(self.hand);
        }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.budget_bytes);
    }

    /// Returns false if the source has no list to edit.
    fn edit(&mut self, source: UserId, edit: impl FnOnce(&mut Arc<Vec<UserId>>)) -> bool {
        let Some(Some(source)) = self.sources.get_mut(source.0 as usize) else { return false };
        self.bytes -= source.bytes();
        let edited = source.followers.as_mut().map(edit).is_some();
        self.bytes += source.bytes();
        edited
    }

    fn unload(&mut self, index: usize) {
        if let Some(source) = self.sources.get_mut(index).and_then(Option::take) {
            self.bytes -= source.bytes();
        }
    }
}
