//! The `notification` and `badge` events.

use std::sync::Arc;

use serde::Serialize;

use super::event::Event;
use super::signal::{News, Signal};
use crate::feed::{Feeds, Viewer};
use crate::inbox::{Badge, Inbox, InboxItem, Profiles};
use crate::model::{NotificationKind, Outbox, Position, Reader, Result, Stamp};

/// What one stream has been told of the inbox.
#[derive(Clone, Copy, Default)]
pub struct Told {
    newest: Stamp,
    badge: Option<Badge>,
}

/// What some signals say of the inbox, taken together.
pub struct Stir {
    /// That of the first of them, so that a client which resumes after it has missed none.
    position: Position,
    /// The first notification that arrived.
    since: Option<Stamp>,
    /// Whether anything but arrivals may have changed the counts.
    is_revised: bool,
}

#[derive(Serialize)]
struct Notification {
    #[serde(flatten)]
    item: InboxItem,
    users: Profiles,
    #[serde(flatten)]
    badge: Badge,
}

impl Stir {
    pub fn of(signals: &[Arc<Signal>], reader: &Reader) -> Option<Self> {
        let mailbox = Outbox::mailbox_of(reader.id);
        let stirs = signals.iter().filter_map(|signal| {
            let since = match &signal.news {
                News::Inbox(since) => *since,
                // Notifications go with the activity that they are about. The writer tells of
                // those that go with a deletion.
                News::Activity { change, .. }
                    if !change.is_creation()
                        && !change.new_outboxes.is_empty()
                        && (reader.is(change.actor) || change.old_outboxes.contains(&mailbox)) =>
                {
                    None
                }
                _ => return None,
            };
            Some(Self { position: signal.position, since, is_revised: since.is_none() })
        });
        stirs.reduce(|first, next| Self {
            position: first.position,
            since: first.since.or(next.since),
            is_revised: first.is_revised || next.is_revised,
        })
    }

    /// One `notification` for each group that gained a member, oldest first, or else a `badge`.
    pub async fn events(
        &self,
        feeds: &Feeds,
        viewer: &Viewer,
        template: Option<&str>,
        told: Told,
    ) -> Result<(Vec<Event>, Told)> {
        let mut inbox = Inbox::load(feeds, viewer, &NotificationKind::ALL).await?;
        let is_new = |id: Stamp| id > told.newest && self.since.is_some_and(|since| id >= since);
        let grown = inbox.groups.iter().take_while(|group| is_new(group.newest()));
        let (grown, badge) = (grown.cloned().collect::<Vec<_>>(), inbox.badge());
        let newest = grown.first().map_or(told.newest, |group| group.newest());
        let mut events = Vec::new();
        for group in grown.into_iter().rev() {
            let (mut items, users) = inbox.items(vec![group], template).await?;
            let notification = items.pop().map(|item| Notification { item, users, badge });
            events.extend(notification.map(|it| Event::new("notification", self.position, &it)));
        }
        // An arrival that does not count, such as a muted user's, must leave no trace.
        let is_stale = told.badge.map_or(self.is_revised, |told| told != badge);
        if events.is_empty() && is_stale {
            events.push(Event::new("badge", self.position, &badge));
        }
        let badge = if events.is_empty() { told.badge } else { Some(badge) };
        Ok((events, Told { newest, badge }))
    }
}
