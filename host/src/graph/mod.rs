//! Users as readers and as actors: their relations and their profiles.

use std::sync::Arc;

use crate::cache::{Cache, Cached, Loader, Place, Recent, preload_bytes};
use crate::config::{Part, Settings};
use crate::model::{Card, Change, Reader, RelationKind, Result, UserId};
use crate::store::Store;

pub struct Graph {
    store: Store,
    readers: Loader<Arc<Reader>>,
    cards: Loader<Arc<Card>>,
}

impl Graph {
    pub fn new(store: &Store, recent: &Arc<Recent>, settings: &Settings) -> Self {
        Self {
            store: store.clone(),
            readers: Loader::new("reader", settings.budget_bytes(Part::Readers), 200, recent),
            cards: Loader::new("profile", 2 * settings.budget_bytes(Part::Minor), 80, recent),
        }
    }

    pub fn caches(&self) -> [&dyn Cache; 2] {
        [&self.readers, &self.cards]
    }

    /// A name that was never mentioned reads as a user without relations.
    pub async fn reader_named(&self, name: &str) -> Result<Arc<Reader>> {
        self.reader(self.store.user_id(name).await?).await
    }

    pub async fn reader(&self, user: UserId) -> Result<Arc<Reader>> {
        let load = || async move { self.store.reader(user).await.map(Arc::new) };
        self.readers.get_one(Place::at(user.0), load).await
    }

    pub async fn card(&self, user: UserId) -> Result<Arc<Card>> {
        Ok(self.cards(&[user]).await?.pop().unwrap_or_default())
    }

    /// One card per user, in order.
    pub async fn cards(&self, users: &[UserId]) -> Result<Vec<Arc<Card>>> {
        let places: Vec<_> = users.iter().map(|user| Place::at(user.0)).collect();
        let load = |missing: Vec<usize>| async move {
            let users: Vec<_> = missing.into_iter().map(|index| users[index]).collect();
            Ok(self.store.cards(&users).await?.into_iter().map(Arc::new).collect())
        };
        self.cards.get(&places, load).await
    }
}

impl Cached for Arc<Reader> {
    fn heap_bytes(&self) -> usize {
        Reader::heap_bytes(self)
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        match change {
            Change::Relation { relation, .. } => {
                let object =
                    (relation.kind != RelationKind::Mute).then_some(relation.object.0.into());
                [Some(relation.subject.0.into()), object]
            }
            Change::Feedback { user, .. } | Change::Grants { user } => [Some(user.0.into()), None],
            _ => [None; 2],
        }
    }

    /// A new follower matters only to a reader who follows them, and so gains a friend.
    fn apply(&mut self, _key: u64, _position: crate::model::Position, change: &Change) -> bool {
        matches!(change, Change::Relation { relation, .. }
            if relation.kind == RelationKind::Follow
                && relation.object == self.id
                && !self.follows(relation.subject))
    }
}

impl Cached for Arc<Card> {
    #[inline]
    fn preload(&self) -> usize {
        self.name.len()
            ^ self.profile.as_deref().map_or(0, |profile| preload_bytes(profile.as_bytes()))
    }

    fn heap_bytes(&self) -> usize {
        64 + self.name.len() + self.profile.as_ref().map_or(0, |profile| profile.len())
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        let Change::Profile { user, .. } = change else { return [None; 2] };
        [Some(user.0.into()), None]
    }

    /// An unknown number may be the next new user's.
    fn is_lasting(&self) -> bool {
        !self.name.is_empty()
    }
}
