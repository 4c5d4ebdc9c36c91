//! The content and render stages: all that a page shows of its items.

use std::sync::Arc;

use feedloom_proto as proto;
use prost::Message;

use super::bodies::Body;
use super::fragments::{Cards, Fragment};
use super::{Feeds, Item, Viewer};
use crate::model::{Activity, ActivityId, Card, Record, Result, UserId, json};

/// How a response is encoded.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Json,
    Protobuf,
}

impl Form {
    /// An activity without its audience, to be completed by [`Self::close`].
    pub(super) fn body(self, activity: &Activity) -> Vec<u8> {
        match self {
            Self::Json => activity.open_json(),
            Self::Protobuf => activity.to_proto().encode_to_vec(),
        }
    }

    /// What follows a body.
    pub(super) fn close(self, out: &mut Vec<u8>, audience: Option<proto::Audience>) {
        match (self, audience) {
            (Self::Json, None) => out.push(b'}'),
            (Self::Json, Some(proto::Audience { to, except })) => {
                out.extend_from_slice(br#","audience":{"to":"#);
                json::write(out, &to);
                if !except.is_empty() {
                    json::write_field(out, "except", &except);
                }
                out.extend_from_slice(b"}}");
            }
            (Self::Protobuf, audience) => {
                // Protobuf messages merge when they are joined.
                out.extend(proto::Activity { audience, ..Default::default() }.encode_to_vec());
            }
        }
    }
}

/// Items with everything loaded that encoding them takes.
pub struct Presented<'a> {
    pub(super) viewer: &'a Viewer,
    pub(super) items: &'a [Item],
    pub(super) form: Form,
    /// For each item its lead's, then its original's if it has one.
    pub(super) bodies: Vec<Body>,
    /// The distinct actors, in order of appearance.
    pub(super) actors: Vec<Arc<Card>>,
    /// Filled only if something on the page needs a user by number.
    pub(super) cards: Cards,
    /// Empty without a template.
    pub(super) fragments: Vec<Fragment>,
    pub(super) reactions: Vec<(ActivityId, Arc<str>)>,
}

impl Presented<'_> {
    /// Each item's rendered text; none without a template.
    pub fn rendered(&self) -> Vec<String> {
        self.fragments.iter().map(Fragment::text).collect()
    }
}

impl Feeds {
    /// Fails with [`crate::model::Code::Behind`] if an item was edited since it was judged; see
    /// [`super::consistently`].
    pub async fn present<'a>(
        &self,
        viewer: &'a Viewer,
        items: &'a [Item],
        template: Option<&str>,
        form: Form,
    ) -> Result<Presented<'a>> {
        let mut shown: Vec<&Record> = Vec::with_capacity(items.len() + 8);
        for Item { lead, .. } in items {
            shown.push(&lead.record);
            shown.extend(lead.original.as_deref());
        }
        let bodies = self.bodies(&shown, form).await?;

        let others = items.iter().flat_map(|item| item.members().skip(1));
        let mut users: Vec<UserId> = Vec::with_capacity(shown.len());
        for record in shown.iter().copied().chain(others) {
            if !users.contains(&record.entry.actor) {
                users.push(record.entry.actor);
            }
        }
        let actors = self.graph.cards(&users).await?;
        let own = shown.iter().copied().filter(|record| viewer.reader.is(record.entry.actor));
        let mut cards = self.audience_cards(own).await?;
        if template.is_some() || items.iter().any(|item| !item.others.is_empty()) {
            cards.extend(users.into_iter().zip(actors.iter().cloned()));
        }

        let counted = shown.iter().filter(|record| !record.counts().is_empty());
        let counted: Vec<_> = counted.map(|record| record.id()).collect();
        let reactions = self.signals.reactions(viewer.reader.id, &counted).await?;
        let fragments = match template {
            Some(template) => self.fragments(viewer, items, template, &cards).await?,
            None => Vec::new(),
        };
        Ok(Presented { viewer, items, form, bodies, actors, cards, fragments, reactions })
    }

    /// Activities as the answer to their writer has them: with their audiences.
    pub async fn encode_written(
        &self,
        activities: &[Activity],
        form: Form,
    ) -> Result<Vec<Vec<u8>>> {
        let cards = self.audience_cards(activities.iter().map(|activity| &activity.record)).await?;
        let encode = |activity: &Activity| {
            let mut out = form.body(activity);
            form.close(&mut out, Some(audience_of(&activity.record, &cards)));
            out
        };
        Ok(activities.iter().map(encode).collect())
    }

    /// The cards of the users that these records' audiences name.
    async fn audience_cards<'a>(&self, records: impl Iterator<Item = &'a Record>) -> Result<Cards> {
        let users: Vec<UserId> =
            records.flat_map(|record| record.details().audience.users()).copied().collect();
        let cards = if users.is_empty() { Vec::new() } else { self.graph.cards(&users).await? };
        Ok(users.into_iter().zip(cards).collect())
    }
}

/// Erased users are left out.
pub(super) fn audience_of(record: &Record, cards: &Cards) -> proto::Audience {
    let name =
        |user: &UserId| cards.get(user).map(|card| &card.name).filter(|name| !name.is_empty());
    record.details().audience.spelt(name)
}
