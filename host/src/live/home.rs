//! The `activity`, `update` and `delete` events: signals, judged as a page would judge them.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use super::event::Event;
use super::signal::{News, Signal};
use crate::feed::{Feeds, Form, Item, Query, Replacements, Rules, Viewer, write_users};
use crate::model::{
    ActivityChange, ActivityId, Happened, Hidden, Key, Position, Record, Result, in_home, may_see,
};

/// Members of a chain of replacement that are searched for the one that a change bears on.
const SEARCHED_CHAIN_KEYS: usize = 256;

/// An activity to look at again.
struct Doubt {
    position: Position,
    id: ActivityId,
    /// The event to send if it is in the home now.
    if_shown: Option<&'static str>,
    /// Whether the client may hold it. Nobody hears of the end of what they could not see.
    may_be_held: bool,
}

pub struct Home<'a> {
    pub feeds: &'a Feeds,
    pub viewer: &'a Viewer,
    pub query: &'a Query,
}

impl Home<'_> {
    /// The events of `signals`, in order; `None` if only a `reset` can leave the client right.
    pub async fn events(&self, signals: &[Arc<Signal>]) -> Result<Option<Vec<Event>>> {
        let Some(doubts) = self.doubts(signals).await? else { return Ok(None) };
        if doubts.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let Some(items) = self.shown(&doubts).await? else { return Ok(None) };
        let encoded = self.encode(&items).await?;
        let event = |Doubt { position, id, if_shown, may_be_held }| match encoded.get(&id) {
            Some(data) => Some(Event { name: if_shown?, position, data: data.clone() }),
            None => may_be_held.then(|| {
                Event::new("delete", position, &serde_json::json!({"id": id.to_string()}))
            }),
        };
        Ok(Some(doubts.into_iter().filter_map(event).collect()))
    }

    async fn doubts(&self, signals: &[Arc<Signal>]) -> Result<Option<Vec<Doubt>>> {
        let mut doubts = Vec::new();
        for Signal { position, news, .. } in signals.iter().map(|signal| &**signal) {
            let mut doubt = |id, if_shown, may_be_held| {
                doubts.push(Doubt { position: *position, id, if_shown, may_be_held });
            };
            let (change, original) = match news {
                News::Activity { change, original } => (change, original),
                News::Feedback(id) => {
                    doubt(*id, Some("update"), true);
                    continue;
                }
                _ => continue,
            };
            let former = self.as_it_was_seen(change).filter(|_| {
                original.as_ref().is_none_or(|original| self.as_it_was_seen(original).is_some())
            });
            let was_home = |record: &Record| in_home(&self.viewer.reader, record, None).is_ok();
            let name = if change.happened == Happened::Published { "activity" } else { "update" };
            let may_be_held =
                former.as_ref().is_some_and(was_home) && !self.shares_the_unseen(change).await?;
            doubt(change.key.id, Some(name), may_be_held);

            if change.chains.is_empty()
                || former.is_none()
                    && self.feeds.visible(self.viewer, &[change.key.id]).await?.is_empty()
            {
                continue;
            }
            let mut chains = change.chains.to_vec();
            chains.dedup();
            for chain in chains {
                let Some(older) = Box::pin(self.next_in_chain(chain, change.key)).await? else {
                    return Ok(None);
                };
                if let Some(older) = older.filter(was_home) {
                    doubt(older.id(), former.as_ref().map(|_| "update"), true);
                }
            }
        }
        Ok(Some(doubts))
    }

    /// The activity before the change, if the viewer could see it. Their relations are as they
    /// were, or the stream would have been reset.
    fn as_it_was_seen(&self, change: &ActivityChange) -> Option<Record> {
        let Viewer { reader, standing, now, .. } = self.viewer;
        change
            .former_record(reader)
            .filter(|record| may_see(reader, record, None, standing, *now).is_ok())
    }

    /// Whether it shares what the viewer could not see at any time since it was shared.
    async fn shares_the_unseen(&self, change: &ActivityChange) -> Result<bool> {
        let Some(original) = change.original else { return Ok(false) };
        let original = self.feeds.index.records.get_one(original).await?;
        let Viewer { reader, standing, now, .. } = self.viewer;
        let verdict = may_see(reader, &original, None, standing, *now);
        Ok(original.revision.time() < change.key.time
            && !matches!(verdict, Ok(()) | Err(Hidden::Deleted | Hidden::Expired)))
    }

    /// The newest member below `key` that the viewer may see: the only one that the activity at
    /// `key` can hide or uncover. The outer `None` if the search gave up.
    async fn next_in_chain(&self, chain: u64, key: Key) -> Result<Option<Option<Record>>> {
        let first_visible = async |keys: &[Key]| {
            let ids: Vec<_> = keys.iter().filter(|it| **it < key).map(|it| it.id).collect();
            let visible = self.feeds.visible(self.viewer, &ids).await;
            visible.map(|visible| visible.into_iter().next().map(|it| it.record))
        };
        for head in self.feeds.index.records.chain_heads(&[chain]).await? {
            let found = first_visible(&head.0).await?;
            if found.is_some() || head.is_whole() {
                return Ok(Some(found));
            }
        }
        let keys = self.feeds.store.chains(&[chain], key, SEARCHED_CHAIN_KEYS).await?.concat();
        let found = first_visible(&keys).await?;
        Ok((found.is_some() || keys.len() < SEARCHED_CHAIN_KEYS).then_some(found))
    }

    /// Those of the doubted activities that a page would show; `None` if a filter failed.
    async fn shown(&self, doubts: &[Doubt]) -> Result<Option<Vec<Item>>> {
        let Self { feeds, viewer, query } = *self;
        let ids: Vec<_> = doubts.iter().map(|doubt| doubt.id).collect();
        let mut records = feeds.index.records.get(&ids).await?;
        records.retain(|record| query.selection.matches(record));
        records.sort_unstable_by_key(|record| Reverse(record.entry.key));
        records.dedup_by_key(|record| record.id());
        let mut candidates = feeds.candidates(records).await?;
        candidates.retain(|candidate| viewer.gets_at_home(candidate).is_ok());
        Replacements::default().remove_replaced(feeds, viewer, &mut candidates).await?;
        let view = Some(query.view(viewer)?);
        let mut rules = Rules::new(feeds, viewer, query.view_name(), view, viewer.now);
        let items = rules.filter(candidates).await?.into_iter().map(Item::from);
        Ok(rules.degraded.is_empty().then(|| items.collect()))
    }

    /// Each item as a page has it, with the `users` that it names.
    async fn encode(&self, items: &[Item]) -> Result<HashMap<ActivityId, Vec<u8>>> {
        let template = self.query.template.as_deref();
        let presented = self.feeds.present(self.viewer, items, template, Form::Json).await?;
        let mut encoded = HashMap::default();
        for (Item { lead, .. }, mut json) in items.iter().zip(presented.encode_items()) {
            let mut actors = vec![lead.record.entry.actor];
            actors.extend(lead.original.as_ref().map(|original| original.entry.actor));
            actors.dedup();
            json.pop();
            write_users(&mut json, self.feeds.graph.cards(&actors).await?.iter());
            json.push(b'}');
            encoded.insert(lead.record.id(), json);
        }
        Ok(encoded)
    }
}
