//! The rows that a group of submissions touches, held in memory while they are played out.

use foldhash::{HashMap, HashSet};

use super::Submit;
use crate::model::{Action, ActivityId, AppId, Record, Result, Stamp, Target, Time, UserId};
use crate::store::activities::{self, Stored, foreign_key};
use crate::store::sql::{insert, row, sql};
use crate::store::transaction::Tx;
use crate::store::value::{list, pairs};
use crate::store::{codec, comments, outboxes};

/// A foreign id within its app, for one actor or for the oldest of any.
type Name = (AppId, Option<UserId>, String);
pub type ReactionKey = (UserId, ActivityId, Box<str>);

#[derive(Clone, Copy)]
pub struct Reaction {
    pub present: bool,
    pub time: Time,
    pub stamp: Stamp,
}

/// Loaded values, under those of accepted submissions, under those of the present one.
struct Layers<K, V> {
    loaded: HashMap<K, V>,
    kept: HashMap<K, V>,
    tentative: HashMap<K, V>,
}

impl<K, V> Default for Layers<K, V> {
    fn default() -> Self {
        Self { loaded: HashMap::default(), kept: HashMap::default(), tentative: HashMap::default() }
    }
}

impl<K: Eq + std::hash::Hash, V> Layers<K, V> {
    fn get(&self, key: &K) -> Option<&V> {
        self.tentative.get(key).or_else(|| self.kept.get(key)).or_else(|| self.loaded.get(key))
    }

    fn keep(&mut self) {
        self.kept.extend(self.tentative.drain());
    }
}

#[derive(Default)]
pub struct Stage {
    activities: Layers<ActivityId, Stored>,
    names: Layers<Name, ActivityId>,
    reactions: Layers<ReactionKey, Reaction>,
}

impl Stage {
    pub fn find(&self, app: AppId, target: &Target, tx: &Tx<'_>) -> Option<&Stored> {
        let id = match target {
            Target::Id(id) => id,
            Target::Foreign { actor, foreign_id } => {
                let actor = match actor {
                    Some(name) => Some(tx.known_user(name)?),
                    None => None,
                };
                self.names.get(&(app, actor, foreign_id.clone()))?
            }
        };
        self.activities.get(id)
    }

    pub fn put(&mut self, stored: Stored) {
        let (app, id) = (stored.record.app, stored.record.id());
        if let Some(foreign_id) = &stored.foreign_id {
            let of_anyone = (app, None, foreign_id.clone());
            let is_free =
                |holder| self.activities.get(holder).is_none_or(|row| row.foreign_id.is_none());
            if self.names.get(&of_anyone).is_none_or(is_free) {
                self.names.tentative.insert(of_anyone, id);
            }
            self.names
                .tentative
                .insert((app, Some(stored.record.entry.actor), foreign_id.clone()), id);
        }
        self.activities.tentative.insert(id, stored);
    }

    pub fn has_reacted(&self, key: &ReactionKey) -> bool {
        self.reactions.get(key).is_some_and(|reaction| reaction.present)
    }

    pub fn put_reaction(&mut self, key: ReactionKey, reaction: Reaction) {
        self.reactions.tentative.insert(key, reaction);
    }

    /// Accepts what the present submission did.
    pub fn keep(&mut self) {
        self.activities.keep();
        self.names.keep();
        self.reactions.keep();
    }

    /// Forgets what the present submission did.
    pub fn undo(&mut self) {
        self.activities.tentative.clear();
        self.names.tentative.clear();
        self.reactions.tentative.clear();
    }

    /// Loads every user, activity and reaction that `writes` name.
    pub async fn load(writes: &[&Submit], tx: &mut Tx<'_>) -> Result<Self> {
        let actions: Vec<(AppId, &Action)> = writes
            .iter()
            .flat_map(|submit| submit.actions.iter().map(|action| (submit.rights.app, action)))
            .collect();
        tx.load_users(actions.iter().flat_map(|(_, action)| action.users()).collect()).await?;
        let mut stage = Self::default();
        stage.load_targets(&actions, tx).await?;
        stage.load_contents(&actions, tx).await?;
        stage.load_reactions(&actions, tx).await?;
        Ok(stage)
    }

    async fn load_targets(&mut self, actions: &[(AppId, &Action)], tx: &mut Tx<'_>) -> Result<()> {
        let (mut ids, mut keys, mut of_anyone) = (Vec::new(), Vec::new(), HashSet::default());
        for (app, action) in actions {
            for target in action.targets() {
                match target {
                    Target::Id(id) => ids.push(id.0),
                    Target::Foreign { actor: None, foreign_id } => {
                        of_anyone.insert((*app, foreign_id));
                    }
                    Target::Foreign { actor: Some(actor), foreign_id } => {
                        keys.extend(
                            tx.known_user(&actor)
                                .map(|actor| foreign_key(*app, &foreign_id, actor)),
                        );
                    }
                }
            }
        }
        let mut rows = activities::rows_by(tx.db(), "id", ids).await?;
        rows.extend(activities::rows_by(tx.db(), "foreign_key", keys).await?);
        for (app, foreign_id) in of_anyone {
            if let Some(row) = activities::row_by_name(tx.db(), app, None, &foreign_id).await? {
                self.names.loaded.insert((app, None, foreign_id), row.record.id());
                rows.push(row);
            }
        }
        for row in rows {
            let Record { app, entry, .. } = row.record;
            if let Some(foreign_id) = row.foreign_id.clone() {
                self.names.loaded.insert((app, Some(entry.actor), foreign_id), entry.key.id);
            }
            self.activities.loaded.insert(entry.key.id, row);
        }
        Ok(())
    }

