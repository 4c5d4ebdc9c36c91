//! All that differs between SQLite and PostgreSQL.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::pool::PoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, SqlSafeStr};
use tokio_util::sync::CancellationToken;

use super::postgres::Postgres;
use super::sql::{Connection, Lane, Pool};
use crate::model::Result;

const MIGRATIONS: [(&str, &str); 1] =
    [("initial", include_str!("../../migrations/0001_initial.sql"))];
const SQLITE_READERS: u32 = 4;
/// Room for a bulk insert of every length, on each table.
pub const CACHED_STATEMENTS: usize = 600;

/// Where the database is. It has no `Debug`, as a URL may hold a password.
#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    fn pick<T>(self, sqlite: T, postgres: T) -> T {
        if self == Self::Sqlite { sqlite } else { postgres }
    }

    pub fn begin(self) -> &'static str {
        self.pick("BEGIN IMMEDIATE", "BEGIN")
    }

    /// Begins a transaction whose reads are all of one moment.
    pub fn begin_snapshot(self) -> &'static str {
        self.pick("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    /// Ends a `SELECT` that must lock its rows.
    pub fn locking(self) -> &'static str {
        self.pick("", "FOR UPDATE")
    }

    /// The `number`th parameter of a long statement. SQLite looks up numbered ones one by one.
    pub fn write_parameter(self, text: &mut String, number: usize) {
        text.push(self.pick('?', '$'));
        if self == Self::Postgres {
            text.push_str(itoa::Buffer::new().format(number));
        }
    }

    /// `LIST($n)`: a list parameter as a table with the column `value`.
    fn list(self, number: usize) -> String {
        match self {
            Self::Sqlite => format!("(SELECT value FROM json_each(${number}))"),
            Self::Postgres => format!("(SELECT unnest(${number}) AS value)"),
        }
    }

    /// Spells each use of the list parameter `number`.
    pub fn spell_list(self, mut text: String, number: usize) -> String {
        let list = format!("LIST(${number})");
        if self == Self::Postgres {
            // Unlike a join, this is looked up in the index however small the table once was.
            text = text.replace(&format!("NOT IN {list}"), &format!("<> ALL(${number})"));
            text = text.replace(&format!("IN {list}"), &format!("= ANY(${number})"));
        }
        text.replace(&list, &self.list(number))
    }

    /// `PAIRS($n)`: a list of pairs as a table with the columns `one` and `two`.
    pub fn pairs(self, n: usize) -> String {
        match self {
            Self::Sqlite => {
                format!("(SELECT value ->> 0 AS one, value ->> 1 AS two FROM json_each(${n}))")
            }
            Self::Postgres => format!(
                "(SELECT (${n})[2 * i - 1] AS one, (${n})[2 * i] AS two
                  FROM generate_series(1, cardinality(${n}) / 2) AS i)"
            ),
        }
    }

    /// The first `limit` rows over the outboxes in `LIST($1)`, reading no more than that of each.
    pub fn first_of_outboxes(self, condition: &str, order: &str, limit: &str) -> String {
        let rest = format!("AND {condition} ORDER BY {order} LIMIT {limit}");
        match self {
            // SQLite leaves each outbox by itself, once its rows can no longer make the limit.
            Self::Sqlite => {
                format!("SELECT time, id FROM outboxes WHERE outbox IN LIST($1) {rest}")
            }
            Self::Postgres => format!(
                "SELECT time, id FROM LIST($1) AS source,
                 LATERAL (SELECT time, id FROM outboxes WHERE outbox = source.value {rest}) AS found
                 ORDER BY {order} LIMIT {limit}"
            ),
        }
    }

    /// [`Self::first_of_outboxes`], newest first.
    pub fn newest_of_outboxes(self, condition: &str, limit: &str) -> String {
        const ORDER: &str = "time DESC, id DESC";
        if self == Self::Sqlite {
            return self.first_of_outboxes(condition, ORDER, limit);
        }
        // A few rows of each outbox show how far back any must be read.
        let floor = format!(
            "SELECT time FROM LIST($1) AS source, LATERAL (
                 SELECT time FROM outboxes WHERE outbox = source.value AND {condition}
                 ORDER BY time DESC LIMIT least({limit}, 2 * {limit} / greatest(cardinality($1), 1) + 1)
             ) AS sample ORDER BY time DESC OFFSET greatest({limit} - 1, 0) LIMIT 1"
        );
        let bounded = format!("{condition} AND time >= coalesce(({floor}), {})", i64::MIN + 1);
        self.first_of_outboxes(&bounded, ORDER, limit)
    }

    fn migrator(self) -> Migrator {
        let migrations = MIGRATIONS.iter().zip(1..).map(|((name, text), version)| {
            let text = text
                .replace("$BYTES", self.pick("BLOB", "BYTEA"))
                .replace("$ROWID", self.pick("INTEGER", "BIGINT"))
                .replace("$CLUSTERED", self.pick("WITHOUT ROWID", ""))
                .replace("$COVERING", self.pick(",", ") INCLUDE ("))
                .replace("$AND_TIME", self.pick("", ", time"))
                .replace("$BY_TIME", self.pick("", "PARTITION BY RANGE (time)"))
                .replace("$POSTGRES_ONLY", self.pick("--", ""));
            let text = AssertSqlSafe(text).into_sql_str();
            Migration::new(version, (*name).into(), MigrationType::Simple, text, false)
        });
        Migrator::with_migrations(migrations.collect())
    }
}

