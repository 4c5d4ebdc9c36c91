//! Reading activities.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::outboxes::keys_in;
use super::sql::{Db, sql};
use super::value::{FromRow, Row, list, pairs};
use super::{Store, codec};
use crate::model::{
    Activity, ActivityId, AppId, Content, Counts, Key, Record, Result, Stamp, Time, UserId,
};

const COLUMNS: &str =
    "id, app, actor, time, kind, details, stamp, deleted, foreign_id, audience_stamp,
    (SELECT string_agg(kind || ' ' || total, ' ') FROM counts WHERE activity = activities.id)";

/// A row of `activities`.
#[derive(Clone)]
pub(super) struct Stored {
    pub record: Record,
    pub foreign_id: Option<String>,
    pub audience_stamp: Stamp,
    pub deleted: Option<Time>,
    /// Loaded only for those about to be edited.
    pub content: Option<Content>,
}

impl FromRow for Stored {
    fn from_row(row: &Row) -> Result<Self> {
        let key = Key { id: row.get(0)?, time: row.get(3)? };
        let details = codec::decode_details(&row.get::<Vec<u8>>(5)?)?;
        let mut record =
            Record::new(key, row.get(1)?, row.get(2)?, &row.get::<String>(4)?, details);
        let deleted: Option<Time> = row.get(7)?;
        if deleted.is_some() {
            record = record.tombstone();
        } else if let Some(totals) = row.get::<Option<String>>(10)? {
            let mut words = totals.split(' ');
            let total = || Some((words.next()?, words.next()?.parse().unwrap_or(0)));
            record.set_counts(Counts::new(std::iter::from_fn(total)));
        }
        record.revision = row.get(6)?;
        Ok(Self {
            record,
            foreign_id: row.get(8)?,
            audience_stamp: row.get(9)?,
            deleted,
            content: None,
        })
    }
}

/// A short stand-in for a foreign id in an index. Rows that match it must still be compared.
pub(super) fn foreign_key(app: AppId, foreign_id: &str, actor: UserId) -> u64 {
    xxh3_64_with_seed(foreign_id.as_bytes(), app.0.into()) >> 33 << 32 | u64::from(actor.0)
}

/// The rows whose `column` has one of `values`.
pub(super) async fn rows_by(db: Db<'_>, column: &str, values: Vec<u64>) -> Result<Vec<Stored>> {
    if values.is_empty() {
        return Ok(Vec::new());
    }
    let text = format!("SELECT {COLUMNS} FROM activities WHERE {column} IN LIST($1)");
    sql(text).bind(list(values)).all(db).await
}

/// The oldest activity of `app` with this foreign id, by `actor` or else by anyone.
pub(super) async fn row_by_name(
    db: Db<'_>,
    app: AppId,
    actor: Option<UserId>,
    foreign_id: &str,
) -> Result<Option<Stored>> {
    sql(format!(
        "SELECT {COLUMNS} FROM activities WHERE foreign_key BETWEEN $1 AND $2
         AND app = $3 AND foreign_id = $4 ORDER BY id + 0 LIMIT 1"
    ))
    .bind(foreign_key(app, foreign_id, actor.unwrap_or(UserId(0))))
    .bind(foreign_key(app, foreign_id, actor.unwrap_or(UserId(u32::MAX))))
    .bind(app)
    .bind(foreign_id)
    .optional(db)
    .await
}

/// Content as it is at rest.
pub struct Packed(pub Vec<u8>);

impl Packed {
    pub fn activity(&self, record: &Record) -> Result<Activity> {
        Ok(Activity { record: record.clone(), content: codec::decode_content(&self.0)? })
    }
}

/// The content of those `keys` that have any, each with the revision that it belongs to.
async fn packed(db: Db<'_>, keys: Vec<Key>) -> Result<Vec<(ActivityId, Stamp, Vec<u8>)>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    // The time finds the partition.
    sql("SELECT id, stamp, body FROM PAIRS($1) AS pair CROSS JOIN contents
         WHERE id = pair.one AND time = pair.two")
    .bind(pairs(keys.into_iter().map(|key| (key.id, key.time))))
    .all(db)
    .await
}

pub(super) async fn contents(db: Db<'_>, keys: Vec<Key>) -> Result<Vec<(ActivityId, Content)>> {
    let unpack = |(id, _, body): (_, _, Vec<u8>)| Ok((id, codec::decode_content(&body)?));
    packed(db, keys).await?.into_iter().map(unpack).collect()
}

impl Store {
    /// One record per id, in order; [`Record::absent`] where there is no row.
    pub async fn records(&self, ids: &[ActivityId]) -> Result<Vec<Record>> {
        let rows = rows_by(self.pool.db(), "id", ids.iter().map(|id| id.0).collect()).await?;
        let found: HashMap<_, _> =
            rows.into_iter().map(|row| (row.record.id(), row.record)).collect();
        Ok(ids
            .iter()
            .map(|id| found.get(id).cloned().unwrap_or_else(|| Record::absent(*id)))
            .collect())
    }

    /// Each record with its content; `None` where it has since been edited or deleted, as newer
    /// content may have a narrower audience than the record that was judged.
    pub async fn activities(&self, records: &[&Record]) -> Result<Vec<Option<Activity>>> {
        let whole = |(record, packed): (&&Record, Option<Packed>)| {
            packed.map(|packed| packed.activity(record)).transpose()
        };
        records.iter().zip(self.packed_contents(records).await?).map(whole).collect()
    }

    /// The contents of [`Self::activities`], as they are at rest.
    pub async fn packed_contents(&self, records: &[&Record]) -> Result<Vec<Option<Packed>>> {
        let keys = records.iter().map(|record| record.entry.key).collect();
        let rows = packed(self.pool.db(), keys).await?;
        let found: HashMap<_, _> =
            rows.into_iter().map(|(id, stamp, body)| ((id, stamp), body)).collect();
        let of = |record: &&Record| found.get(&(record.id(), record.revision)).cloned().map(Packed);
        Ok(records.iter().map(of).collect())
    }

    /// The activity that `app` sent with this foreign id, deleted or not.
    pub async fn id_by_name(
        &self,
        app: AppId,
        actor: Option<UserId>,
        foreign_id: &str,
    ) -> Result<Option<ActivityId>> {
        Ok(row_by_name(self.pool.db(), app, actor, foreign_id).await?.map(|row| row.record.id()))
    }

    /// For each chain of replacement, its newest members below `before`, newest first.
    pub async fn chains(&self, chains: &[u64], before: Key, limit: usize) -> Result<Vec<Vec<Key>>> {
        let rows: Vec<(u64, Option<String>)> = sql(
            "SELECT wanted.value, (SELECT string_agg(time || ' ' || id, ' ') FROM (
                 SELECT time, id FROM activities WHERE chain = wanted.value AND (time, id) < ($2, $3)
                 ORDER BY time DESC, id DESC LIMIT $4
             ) AS members) FROM LIST($1) AS wanted",
        )
        .bind(list(chains.iter().copied()))
        .bind(before.time)
        .bind(before.id)
        .bind(limit)
        .all(self.pool.db())
        .await?;
        let found: HashMap<_, _> = rows.into_iter().collect();
        Ok(chains
            .iter()
            .map(|chain| keys_in(found.get(chain).and_then(Option::as_deref)))
            .collect())
    }
}
