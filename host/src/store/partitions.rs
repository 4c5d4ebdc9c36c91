//! On PostgreSQL, content is partitioned by month.
//!
//! `contents_earlier` and `contents_later` take what is before and after the months, so that
//! every time has a partition and no write depends on this upkeep.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::Store;
use super::dialect::Dialect;
use super::sql::{Connection, sql};
use crate::model::{Error, Result, Time};

/// Months before a database's creation that get partitions, for history that is imported.
const PAST_MONTHS: i32 = 12;
const EARLIER: &str = "contents_earlier";
const LATER: &str = "contents_later";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Month(Date);

impl Month {
    fn of(time: Time) -> Result<Self> {
        let moment = Timestamp::from_millisecond(time.0).map_err(Error::internal)?;
        Ok(Self(TimeZone::UTC.to_datetime(moment).date().first_of_month()))
    }

    fn plus(self, months: i32) -> Self {
        Self(self.0.saturating_add(months.months()))
    }

    fn start(self) -> Time {
        Time(self.0.duration_since(Date::constant(1970, 1, 1)).as_millis() as i64)
    }

    fn table(self) -> String {
        self.0.strftime("contents_%Y_%m").to_string()
    }
}

/// The months that have partitions, in order.
async fn months(connection: &mut Connection) -> Result<Vec<Month>> {
    let names: Vec<String> =
        sql("SELECT CAST(relname AS TEXT) FROM pg_inherits JOIN pg_class ON oid = inhrelid
             WHERE inhparent = CAST('contents' AS regclass) ORDER BY relname")
        .all(connection.db())
        .await?;
    let month = |name| Date::strptime("contents_%Y_%m %d", format!("{name} 01")).ok().map(Month);
    Ok(names.iter().filter_map(month).collect())
}

async fn create(
    connection: &mut Connection,
    table: &str,
    from: Option<Month>,
    to: Option<Month>,
) -> Result<()> {
    let bound = |month: Option<Month>, open: &str| {
        month.map_or_else(|| open.to_owned(), |month| month.start().0.to_string())
    };
    let (from, to) = (bound(from, "MINVALUE"), bound(to, "MAXVALUE"));
    let text =
        format!("CREATE TABLE {table} PARTITION OF contents FOR VALUES FROM ({from}) TO ({to})");
    sql(text).run(connection.db()).await
}

/// Creates the months from `first` through the one after `now`, and the partition after them.
async fn create_from(connection: &mut Connection, first: Month, now: Month) -> Result<()> {
    let mut month = first;
    while month <= now.plus(1) {
        create(connection, &month.table(), Some(month), Some(month.plus(1))).await?;
        month = month.plus(1);
    }
    create(connection, LATER, Some(month), None).await
}

/// Partitions a new database.
pub(super) async fn initialise(connection: &mut Connection) -> Result<()> {
    if connection.dialect() == Dialect::Sqlite {
        return Ok(());
    }
    let now = Month::of(Time::now())?;
    let first = now.plus(-PAST_MONTHS);
    create(connection, EARLIER, None, Some(first)).await?;
    create_from(connection, first, now).await
}

/// What there is to do: the first month to create, and the past months to drop.
async fn due(
    connection: &mut Connection,
    now: Month,
    keep_from: Option<Time>,
) -> Result<(Option<Month>, Vec<Month>)> {
    let mut months = months(connection).await?;
    let next = months.pop().map(|last| last.plus(1)).filter(|next| *next <= now.plus(1));
    months.retain(|month| keep_from.is_some_and(|time| month.plus(1).start() <= time));
    Ok((next, months))
}

async fn split_later(connection: &mut Connection, next: Month, now: Month) -> Result<()> {
    for statement in [
        format!("CREATE TEMPORARY TABLE strays ON COMMIT DROP AS TABLE {LATER}"),
        format!("DROP TABLE {LATER}"),
    ] {
        sql(statement).run(connection.db()).await?;
    }
    create_from(connection, next, now).await?;
    sql("INSERT INTO contents TABLE strays").run(connection.db()).await
}

/// Drops `past`, the oldest months, unless something in or before them is still to be removed.
async fn drop_months(connection: &mut Connection, past: &[Month]) -> Result<()> {
    let Some(end) = past.last().map(|last| last.plus(1)) else { return Ok(()) };
    let left = sql("SELECT id FROM activities WHERE time < $1 AND deleted IS NULL LIMIT 1");
    if left.bind(end.start()).optional::<u64>(connection.db()).await?.is_some() {
        return Ok(());
    }
    let tables: Vec<_> = past.iter().map(|month| month.table()).collect();
    sql(format!("DROP TABLE {EARLIER}, {}", tables.join(", "))).run(connection.db()).await?;
    create(connection, EARLIER, None, Some(end)).await
}

impl Store {
    /// Keeps a partition ready for next month, and drops those that end before `keep_from`.
    pub async fn keep_partitions(&self, now: Time, keep_from: Option<Time>) -> Result<()> {
        if !self.is_shared() {
            return Ok(());
        }
        let upkeep = async {
            let (mut connection, now) = (self.connector.connect().await?, Month::of(now)?);
            if due(&mut connection, now, keep_from).await? == (None, Vec::new()) {
                return connection.close().await;
            }
            // Others queue behind a lock that is waited for, so give way to a dump or an export.
            for statement in [
                "BEGIN",
                "SET LOCAL lock_timeout = '500ms'",
                "SET LOCAL idle_in_transaction_session_timeout = '10s'",
                "LOCK TABLE contents",
            ] {
                sql(statement).run(connection.db()).await?;
            }
            let (next, past) = due(&mut connection, now, keep_from).await?;
            if let Some(next) = next {
                split_later(&mut connection, next, now).await?;
            }
            drop_months(&mut connection, &past).await?;
            sql("COMMIT").run(connection.db()).await?;
            connection.close().await
        };
        super::postgres::unless_lost(&self.connector.lost(), upkeep).await
    }
}
