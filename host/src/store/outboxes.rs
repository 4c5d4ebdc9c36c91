//! Pulling feeds straight from the outboxes, which answers whatever timelines do not cover.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::Store;
use super::sql::{Sql, integers, row, sql};
use super::value::{Value, list};
use crate::model::{ActivityId, Key, Outbox, Record, Result, Time, topic_bit};

/// An activity that is older than this on arrival is history, not news.
pub const LATE_AFTER: Duration = Duration::from_secs(3_600);
/// How far the clocks of two nodes may disagree without harm.
const CLOCK_SLACK: Duration = Duration::from_secs(600);

const NARROWED: &str =
    "time >= $2 AND time <= $3 AND ($4 = 0 OR kind IN LIST($5)) AND ($6 = 0 OR topics & $6 <> 0)";

/// Lets a pull skip rows that cannot match. What it returns must still be checked.
pub struct Narrowing<'a> {
    pub since: Time,
    pub until: Time,
    pub kinds: &'a [String],
    pub topics: &'a [String],
}

impl Narrowing<'_> {
    pub const NONE: Narrowing<'static> =
        Narrowing { since: Key::MIN.time, until: Key::MAX.time, kinds: &[], topics: &[] };

    /// Binds `$1` to `$6`.
    fn query(&self, rows: &str, outboxes: &[Outbox]) -> Sql {
        sql(format!("SELECT string_agg(time || ' ' || id, ' ') FROM ({rows}) AS pulled"))
            .bind(list(outboxes.iter().copied()))
            .bind(self.since)
            .bind(self.until)
            .bind(self.kinds.len())
            .bind(list(self.kinds.iter().map(|kind| kind_hash(kind))))
            .bind(self.topics.iter().fold(0, |bits, topic| bits | u64::from(topic_bit(topic))))
    }
}

/// The newest activity that had arrived at some moment.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub id: ActivityId,
    pub moment: Time,
}

fn kind_hash(kind: &str) -> u64 {
    xxh3_64(kind.as_bytes()) >> 49
}

/// The rows that list `record`, if written `now`.
pub(super) fn rows(record: &Record, now: Time) -> impl Iterator<Item = Vec<Value>> {
    let entry = record.entry;
    let (kind, late) = (kind_hash(record.kind()), entry.key.time < now.minus(LATE_AFTER));
    record.outboxes().into_iter().map(move |outbox| {
        let own = outbox == Outbox::of(entry.actor);
        row![outbox, entry.key.time, entry.key.id, kind, u64::from(entry.topics), own, late]
    })
}

impl Store {
    /// The newest keys below `before` over all `outboxes`, newest first. A key comes once per
    /// outbox that has it, so fewer than `limit` means that there are no more.
    pub async fn pull(
        &self,
        outboxes: &[Outbox],
        narrowing: &Narrowing<'_>,
        before: Key,
        limit: usize,
    ) -> Result<Vec<Key>> {
        let condition = format!("{NARROWED} AND (time < $7 OR id < $8)");
        let rows = self.pool.db().dialect().newest_of_outboxes(&condition, "$9");
        let narrowing = Narrowing { until: narrowing.until.min(before.time), ..*narrowing };
        let query = narrowing.query(&rows, outboxes).bind(before.time).bind(before.id).bind(limit);
        self.keys(query).await
    }

    /// Like [`Self::pull`], for what arrived after `after`, earliest arrival first.
    pub async fn pull_arrivals(
        &self,
        outboxes: &[Outbox],
        narrowing: &Narrowing<'_>,
        after: Arrival,
        limit: usize,
    ) -> Result<Vec<Key>> {
        // What is not marked late is dated near its arrival, so a range of the main index has it.
        let recent = Narrowing {
            since: narrowing.since.max(after.moment.minus(LATE_AFTER + CLOCK_SLACK)),
            ..*narrowing
        };
        let mut keys = Vec::new();
        let late_only = NARROWED.replace("time >= $2 AND time <= $3", "time + 0 BETWEEN $2 AND $3");
        for (narrowing, condition) in [
            (&recent, format!("{NARROWED} AND late = 0 AND id > $7")),
            (narrowing, format!("{late_only} AND late = 1 AND id > $7")),
        ] {
            let rows = self.pool.db().dialect().first_of_outboxes(&condition, "id", "$8");
            keys.extend(
                self.keys(narrowing.query(&rows, outboxes).bind(after.id).bind(limit)).await?,
            );
        }
        keys.sort_unstable_by_key(|key| key.id);
        keys.truncate(limit);
        Ok(keys)
    }

    async fn keys(&self, query: Sql) -> Result<Vec<Key>> {
        Ok(keys_in(query.one::<Option<String>>(self.pool.db()).await?.as_deref()))
    }
}

/// The keys in an aggregate of times and ids, newest first.
pub(super) fn keys_in(aggregate: Option<&str>) -> Vec<Key> {
    let mut numbers = integers(aggregate);
    let key = || Some(Key { time: Time(numbers.next()?), id: ActivityId(numbers.next()? as u64) });
    let mut keys: Vec<_> = std::iter::from_fn(key).collect();
    keys.sort_unstable_by(|one, other| other.cmp(one));
    keys
}
