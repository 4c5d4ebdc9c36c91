//! Writes pages. The parts are cached ready-made, so this is mostly copying.

use std::sync::Arc;

use feedloom_proto as proto;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::bodies::Body;
use super::fragments::{Cards, Fragment};
use super::present::audience_of;
use super::{Form, Item, Page, Presented};
use crate::model::{Card, Record, json};

/// An activity of an item, with its body.
type Part<'a> = (&'a Record, &'a Body);

impl Presented<'_> {
    pub fn encode_page(&self, page: &Page) -> Vec<u8> {
        let bodies: usize = self.bodies.iter().map(|body| body.0.len() + 96).sum();
        let fragments: usize = self.fragments.iter().map(|fragment| fragment.json.len()).sum();
        let mut out = Vec::with_capacity(bodies + fragments + 512);
        match self.form {
            Form::Json => self.write_json_page(&mut out, page),
            Form::Protobuf => self.write_protobuf_page(&mut out, page),
        }
        out
    }

    /// Each item's leading activity by itself.
    pub fn encode_activities(&self) -> Vec<Vec<u8>> {
        let encode = |(_, lead, ..): (&Item, Part<'_>, _, _)| self.activity(lead);
        self.parts().map(encode).collect()
    }

    /// Each item as a JSON object. The form must be JSON.
    pub fn encode_items(&self) -> Vec<Vec<u8>> {
        let encode = |(item, lead, original, fragment)| {
            let mut out = Vec::new();
            self.write_json_item(&mut out, item, lead, original, fragment);
            out
        };
        self.parts().map(encode).collect()
    }

    /// The actors of all the items, in order of appearance.
    pub fn actors(&self) -> &[Arc<Card>] {
        &self.actors
    }

    fn parts(
        &self,
    ) -> impl Iterator<Item = (&Item, Part<'_>, Option<Part<'_>>, Option<&Fragment>)> {
        let (mut bodies, mut fragments) = (self.bodies.iter(), self.fragments.iter());
        self.items.iter().map_while(move |item| {
            let lead = (&item.lead.record, bodies.next()?);
            let original =
                item.lead.original.as_deref().and_then(|record| Some((record, bodies.next()?)));
            Some((item, lead, original, fragments.next()))
        })
    }

    fn activity(&self, part: Part<'_>) -> Vec<u8> {
        let mut out = Vec::new();
        self.write_activity(&mut out, part);
        out
    }

    #[inline]
    fn write_activity(&self, out: &mut Vec<u8>, (record, body): Part<'_>) {
        out.extend_from_slice(&body.0);
        let is_own = self.viewer.reader.is(record.entry.actor);
        self.form.close(out, is_own.then(|| audience_of(record, &self.cards)));
    }

    fn reactions_to(&self, record: &Record) -> Vec<&str> {
        self.reactions
            .iter()
            .filter(|(id, _)| *id == record.id())
            .map(|(_, kind)| &**kind)
            .collect()
    }

    fn write_json_page(&self, out: &mut Vec<u8>, page: &Page) {
        out.extend_from_slice(br#"{"items":["#);
        for (index, (item, lead, original, fragment)) in self.parts().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            self.write_json_item(out, item, lead, original, fragment);
        }
        out.push(b']');
        write_users(out, self.actors.iter());
        json::write_field(out, "next", &page.next);
        json::write_field(out, "newer", &page.newer);
        if !page.degraded.is_empty() {
            let note =
                |it: &proto::Degraded| serde_json::json!({"plugin": it.plugin, "hook": it.hook});
            json::write_field(out, "degraded", &page.degraded.iter().map(note).collect::<Vec<_>>());
        }
        out.push(b'}');
    }

    fn write_json_item(
        &self,
        out: &mut Vec<u8>,
        item: &Item,
        lead: Part<'_>,
        original: Option<Part<'_>>,
        fragment: Option<&Fragment>,
    ) {
        out.extend_from_slice(br#"{"activity":"#);
        self.write_activity(out, lead);
        self.write_json_counts(out, lead.0, br#","counts":{"#, "reactions");
        if let Some(original) = original {
            out.extend_from_slice(br#","original":"#);
            self.write_activity(out, original);
            self.write_json_counts(
                out,
                original.0,
                br#","original_counts":{"#,
                "original_reactions",
            );
        }
        if !item.others.is_empty() {
            write_group(out, item, &self.cards);
            out.push(b'}');
        }
        if let Some(fragment) = fragment {
            out.extend_from_slice(br#","rendered":"#);
            out.extend_from_slice(&fragment.json);
        }
        out.push(b'}');
    }

    #[inline]
    fn write_json_counts(
        &self,
        out: &mut Vec<u8>,
        record: &Record,
        opening: &[u8],
        reactions_field: &str,
    ) {
        out.extend_from_slice(opening);
        out.extend_from_slice(record.counts().json_members().as_bytes());
        out.push(b'}');
        if self.reactions.iter().any(|(id, _)| *id == record.id()) {
            json::write_field(out, reactions_field, &self.reactions_to(record));
        }
    }

    fn write_protobuf_page(&self, out: &mut Vec<u8>, page: &Page) {
        let counts = |record: &Record| {
            record.counts().iter().map(|(kind, total)| (kind.to_owned(), total)).collect()
        };
        let reactions = |record| self.reactions_to(record).into_iter().map(str::to_owned).collect();
        for (item, lead, original, fragment) in self.parts() {
            let mut message = Vec::new();
            write_message(&mut message, 1, &self.activity(lead));
            if let Some(original) = original {
                write_message(&mut message, 2, &self.activity(original));
            }
            let rest = proto::Item {
                group: (!item.others.is_empty()).then(|| group_of(item, &self.cards)),
                rendered: fragment.map(Fragment::text),
                counts: counts(lead.0),
                reactions: reactions(lead.0),
                original_counts: original.map(|(record, _)| counts(record)).unwrap_or_default(),
                original_reactions: original
                    .map(|(record, _)| reactions(record))
                    .unwrap_or_default(),
                ..Default::default()
            };
            message.extend(rest.encode_to_vec());
            write_message(out, 1, &message);
        }
        let profile =
            |card: &Arc<Card>| Some((card.name.to_string(), card.profile.as_deref()?.to_owned()));
        let rest = proto::Page {
            items: Vec::new(),
            users: self.actors.iter().filter_map(profile).collect(),
            next: page.next.clone(),
            newer: page.newer.clone(),
            degraded: page.degraded.clone(),
        };
        out.extend(rest.encode_to_vec());
    }
}

impl Form {
    /// Encoded activities as `{"items": […]}`, or as the message `Activities`.
    pub fn list(self, activities: &[Vec<u8>]) -> Vec<u8> {
        let mut out = Vec::new();
        match self {
            Self::Json => out = [br#"{"items":["#, &activities.join(&b',')[..], b"]}"].concat(),
            Self::Protobuf => {
                activities.iter().for_each(|activity| write_message(&mut out, 1, activity))
            }
        }
        out
    }
}

fn write_message(out: &mut Vec<u8>, field: u32, message: &[u8]) {
    encode_key(field, WireType::LengthDelimited, out);
    encode_varint(message.len() as u64, out);
    out.extend_from_slice(message);
}

fn group_of(item: &Item, cards: &Cards) -> proto::Group {
    let actors: indexmap::IndexSet<_> = item.members().map(|member| member.entry.actor).collect();
    proto::Group {
        count: 1 + item.others.len() as u32,
        actors: actors
            .iter()
            .filter_map(|actor| Some(cards.get(actor)?.name.to_string()))
            .collect(),
        ids: item.members().map(|member| member.id().to_string()).collect(),
    }
}

/// Appends `,"group":{…` without the closing brace.
pub(super) fn write_group(out: &mut Vec<u8>, item: &Item, cards: &Cards) {
    let group = group_of(item, cards);
    out.extend_from_slice(br#","group":{"count":"#);
    json::write(out, &group.count);
    json::write_field(out, "actors", &group.actors);
    json::write_field(out, "ids", &group.ids);
}

/// Appends `,"users":{…}` with those of the distinct `cards` that have a profile.
pub fn write_users<'a>(out: &mut Vec<u8>, cards: impl Iterator<Item = &'a Arc<Card>>) {
    out.extend_from_slice(br#","users":{"#);
    let profiles = cards.filter_map(|card| Some((&card.name, card.profile.as_deref()?)));
    for (index, (name, profile)) in profiles.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        json::write(out, name);
        out.push(b':');
        out.extend_from_slice(profile.as_bytes());
    }
    out.push(b'}');
}
