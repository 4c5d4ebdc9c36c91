//! Activities and their tombstones in an export.

use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::export::Out;
use super::line::Decimal;
use super::restore::Context;
use super::table::app_name;
use crate::model::{
    ActivityChange, ActivityId, Audience, Change, Content, Counts, DataEdit, Details, Draft, Error,
    Happened, Key, Merge, Outbox, Patch, Record, Result, RowOutcome, Sieve, Stamp, Term, Time,
    UserId, UserName, json,
};
use crate::store::activities::{Stored, foreign_key, rows_by};
use crate::store::sql::{Connection, sql};
use crate::store::transaction::Tx;
use crate::store::value::{Row, list};
use crate::store::{Store, codec, submit};

/// Rows whose audiences are named in one query.
const CHUNK_ROWS: usize = 128;

/// Unknown fields are refused: a misspelt `except` must not widen an audience.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ActivityLine {
    #[serde(rename = "type", skip_serializing)]
    _type: serde::de::IgnoredAny,
    id: Decimal,
    app: String,
    actor: UserName,
    kind: String,
    time: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    foreign_id: Option<String>,
    audience: AudienceLine,
    #[serde(skip_serializing_if = "Option::is_none")]
    refers_to: Option<Decimal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merge: Option<Merge>,
    weight: f64,
    topics: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<RawValue>>,
    /// A tombstone has this, and no `data`.
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted: Option<Time>,
    stamp: Decimal,
    audience_stamp: Decimal,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AudienceLine {
    to: Vec<String>,
    except: Vec<String>,
}

pub async fn export(
    store: &Store,
    snapshot: &mut Connection,
    user: Option<UserId>,
    out: &mut Out,
) -> Result<()> {
    let select = format!(
        "SELECT details, (SELECT name FROM users WHERE users.id = actor), id, {}, kind, time,
             foreign_id, deleted, stamp, audience_stamp,
             (SELECT body FROM contents WHERE contents.id = own.id AND contents.time = own.time)
         FROM activities AS own",
        app_name("own.app")
    );
    let query = match user {
        None => sql(format!("{select} ORDER BY id")),
        Some(user) => sql(format!(
            "{select} WHERE id IN (
                 SELECT id FROM outboxes WHERE outbox = $2 AND outboxes.own = 1
                 UNION ALL SELECT id FROM activities WHERE actor = $1 AND deleted IS NOT NULL
             ) ORDER BY id"
        ))
        .bind(user)
        .bind(Outbox::of(user)),
    };
    let mut chunks = query.stream(snapshot)?.chunks(CHUNK_ROWS).map(Result::<Vec<_>>::from_iter);
    while let Some(rows) = chunks.try_next().await? {
        let details = rows.iter().map(|row| codec::decode_details(&row.get::<Vec<u8>>(0)?));
        let details = details.collect::<Result<Vec<_>>>()?;
        let named = Vec::from_iter(details.iter().flat_map(|it| it.audience.users()).copied());
        // A number keeps its name until an erasure, so these need not come from the snapshot.
        let cards = if named.is_empty() { Vec::new() } else { store.cards(&named).await? };
        let names = named.into_iter().zip(cards).filter(|(_, card)| !card.name.is_empty());
        let names: HashMap<_, _> = names.map(|(user, card)| (user, card.name)).collect();
        for (row, details) in rows.into_iter().zip(details) {
            if let Some(line) = ActivityLine::of(&row, details, &names)? {
                out.record("activity", &line).await?;
            }
        }
    }
    Ok(())
}

impl ActivityLine {
    /// `None` if its actor is being erased.
    fn of(row: &Row, details: Details, names: &HashMap<UserId, Box<str>>) -> Result<Option<Self>> {
        let Some(actor) = row.get::<Option<String>>(1)? else { return Ok(None) };
        let audience = details.audience.spelt(|user| names.get(user));
        let content = row.get::<Option<Vec<u8>>>(10)?.map(|body| codec::decode_content(&body));
        let data = content.transpose()?.map(|content| RawValue::from_string(content.data));
        Ok(Some(Self {
            _type: serde::de::IgnoredAny,
            id: Decimal(row.get(2)?),
            app: row.get(3)?,
            actor: actor.parse()?,
            kind: row.get(4)?,
            time: row.get(5)?,
            foreign_id: row.get(6)?,
            audience: AudienceLine { to: audience.to, except: audience.except },
            refers_to: details.original.map(|original| Decimal(original.0)),
            merge: details.merge,
            weight: details.weight,
            topics: details.topics,
            expires: details.expires,
            data: data.transpose().map_err(Error::internal)?,
            deleted: row.get(7)?,
            stamp: Decimal(row.get(8)?),
            audience_stamp: Decimal(row.get(9)?),
        }))
    }

    /// Holds it to the rules of any other activity. Gives its audience and its data.
    fn checked(&self) -> Result<(Audience<UserName>, String)> {
        let data = self.data.as_deref().map(json::compact_object).transpose();
        let data = data.map_err(|error| error.at("data"))?.unwrap_or_else(|| "{}".to_owned());
        let mut patch = Patch {
            merge: Some(self.merge.clone().map(Into::into)),
            weight: Some(self.weight),
            topics: Some(self.topics.clone()),
            data: Some(DataEdit::Replace(data.clone())),
            ..Patch::default()
        };
        patch.set_audience(Some(&self.audience.to), Some(&self.audience.except))?;
        let (actor, kind, foreign_id) =
            (self.actor.clone(), self.kind.clone(), self.foreign_id.clone());
        let draft = Draft { actor, kind, time: None, foreign_id, refers_to: None, patch };
        draft.check()?;
        if self.id.0 == 0 {
            return Err(Error::invalid("`id` must not be 0"));
        }
        let Patch { to, except, .. } = draft.patch;
        Ok((Audience { to: to.unwrap_or_default(), except: except.unwrap_or_default() }, data))
    }

