//! A built page, with the revision of everything that it shows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::feed::{Feeds, Item, Viewer};
use crate::http::html::HTML;
use crate::model::{ActivityId, Card, Position, Result, Stamp, Time, UserId};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Format {
    Html,
    Atom,
    JsonFeed,
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Html => HTML,
            Self::Atom => "application/atom+xml; charset=utf-8",
            Self::JsonFeed => "application/feed+json",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub body: String,
    pub format: Format,
    pub is_found: bool,
    pub built: Time,
    pub as_of: Position,
    /// When the first of its activities expires.
    pub expires: Option<Time>,
    activities: Vec<(ActivityId, Stamp)>,
    profiles: Vec<(UserId, u64)>,
    plugins: u64,
}

impl Snapshot {
    /// An empty page. Whatever goes on it must be noted before it is rendered.
    pub fn new(viewer: &Viewer) -> Self {
        Self {
            body: String::new(),
            format: Format::Html,
            is_found: true,
            built: viewer.now,
            as_of: viewer.as_of,
            expires: None,
            activities: Vec::new(),
            profiles: Vec::new(),
            plugins: viewer.plugins.revision(),
        }
    }

    /// Returns the card of each item's actor.
    pub async fn note_items(&mut self, feeds: &Feeds, items: &[Item]) -> Result<Vec<Arc<Card>>> {
        let originals = items.iter().filter_map(|item| item.lead.original.as_deref());
        let mut actors = Vec::new();
        for record in items.iter().flat_map(Item::members).chain(originals) {
            self.activities.push((record.id(), record.revision));
            self.expires = self.expires.into_iter().chain(record.details().expires).min();
            actors.push(record.entry.actor);
        }
        self.note_users(feeds, &actors).await?;
        let leads: Vec<_> = items.iter().map(|item| item.lead.record.entry.actor).collect();
        feeds.graph.cards(&leads).await
    }

    pub async fn note_users(&mut self, feeds: &Feeds, users: &[UserId]) -> Result<Vec<Arc<Card>>> {
        let cards = feeds.graph.cards(users).await?;
        self.profiles.extend(users.iter().copied().zip(cards.iter().map(|card| card.revision)));
        self.profiles.sort_unstable();
        self.profiles.dedup();
        Ok(cards)
    }

    /// Whether an anonymous reader may still see all that it shows, exactly as it is shown.
    pub async fn still_holds(&self, feeds: &Feeds) -> Result<bool> {
        let anyone = feeds.viewer(None).await?;
        let ids: Vec<_> = self.activities.iter().map(|(id, _)| *id).collect();
        let visible = feeds.visible(&anyone, &ids).await?;
        let activities = visible.iter().map(|it| (it.record.id(), it.record.revision));

        let users: Vec<_> = self.profiles.iter().map(|(user, _)| *user).collect();
        let cards = feeds.graph.cards(&users).await?;
        let unerased = cards.iter().filter(|card| !card.name.is_empty());
        Ok(self.plugins == anyone.plugins.revision()
            && activities.eq(self.activities.iter().copied())
            && unerased.map(|card| card.revision).eq(self.profiles.iter().map(|(_, seen)| *seen)))
    }

    pub fn heap_bytes(&self) -> usize {
        self.body.len() + 16 * (self.activities.len() + self.profiles.len())
    }
}
