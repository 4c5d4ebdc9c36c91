//! Notifications as the API shows them.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::judge::Judge;
use crate::feed::{Form, Item};
use crate::model::{
    Card, Error, NotificationGroup, NotificationKind, Profile, Result, ShownComment, Stamp, Time,
};

const NAMED_ACTORS: usize = 10;

/// The profiles of those who are named, if they have one.
#[derive(Default, Serialize, ToSchema)]
#[schema(value_type = BTreeMap<String, Profile>)]
pub struct Profiles(BTreeMap<Box<str>, Box<RawValue>>);

impl Profiles {
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn add(&mut self, cards: &[Arc<Card>]) {
        self.0.extend(cards.iter().filter_map(|card| {
            Some((card.name.clone(), serde_json::from_str(card.profile.as_deref()?).ok()?))
        }));
    }
}

/// What a notification says.
#[derive(Serialize, ToSchema)]
pub struct Occasion {
    kind: NotificationKind,
    /// The kind of reaction.
    #[serde(skip_serializing_if = "Option::is_none")]
    reaction: Option<String>,
    /// When it arrived; of a group, when its newest member did.
    time: Time,
    /// The activity that it is about, as an item of a page. Follows and requests have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    item: Option<Box<RawValue>>,
    /// The comment; of a group, the newest.
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<ShownComment>,
}

/// A group of notifications.
#[derive(Serialize, ToSchema)]
pub struct InboxItem {
    /// It stays the same as the group grows.
    pub(super) id: String,
    #[serde(flatten)]
    pub(super) occasion: Occasion,
    /// Its members.
    count: usize,
    /// The distinct actors among them.
    actor_count: usize,
    /// The ten newest of those.
    pub(super) actors: Vec<String>,
    /// There are more than the 1,000 members that are counted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    more: bool,
    seen: bool,
    read: bool,
}

impl Judge<'_> {
    /// One item per sifted group. Everyone who is named is added to `users`.
    pub async fn items(
        &self,
        groups: &[NotificationGroup],
        template: Option<&str>,
        users: &mut Profiles,
    ) -> Result<Vec<InboxItem>> {
        let feeds = self.feeds;
        let subjects = groups.iter().filter_map(|group| self.subject_of(group).cloned());
        let subjects: Vec<Item> = subjects.map(Item::from).collect();
        let presented = feeds.present(self.viewer, &subjects, template, Form::Json).await?;
        users.add(presented.actors());
        let mut subjects = presented.encode_items().into_iter();

        let comments = feeds.store.comments(groups.iter().filter_map(newest_comment).collect());
        let comments = comments.await?;

        let distinct = |group: &NotificationGroup| -> IndexSet<_> {
            group.members.iter().map(|member| member.actor).collect()
        };
        let actors: Vec<_> = groups.iter().map(distinct).collect();
        let named = actors.iter().flat_map(|actors| actors.iter().take(NAMED_ACTORS));
        let cards = feeds.graph.cards(&named.copied().collect::<Vec<_>>()).await?;
        users.add(&cards);
        let mut names = cards.iter().map(|card| card.name.to_string());

        let item = |(group, actors): (&NotificationGroup, IndexSet<_>)| {
            let named: Vec<_> = names.by_ref().take(actors.len().min(NAMED_ACTORS)).collect();
            let subject = self.subject_of(group).and_then(|_| subjects.next());
            let subject = subject.map(|json| serde_json::from_slice(&json)).transpose();
            let comment = comments.iter().find(|it| Some(it.id) == newest_comment(group));
            let occasion = Occasion {
                kind: group.key.kind,
                reaction: Some(group.key.label.to_string()).filter(|kind| !kind.is_empty()),
                time: group.newest().time(),
                item: subject.map_err(Error::internal)?,
                comment: comment.zip(named.first()).map(|(it, user)| it.clone().shown_by(user)),
            };
            Ok(InboxItem {
                id: group.key.to_string(),
                occasion,
                count: group.members.len(),
                actor_count: actors.len(),
                actors: named,
                more: group.rest.is_some(),
                seen: group.is_seen(),
                read: group.is_read(),
            })
        };
        groups.iter().zip(actors).map(item).collect()
    }
}

fn newest_comment(group: &NotificationGroup) -> Option<Stamp> {
    let newest = group.members.first().filter(|_| group.key.kind == NotificationKind::Comment)?;
    Some(Stamp(newest.source))
}
