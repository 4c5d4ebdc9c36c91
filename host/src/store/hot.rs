//! Where to look for the hot list. The work is bounded however large the site is.

use foldhash::HashMap;

use super::Store;
use super::sql::{integers, sql};
use super::transaction::Tx;
use super::value::list;
use crate::model::{ActivityId, Result, Time};

const HOUR_MILLIS: i64 = 3_600_000;
/// How many of the highest totals are read for each hour of a period.
const TOTALS_PER_HOUR: usize = 500;

impl Tx<'_> {
    /// Files new totals under the hour of their activity's time.
    pub(super) async fn date_counts(&mut self, activities: Vec<ActivityId>) -> Result<()> {
        if activities.is_empty() {
            return Ok(());
        }
        sql("UPDATE counts SET hour = (SELECT time / $2 FROM activities WHERE id = counts.activity)
             WHERE activity IN LIST($1) AND hour IS NULL")
        .bind(list(activities))
        .bind(HOUR_MILLIS)
        .run(self.db())
        .await
    }
}

impl Store {
    /// The activities of these hours that have the highest totals, whoever may see them.
    pub async fn most_engaging(
        &self,
        since: Time,
        until: Time,
        limit: usize,
    ) -> Result<Vec<ActivityId>> {
        let hours: Vec<Option<String>> = sql("
            WITH RECURSIVE hours (number) AS (
                SELECT CAST($1 AS BIGINT) UNION ALL SELECT number + 1 FROM hours WHERE number < $2)
            SELECT (SELECT string_agg(activity || ' ' || total, ' ') FROM (
                SELECT activity, total FROM counts WHERE hour = hours.number
                ORDER BY total DESC, activity DESC LIMIT $3) AS highest)
            FROM hours")
        .bind(since.0 / HOUR_MILLIS)
        .bind(until.0 / HOUR_MILLIS)
        .bind(TOTALS_PER_HOUR)
        .all(self.pool.db())
        .await?;
        let mut sums = HashMap::<i64, i64>::default();
        let mut numbers = hours.iter().flat_map(|hour| integers(hour.as_deref()));
        while let Some((activity, total)) = numbers.next().zip(numbers.next()) {
            *sums.entry(activity).or_default() += total;
        }
        let mut ranked: Vec<_> = sums.into_iter().map(|(activity, sum)| (sum, activity)).collect();
        ranked.sort_unstable();
        Ok(ranked.iter().rev().take(limit).map(|(_, id)| ActivityId(*id as u64)).collect())
    }

    /// The newest activities, whoever may see them.
    pub async fn newest_since(&self, since: Time, limit: usize) -> Result<Vec<ActivityId>> {
        let ids: Option<String> = sql("
            SELECT string_agg(CAST(id AS TEXT), ' ') FROM (
                SELECT id FROM activities WHERE deleted IS NULL AND time >= $1
                ORDER BY time DESC, id DESC LIMIT $2) AS newest")
        .bind(since)
        .bind(limit)
        .one(self.pool.db())
        .await?;
        Ok(integers(ids.as_deref()).map(|id| ActivityId(id as u64)).collect())
    }
}
