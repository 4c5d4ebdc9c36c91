//! Rendered items, cached under every revision that they depend on.

use std::sync::Arc;

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::encode::{write_group, write_users};
use super::{Feeds, Form, Item, Viewer};
use crate::cache::{Cache, Cached, Loader, Place, Recent, Shared, preload_bytes};
use crate::config::{Part, Settings};
use crate::model::{Card, Record, Result, UserId, json};
use crate::redis::Redis;

/// The members of a group whose content and profiles a template is given.
const SHOWN_MEMBERS: usize = 20;

/// A template's output, as a JSON string with its quotes.
#[derive(Clone)]
pub struct Fragment {
    pub json: Arc<[u8]>,
    lasting: bool,
}

impl Fragment {
    pub fn text(&self) -> String {
        serde_json::from_slice(&self.json).unwrap_or_default()
    }
}

impl Cached for Fragment {
    #[inline]
    fn preload(&self) -> usize {
        preload_bytes(&self.json)
    }

    fn heap_bytes(&self) -> usize {
        32 + self.json.len()
    }

    fn is_lasting(&self) -> bool {
        self.lasting
    }
}

pub struct Fragments(Loader<Fragment>, Shared);

impl Fragments {
    pub fn new(recent: &Arc<Recent>, redis: &Redis, settings: &Settings) -> Self {
        let loader = Loader::new("fragment", settings.budget_bytes(Part::Fragments), 256, recent);
        Self(loader.above_shared(), Shared::new("fragment", redis))
    }

    pub fn cache(&self) -> &dyn Cache {
        &self.0
    }
}

/// The cards of the users on one page.
pub type Cards = HashMap<UserId, Arc<Card>>;

/// What one fragment shows.
#[derive(Clone, Copy)]
struct Subject<'a> {
    lead: &'a Record,
    original: Option<&'a Record>,
    group: Option<&'a Item>,
}

impl<'a> Subject<'a> {
    fn of(item: &'a Item) -> Self {
        let group = Some(item).filter(|item| !item.others.is_empty());
        Self { lead: &item.lead.record, original: item.lead.original.as_deref(), group }
    }

    fn others(self) -> impl Iterator<Item = &'a Record> {
        self.group.into_iter().flat_map(|item| item.members().skip(1))
    }

    fn place(self, template: u64, cards: &Cards) -> Place {
        let mut revision = template;
        for record in [self.lead].into_iter().chain(self.original).chain(self.others()) {
            let profile = cards.get(&record.entry.actor).map_or(0, |card| card.revision);
            let parts = [record.id().0, record.revision.0, profile].map(u64::to_le_bytes);
            revision = xxh3_64_with_seed(parts.as_flattened(), revision);
        }
        // Readers see different groups around one lead, and each needs a place of its own.
        let key = if self.group.is_some() {
            revision
        } else {
            self.lead.id().dense() ^ template << 51 >> 3
        };
        Place { key, revision }
    }
}

impl Feeds {
    /// One fragment per item. `cards` must have the actor of every member and original.
    pub(super) async fn fragments(
        &self,
        viewer: &Viewer,
        items: &[Item],
        template: &str,
        cards: &Cards,
    ) -> Result<Vec<Fragment>> {
        let subjects: Vec<_> = items.iter().map(Subject::of).collect();
        let rendering = Rendering { feeds: self, viewer, template, cards };
        let render = |missing: Vec<usize>| {
            let subjects: Vec<_> = missing.into_iter().map(|index| subjects[index]).collect();
            async move { rendering.shared_or_rendered(&subjects).await }
        };
        self.fragments.0.get(&rendering.places(&subjects), render).await
    }
}

#[derive(Clone, Copy)]
struct Rendering<'a> {
    feeds: &'a Feeds,
    viewer: &'a Viewer,
    template: &'a str,
    cards: &'a Cards,
}