/// Makes the connection that writes.
#[derive(Clone)]
pub enum Connector {
    Sqlite(Box<SqliteConnectOptions>),
    Postgres(Arc<Postgres>),
}

impl Connector {
    pub async fn connect(&self) -> Result<Connection> {
        Ok(self.try_connect().await?)
    }

    /// Cancelled once the connections that are made from now on can no longer be trusted.
    pub fn lost(&self) -> CancellationToken {
        match self {
            Self::Sqlite(_) => CancellationToken::new(),
            Self::Postgres(postgres) => postgres.contact().lost.clone(),
        }
    }

    async fn try_connect(&self) -> sqlx::Result<Connection> {
        match self {
            Self::Sqlite(options) => options.connect().await.map(Connection::Sqlite),
            Self::Postgres(postgres) => postgres.connect().await.map(Connection::Postgres),
        }
    }
}

/// Migrates the database, and gives the ways to read and to write it.
pub async fn open(location: &Location, cache_bytes: usize) -> anyhow::Result<(Pool, Connector)> {
    let (pool, connector) = match location {
        Location::Sqlite(path) => {
            let cache_kib = |bytes: usize| format!("-{}", (bytes >> 10).max(256));
            let options = SqliteConnectOptions::new()
                .filename(path)
                .statement_cache_capacity(CACHED_STATEMENTS)
                .row_buffer_size(1_024)
                .disable_statement_logging();
            // A reader's cache is emptied by every commit, so the writer gets nearly all.
            let readers = options.clone().pragma("cache_size", cache_kib(cache_bytes / 32));
            let writer = options
                .create_if_missing(true)
                .journal_mode(SqliteJournalMode::Wal)
                .synchronous(SqliteSynchronous::Full)
                .pragma("secure_delete", "ON")
                .pragma("temp_store", "MEMORY")
                .pragma("cache_size", cache_kib(cache_bytes / 8 * 7))
                // In pages. A long log lets a page that is written often be copied back once.
                .pragma("wal_autocheckpoint", "16384");
            let pool = PoolOptions::new()
                .max_connections(SQLITE_READERS)
                .test_before_acquire(false)
                .connect_lazy_with(readers);
            (Pool::Sqlite(pool), Connector::Sqlite(Box::new(writer)))
        }
        Location::Postgres(url) => {
            let postgres = Postgres::open(url).await?;
            (Pool::Postgres(postgres.clone(), Lane::Readers), Connector::Postgres(postgres))
        }
    };
    let mut connection = connector.try_connect().await.context("cannot open the database")?;
    let migrator = connection.dialect().migrator();
    match &mut connection {
        Connection::Sqlite(connection) => migrator.run_direct(None, connection, false).await,
        Connection::Postgres(connection) => migrator.run_direct(None, connection, false).await,
    }
    .context("cannot bring the database up to this version")?;
    connection.close().await?;
    Ok((pool, connector))
}