    /// Its users must be loaded.
    async fn stored(
        &self,
        (audience, data): (Audience<UserName>, String),
        tx: &mut Tx<'_>,
        Context { ids, apps }: &mut Context,
    ) -> Result<Stored> {
        let id = |Decimal(id)| ids.activity(ActivityId(id));
        let key = Key { time: self.time.min(tx.now), id: id(self.id)? };
        let original = self.refers_to.map(id).transpose()?;
        let revision = ids.stamp(Stamp(self.stamp.0))?;
        let audience_stamp = ids.stamp(Stamp(self.audience_stamp.0))?;
        let mut numbered = |terms: &[Term<UserName>]| {
            terms.iter().filter_map(|term| term.rename(|name| Some(tx.user(name)))).collect()
        };
        let details = Details {
            audience: Audience { to: numbered(&audience.to), except: numbered(&audience.except) },
            original,
            merge: self.merge.clone(),
            weight: self.weight,
            topics: self.topics.clone(),
            expires: self.expires,
            kind: None,
        };
        let (app, actor) = (apps.id(tx, &self.app).await?, tx.user(&self.actor));
        let mut record = Record::new(key, app, actor, &self.kind, details);
        if self.deleted.is_some() {
            record = record.tombstone();
        }
        record.revision = revision;
        let (foreign_id, deleted) = (self.foreign_id.clone(), self.deleted);
        let content =
            Content { actor: self.actor.to_string(), foreign_id: foreign_id.clone(), data };
        let content = deleted.is_none().then_some(content);
        Ok(Stored { record, foreign_id, audience_stamp, deleted, content })
    }
}

pub async fn restore(
    tx: &mut Tx<'_>,
    lines: Vec<&ActivityLine>,
    context: &mut Context,
) -> Result<Vec<RowOutcome>> {
    let checked = Vec::from_iter(lines.iter().map(|line| line.checked()));
    let named = checked.iter().flatten().flat_map(|(audience, _)| audience.users());
    let named = Vec::from_iter(named.chain(lines.iter().map(|line| &line.actor)).map(|it| &**it));
    tx.load_users(named).await?;
    let (mut sieve, mut rows) = (Sieve::default(), Vec::new());
    for (line, checked) in lines.into_iter().zip(checked) {
        let stored = async { line.stored(checked?, tx, context).await };
        rows.extend(sieve.sift(stored.await)?);
    }

    let name =
        |row: &Stored| Some((row.record.app, row.foreign_id.clone()?, row.record.entry.actor));
    let ids = rows.iter().map(|row| row.record.id().0).collect();
    let keys = rows.iter().filter_map(name).map(|(app, id, actor)| foreign_key(app, &id, actor));
    let keys = keys.collect();
    let mut here = rows_by(tx.db(), "id", ids).await?;
    here.extend(rows_by(tx.db(), "foreign_key", keys).await?);
    let mut taken_ids = HashMap::from_iter(here.iter().map(|row| (row.record.id(), row.deleted)));
    let mut taken_names =
        HashMap::from_iter(here.iter().filter_map(|row| Some((name(row)?, row.deleted))));

    let (mut outcomes, mut added) = (Vec::new(), Vec::new());
    for row in rows {
        let (id, name) = (row.record.id(), name(&row));
        outcomes.push(match taken_ids.get(&id).or_else(|| taken_names.get(name.as_ref()?)) {
            Some(Some(_)) if row.deleted.is_none() => RowOutcome::Deleted,
            Some(_) => RowOutcome::Existing,
            None => {
                taken_ids.insert(id, row.deleted);
                taken_names.extend(name.map(|name| (name, row.deleted)));
                added.push(row);
                RowOutcome::Added
            }
        });
    }
    add(tx, &added).await?;
    Ok(sieve.join(outcomes))
}

/// Shares and originals may be restored in either order, and each share is counted once.
async fn add(tx: &mut Tx<'_>, rows: &[Stored]) -> Result<()> {
    let new: HashSet<_> = rows.iter().map(|row| row.record.id()).collect();
    let ids = list(new.iter().copied());
    sql("DELETE FROM counts WHERE activity IN LIST($1)").bind(ids.clone()).run(tx.db()).await?;
    let shares = "SELECT original, count(*) FROM activities WHERE original IN LIST($1) GROUP BY 1";
    for (original, shares) in sql(shares).bind(ids).all(tx.db()).await? {
        tx.count(original, Counts::SHARE, shares);
    }
    submit::insert_rows(tx, rows).await?;
    let originals = list(rows.iter().filter_map(|row| row.record.original()));
    let here = sql("SELECT id FROM activities WHERE id IN LIST($1)").bind(originals);
    let here: HashSet<ActivityId> = here.all(tx.db()).await?.into_iter().collect();
    for Stored { record, .. } in rows.iter().filter(|row| row.deleted.is_none()) {
        tx.log(Change::Activity(ActivityChange::between(Happened::Backfilled, None, record)));
        if let Some(original) = record.original().filter(|original| here.contains(original)) {
            tx.count(original, Counts::SHARE, 1);
        }
    }
    Ok(())
}