    async fn load_contents(&mut self, actions: &[(AppId, &Action)], tx: &mut Tx<'_>) -> Result<()> {
        let edited = actions.iter().filter_map(|(app, action)| {
            Some(self.find(*app, &action.edited()?, tx)?.record.entry.key)
        });
        let edited = edited.collect();
        for (id, content) in activities::contents(tx.db(), edited).await? {
            self.activities.loaded.entry(id).and_modify(|row| row.content = Some(content));
        }
        Ok(())
    }

    async fn load_reactions(
        &mut self,
        actions: &[(AppId, &Action)],
        tx: &mut Tx<'_>,
    ) -> Result<()> {
        let reacting = actions.iter().filter_map(|(app, action)| {
            let Action::React { target, user, .. } = action else { return None };
            Some((tx.known_user(user)?, self.find(*app, target, tx)?.record.id()))
        });
        let reacting: Vec<_> = reacting.collect();
        if reacting.is_empty() {
            return Ok(());
        }
        let rows: Vec<(UserId, ActivityId, String, Time, Stamp)> = sql(
            "SELECT reactor, activity, kind, time, stamp FROM PAIRS($1) AS pair CROSS JOIN reactions
             WHERE reactor = pair.one AND activity = pair.two AND present = 1",
        )
        .bind(pairs(reacting))
        .all(tx.db())
        .await?;
        self.reactions.loaded.extend(rows.into_iter().map(
            |(user, activity, kind, time, stamp)| {
                ((user, activity, kind.into()), Reaction { present: true, time, stamp })
            },
        ));
        Ok(())
    }

    /// Writes all that was kept. A changed activity's rows are removed and written anew.
    pub async fn save(self, tx: &mut Tx<'_>) -> Result<()> {
        let mut changed: Vec<Stored> = self.activities.kept.into_values().collect();
        changed.sort_unstable_by_key(|stored| stored.record.id());
        let replaced: Vec<&Record> = changed
            .iter()
            .filter_map(|stored| Some(&self.activities.loaded.get(&stored.record.id())?.record))
            .collect();
        remove_rows(tx, &replaced).await?;
        insert_rows(tx, &changed).await?;
        let deleted = changed.iter().filter(|stored| stored.deleted.is_some());
        comments::remove_comments_on(tx, deleted.map(|stored| stored.record.id()).collect())
            .await?;

        let reactions =
            self.reactions.kept.into_iter().map(|((user, activity, kind), reaction)| {
                row![user, activity, &*kind, reaction.present, reaction.time, reaction.stamp]
            });
        let tail = "ON CONFLICT (reactor, activity, kind) DO UPDATE
                    SET present = excluded.present, time = excluded.time, stamp = excluded.stamp";
        insert(tx.connection, "reactions", reactions.collect(), tail).await
    }
}

/// Removes activities with their content and outbox rows.
pub async fn remove_rows(tx: &mut Tx<'_>, records: &[&Record]) -> Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let ids = list(records.iter().map(|record| record.id()));
    let listed = records
        .iter()
        .flat_map(|record| record.outboxes().into_iter().map(|outbox| (outbox, record.id())));
    sql("DELETE FROM outboxes WHERE (outbox, time, id) IN (
            SELECT pair.one, time, id FROM PAIRS($1) AS pair CROSS JOIN activities WHERE id = pair.two
        )")
    .bind(pairs(listed))
    .run(tx.db())
    .await?;
    sql("DELETE FROM contents WHERE id IN LIST($1)").bind(ids.clone()).run(tx.db()).await?;
    sql("DELETE FROM activities WHERE id IN LIST($1)").bind(ids).run(tx.db()).await
}

pub async fn insert_rows(tx: &mut Tx<'_>, changed: &[Stored]) -> Result<()> {
    let (mut rows, mut contents, mut listed) = (Vec::new(), Vec::new(), Vec::new());
    let mut expiries = Vec::new();
    for Stored { record, foreign_id, audience_stamp, deleted, content } in changed {
        let (key, actor) = (record.entry.key, record.entry.actor);
        rows.push(row![
            key.id,
            record.app,
            actor,
            key.time,
            record.kind(),
            foreign_id.clone(),
            foreign_id.as_ref().map(|foreign_id| foreign_key(record.app, foreign_id, actor)),
            record.original(),
            record.chain(),
            codec::encode_details(record.details()),
            record.revision,
            *audience_stamp,
            *deleted,
        ]);
        if let Some(content) = content {
            contents.push(row![key.id, key.time, record.revision, codec::encode_content(content)]);
        }
        listed.extend(outboxes::rows(record, tx.now));
        let expires = record.details().expires.filter(|expires| *expires > tx.now);
        expiries.extend(expires.map(|expires| row![expires, key.id]));
    }
    insert(tx.connection, "activities", rows, "").await?;
    insert(tx.connection, "expiries", expiries, "ON CONFLICT DO NOTHING").await?;
    insert(tx.connection, "contents", contents, "").await?;
    insert(tx.connection, "outboxes", listed, "").await
}
