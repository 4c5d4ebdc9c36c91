//! What a read hook is told.

use std::sync::Arc;

use feedloom_proto::window::Role;
use feedloom_proto::{self as proto};
use foldhash::HashMap;

use super::Rules;
use crate::feed::Candidate;
use crate::model::{ActivityId, AppId, Kind, MergeMode, Record, Result, UserId};
use crate::signals::{Leaning, Taste};

impl Rules<'_> {
    pub(super) async fn window(
        &mut self,
        role: Role,
        candidates: &[&Candidate],
        with_content: bool,
        boosts: &[f32],
    ) -> Result<proto::Window> {
        let mut window = proto::Window {
            role: role.into(),
            view: self.view_name.to_owned(),
            reader: self.reader().await?,
            now: self.clock.0,
            ..Default::default()
        };
        let taste = self.taste().await?;
        let (reader, keys) = (&self.viewer.reader, merge_keys(candidates.iter().copied()));
        let (mut kinds, taste) =
            (Kinds::default(), taste.as_ref().map(|taste| taste.at(self.clock)));
        window.candidates.reserve_exact(candidates.len() * proto::Candidate::BYTES);
        for (index, Candidate { record, .. }) in candidates.iter().copied().enumerate() {
            let entry = &record.entry;
            let flag = |set: bool, flag: u16| if set { flag } else { 0 };
            let Leaning { affinity, interest, dislike } =
                taste.map(|taste| taste.towards(record)).unwrap_or_default();
            let packed = proto::Candidate {
                id: entry.key.id.0,
                time: entry.key.time.0,
                actor: entry.actor.0,
                merge_key: keys.get(index).copied().unwrap_or(0),
                kind: kinds.index_of(record),
                flags: flag(entry.is_share(), proto::Candidate::SHARE)
                    | flag(reader.is(entry.actor), proto::Candidate::OWN)
                    | flag(reader.follows(entry.actor), proto::Candidate::FOLLOWED),
                weight: entry.weight(),
                closeness: reader.closeness_to(entry.actor),
                engagement: entry.engagement,
                boost: boosts.get(index).copied().unwrap_or(1.0),
                affinity,
                interest,
                dislike,
            };
            if let Some(trace) = self.trace.as_mut().filter(|trace| trace.activity == entry.key.id)
            {
                trace.signals = Some(packed);
            }
            window.candidates.extend_from_slice(&packed.pack());
        }
        window.kinds = kinds.names;
        if with_content {
            let records: Vec<_> = candidates.iter().map(|candidate| &candidate.record).collect();
            window.content = Box::pin(self.feeds.contents(&records)).await?;
        }
        Ok(window)
    }

    /// Only a ranked view is worth loading it for; elsewhere its signals are 0.
    async fn taste(&self) -> Result<Option<Arc<Taste>>> {
        if !self.ranks() || self.viewer.reader.id == UserId::UNKNOWN {
            return Ok(None);
        }
        let taste = self.feeds.signals.taste(self.viewer.reader.id).await?;
        Ok(Some(taste).filter(|taste| !taste.is_blank()))
    }

    async fn reader(&mut self) -> Result<Option<proto::Reader>> {
        if let (None, Some(name)) = (&self.reader, &self.viewer.name) {
            let reader = &self.viewer.reader;
            let card = self.feeds.graph.card(reader.id).await?;
            let directory = self.feeds.access.directory();
            let apps = reader.grants.iter().filter_map(|(app, _)| directory.apps.get(app));
            let mut apps: Vec<_> = apps.map(|app| app.settings.name.clone()).collect();
            apps.dedup();
            let profile = card.profile.as_deref().unwrap_or_default().to_owned();
            self.reader = Some(proto::Reader { id: name.to_string(), profile, apps });
        }
        Ok(self.reader.clone())
    }
}

/// The kinds of one window. There are seldom more than a few.
#[derive(Default)]
struct Kinds {
    numbers: Vec<Kind>,
    names: Vec<String>,
}

impl Kinds {
    fn index_of(&mut self, record: &Record) -> u16 {
        let known = match record.entry.kind {
            Kind::UNLISTED => self.names.iter().position(|name| name == record.kind()),
            kind => self.numbers.iter().position(|number| *number == kind),
        };
        known.unwrap_or_else(|| {
            self.numbers.push(record.entry.kind);
            self.names.push(record.kind().to_owned());
            self.names.len() - 1
        }) as u16
    }
}

/// What the candidates of one group have in common.
#[derive(PartialEq, Eq, Hash)]
enum Common<'a> {
    Original(ActivityId),
    Key(AppId, &'a str, &'a str),
}

/// One number per candidate: equal within a group, and 0 for a candidate that matches no other.
/// Empty if none asks to be grouped.
///
/// An original that is shared within the window joins its shares rather than its own merge key.
pub fn merge_keys<'a>(candidates: impl Iterator<Item = &'a Candidate> + Clone) -> Vec<u32> {
    let records = candidates.map(|candidate| &candidate.record);
    if !records.clone().any(|record| record.entry.is_groupable()) {
        return Vec::new();
    }
    let mut shared: Vec<_> = records.clone().filter_map(Record::original).collect();
    shared.sort_unstable();
    let common = |record: &'a Record| match record.original() {
        Some(original) => Some(Common::Original(original)),
        None if shared.binary_search(&record.id()).is_ok() => Some(Common::Original(record.id())),
        None if !record.entry.is_groupable() => None,
        None => {
            let merge =
                record.details().merge.as_ref().filter(|merge| merge.mode == MergeMode::Group)?;
            Some(Common::Key(record.app, record.kind(), &merge.key))
        }
    };
    let (mut firsts, mut keys) = (HashMap::default(), Vec::new());
    for (index, record) in records.enumerate() {
        keys.push(0);
        if let Some(common) = common(record) {
            let first = *firsts.entry(common).or_insert(index);
            if first != index {
                (keys[first], keys[index]) = (first as u32 + 1, first as u32 + 1);
            }
        }
    }
    keys
}