impl Rendering<'_> {
    fn places(self, subjects: &[Subject<'_>]) -> Vec<Place> {
        let template = xxh3_64(self.template.as_bytes()) ^ self.viewer.plugins.revision();
        subjects.iter().map(|subject| subject.place(template, self.cards)).collect()
    }

    async fn shared_or_rendered(self, subjects: &[Subject<'_>]) -> Result<Vec<Fragment>> {
        let render = |missing: Vec<usize>| async move {
            let subjects: Vec<_> = missing.into_iter().map(|index| subjects[index]).collect();
            self.render(&subjects, &self.originals(&subjects).await?).await
        };
        let revive = |json: Vec<u8>| Fragment { json: json.into(), lasting: true };
        let (shared, places) = (&self.feeds.fragments.1, self.places(subjects));
        shared.get(&places, revive, |it| it.lasting.then_some(&it.json), render).await
    }

    /// The fragment of each share's original. They are not shared with other requests, as two
    /// that each waited for the other's would wait for ever.
    async fn originals(self, subjects: &[Subject<'_>]) -> Result<Vec<Fragment>> {
        let alone = |lead| Subject { lead, original: None, group: None };
        let originals: Vec<_> =
            subjects.iter().filter_map(|subject| subject.original).map(alone).collect();
        self.render(&originals, &[]).await
    }

    async fn render(
        self,
        subjects: &[Subject<'_>],
        originals: &[Fragment],
    ) -> Result<Vec<Fragment>> {
        let shown = |subject: &'_ Subject<'_>| subject.others().take(SHOWN_MEMBERS - 1).count();
        let records = subjects.iter().flat_map(|subject| {
            [subject.lead]
                .into_iter()
                .chain(subject.original)
                .chain(subject.others().take(shown(subject)))
        });
        let records: Vec<_> = records.collect();
        let bodies = self.feeds.bodies(&records, Form::Json).await?;
        let (mut parts, mut originals) = (records.iter().zip(&bodies), originals.iter());

        let mut fragments = Vec::with_capacity(subjects.len());
        for subject in subjects {
            let count = 1 + usize::from(subject.original.is_some()) + shown(subject);
            let (records, bodies): (Vec<&Record>, Vec<_>) = parts
                .by_ref()
                .take(count)
                .map(|(record, body)| (*record, [&*body.0, b"}"].concat()))
                .unzip();
            let original = subject.original.and_then(|_| originals.next());
            let context = self.context(subject, &records, &bodies, original);
            let context = String::from_utf8_lossy(&context);
            let rendered =
                self.viewer.plugins.render_item(self.template, subject.lead.kind(), &context).await;
            let mut json = Vec::with_capacity(rendered.text.len() + 64);
            json::write(&mut json, &rendered.text);
            let lasting = rendered.settled && original.is_none_or(|original| original.lasting);
            fragments.push(Fragment { json: json.into(), lasting });
        }
        Ok(fragments)
    }

    /// `bodies` are those of `records`: the lead, the original if any, then other members.
    fn context(
        self,
        subject: &Subject<'_>,
        records: &[&Record],
        bodies: &[Vec<u8>],
        original: Option<&Fragment>,
    ) -> Vec<u8> {
        let mut out = [br#"{"activity":"#, &bodies[0][..]].concat();
        let mut others = &bodies[1..];
        if let (Some(rendered), [body, rest @ ..]) = (original, others) {
            out.extend(
                [br#","original":"#, &body[..], br#","original_rendered":"#, &rendered.json]
                    .concat(),
            );
            others = rest;
        }
        if let Some(item) = subject.group {
            write_group(&mut out, item, self.cards);
            let members: Vec<&[u8]> = bodies[..1].iter().chain(others).map(Vec::as_slice).collect();
            out.extend([br#","members":["#, &members.join(&b',')[..], b"]}"].concat());
        }
        let mut actors: Vec<_> = records.iter().map(|record| record.entry.actor).collect();
        actors.sort_unstable();
        actors.dedup();
        write_users(&mut out, actors.iter().filter_map(|actor| self.cards.get(actor)));
        out.push(b'}');
        out
    }
}
