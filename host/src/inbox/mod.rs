//! Notifications. They are stored as they happen, and judged on the present state when read.
//!
//! The list and its counts come from one [`Inbox`], so they cannot disagree.

mod everyone;
mod judge;
mod present;

use std::cmp::Reverse;

use serde::Serialize;
use utoipa::ToSchema;

pub use everyone::{NotificationPage, notifications_after};
pub use present::{InboxItem, Profiles};

use crate::feed::{Feeds, Viewer, consistently, open_cursor, seal_cursor};
use crate::model::{NotificationGroup, NotificationKind, Result, Stamp, limits};
use judge::Judge;

const LIST: &str = "inbox";
/// Members loaded with each group: nearly always enough to find the newest that counts.
const SAMPLE_MEMBERS: usize = 16;
/// Groups of one kind that are examined, in multiples of what an inbox holds.
const SCAN_ROUNDS: usize = 10;
/// Groups that are searched further because nothing in their sample counts.
const SEARCHED_GROUPS: usize = 20;

/// One reader's groups as they stand, newest first.
pub struct Inbox<'a> {
    judge: Judge<'a>,
    pub groups: Vec<NotificationGroup>,
}

/// How many items of the list are not read, and not seen.
#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct Badge {
    unread: usize,
    unseen: usize,
}

#[derive(Serialize, ToSchema)]
pub struct InboxPage {
    items: Vec<InboxItem>,
    users: Profiles,
    #[serde(flatten)]
    badge: Badge,
    /// Pass it as `through` to mark no more than was there at this reading. Null in an empty inbox.
    #[schema(required)]
    newest: Option<String>,
    #[schema(required)]
    next: Option<String>,
    /// The filters that failed, so that their plugins' activities are withheld.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false, value_type = Vec<Object>)]
    degraded: Vec<serde_json::Value>,
}

pub struct InboxQuery {
    pub kinds: Vec<NotificationKind>,
    pub template: Option<String>,
    pub limit: usize,
    pub cursor: Option<String>,
}

impl<'a> Inbox<'a> {
    /// The newest groups of each of `kinds`. The work is bounded however many there are.
    pub async fn load(
        feeds: &'a Feeds,
        viewer: &'a Viewer,
        kinds: &[NotificationKind],
    ) -> Result<Self> {
        const DONE: Stamp = Stamp(0);
        let slot = |kind: NotificationKind| kind as usize - 1;
        let mut below =
            NotificationKind::ALL.map(|kind| if kinds.contains(&kind) { Stamp::MAX } else { DONE });
        let mut room = NotificationKind::ALL.map(|_| limits::INBOX_GROUPS);
        let mut inbox = Self { judge: Judge::new(feeds, viewer), groups: Vec::new() };
        let mut searches = SEARCHED_GROUPS;
        for _ in 0..SCAN_ROUNDS {
            let (user, step) = (viewer.reader.id, limits::INBOX_GROUPS);
            let found = feeds.store.inbox_groups(user, below, step, SAMPLE_MEMBERS).await?;
            below = NotificationKind::ALL.map(|kind| {
                let mut of_kind = found.iter().filter(|placed| placed.group.key.kind == kind);
                of_kind.nth(step - 1).map_or(DONE, |last| last.place)
            });
            let mut groups: Vec<_> = found.into_iter().map(|placed| placed.group).collect();
            inbox.judge.sift(&mut groups).await?;
            for mut group in groups {
                if group.members.is_empty() && group.rest.is_some() && searches > 0 {
                    searches -= 1;
                    inbox.complete(&mut group).await?;
                }
                let slot = slot(group.key.kind);
                if !group.members.is_empty() && room[slot] > 0 {
                    room[slot] -= 1;
                    inbox.groups.push(group);
                }
                if room[slot] == 0 {
                    below[slot] = DONE;
                }
            }
            if below.iter().all(|below| *below == DONE) {
                break;
            }
        }
        inbox.groups.sort_unstable_by_key(|group| Reverse(group.newest()));
        Ok(inbox)
    }

    pub fn badge(&self) -> Badge {
        Badge {
            unread: self.groups.iter().filter(|group| !group.is_read()).count(),
            unseen: self.groups.iter().filter(|group| !group.is_seen()).count(),
        }
    }

    /// Adds to a sampled group the rest of the members that are counted.
    async fn complete(&mut self, group: &mut NotificationGroup) -> Result<()> {
        if group.rest.is_some() && group.members.len() <= SAMPLE_MEMBERS {
            let Judge { feeds, viewer, .. } = self.judge;
            let limit = limits::GROUP_NOTIFICATIONS - SAMPLE_MEMBERS;
            let mut rest = [feeds.store.rest_of_group(viewer.reader.id, group, limit).await?];
            self.judge.sift(&mut rest).await?;
            let [rest] = rest;
            group.members.extend(rest.members);
            group.rest = rest.rest;
        }
        Ok(())
    }

    /// Some of this inbox's groups as a page shows them.
    pub async fn items(
        &mut self,
        mut groups: Vec<NotificationGroup>,
        template: Option<&str>,
    ) -> Result<(Vec<InboxItem>, Profiles)> {
        for group in &mut groups {
            self.complete(group).await?;
        }
        let mut users = Profiles::default();
        let items = self.judge.items(&groups, template, &mut users).await?;
        Ok((items, users))
    }
}

/// One page of the viewer's inbox.
pub async fn page(feeds: &Feeds, viewer: &Viewer, query: &InboxQuery) -> Result<InboxPage> {
    let epoch = feeds.store.identity().epoch;
    let cursor = query.cursor.as_deref().map(|cursor| open_cursor(cursor, LIST, epoch));
    let before = cursor.transpose()?.unwrap_or(Stamp::MAX);
    consistently(|| async {
        let mut inbox = Inbox::load(feeds, viewer, &query.kinds).await?;
        let mut rest = inbox.groups.iter().filter(|group| group.newest() < before);
        let groups: Vec<_> = rest.by_ref().take(query.limit).cloned().collect();
        let next = rest.next().and(groups.last());
        let next = next.map(|last| seal_cursor(&last.newest(), LIST, epoch));
        let newest = inbox.groups.first().map(|group| group.newest().to_string());
        let (items, users) = inbox.items(groups, query.template.as_deref()).await?;
        let failed = inbox.judge.rules.degraded.iter();
        let degraded =
            failed.map(|it| serde_json::json!({"plugin": it.plugin, "hook": it.hook})).collect();
        Ok(InboxPage { items, users, badge: inbox.badge(), newest, next, degraded })
    })
    .await
}
