//! Runs one query text on either database.
//!
//! The native drivers are used rather than `sqlx::Any`, which copies every row and has no arrays.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection, SqliteConnection, SqlitePool};

use super::dialect::Dialect;
use super::postgres::{Postgres, unless_lost};
use super::value::{FromRow, Row, Value, postgres_arguments, sqlite_arguments};
use crate::model::{Code, Error, Result};

/// Rows per statement of a bulk insert. Each length is a prepared statement of its own.
const INSERT_ROWS: usize = 64;

#[derive(Clone)]
pub enum Pool {
    Sqlite(SqlitePool),
    Postgres(Arc<Postgres>, Lane),
}

#[derive(Clone, Copy)]
pub enum Lane {
    Readers,
    Log,
}

pub enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// Where a query runs: on any reading connection, or inside the writer's transaction.
pub enum Db<'a> {
    Pool(&'a Pool),
    Connection(&'a mut Connection),
}

impl Pool {
    pub fn db(&self) -> Db<'_> {
        Db::Pool(self)
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close().await,
            Self::Postgres(postgres, _) => postgres.close().await,
        }
    }

    /// The pool that the log is followed through.
    pub fn for_log(&self) -> Self {
        match self {
            Self::Sqlite(_) => self.clone(),
            Self::Postgres(postgres, _) => Self::Postgres(postgres.clone(), Lane::Log),
        }
    }
}

impl Connection {
    pub fn db(&mut self) -> Db<'_> {
        Db::Connection(self)
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }

    pub async fn close(self) -> Result<()> {
        match self {
            Self::Sqlite(connection) => Ok(connection.close().await?),
            Self::Postgres(connection) => Ok(connection.close().await?),
        }
    }
}

impl Db<'_> {
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Pool(Pool::Sqlite(_)) => Dialect::Sqlite,
            Self::Pool(Pool::Postgres(..)) => Dialect::Postgres,
            Self::Connection(connection) => connection.dialect(),
        }
    }
}

/// A statement with its parameters, `$1` onwards.
pub struct Sql {
    text: Cow<'static, str>,
    values: Vec<Value>,
}

/// Starts a statement. Its text must never hold anything that a caller sent.
///
/// A list parameter is written `LIST($n)`, and a list of pairs `PAIRS($n)`. Every integer column
/// must be a `BIGINT`, so cast sums and literals.
pub fn sql(text: impl Into<Cow<'static, str>>) -> Sql {
    Sql { text: text.into(), values: Vec::new() }
}

impl Sql {
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub async fn all<T: FromRow>(self, db: Db<'_>) -> Result<Vec<T>> {
        self.rows(db).await?.iter().map(T::from_row).collect()
    }

    pub async fn optional<T: FromRow>(self, db: Db<'_>) -> Result<Option<T>> {
        self.rows(db).await?.first().map(T::from_row).transpose()
    }

    pub async fn one<T: FromRow>(self, db: Db<'_>) -> Result<T> {
        self.optional(db).await?.ok_or_else(|| sqlx::Error::RowNotFound.into())
    }

    pub async fn run(self, db: Db<'_>) -> Result<()> {
        self.rows(db).await.map(drop)
    }

    /// The rows one by one, however many there are.
    pub fn stream(self, connection: &mut Connection) -> Result<BoxStream<'_, Result<Row>>> {
        let text = AssertSqlSafe(self.spelt(connection.dialect()));
        macro_rules! stream {
            ($one:expr, $arguments:ident, $row:path) => {{
                let rows = sqlx::query_with(text, $arguments(self.values)?).fetch($one);
                Ok(Box::pin(rows.map_ok($row).err_into()))
            }};
        }
        match connection {
            Connection::Sqlite(one) => stream!(one, sqlite_arguments, Row::Sqlite),
            Connection::Postgres(one) => stream!(one, postgres_arguments, Row::Postgres),
        }
    }

    pub async fn rows(self, db: Db<'_>) -> Result<Vec<Row>> {
        let text = AssertSqlSafe(self.spelt(db.dialect()));
        macro_rules! fetch {
            ($executor:expr, $arguments:ident, $row:path) => {{
                let query = sqlx::query_with(text, $arguments(self.values)?);
                Ok(query.fetch_all($executor).await?.into_iter().map($row).collect())
            }};
        }
        match db {
            Db::Pool(Pool::Sqlite(pool)) => fetch!(pool, sqlite_arguments, Row::Sqlite),
            Db::Pool(Pool::Postgres(postgres, lane)) => {
                let contact = postgres.contact();
                let pool = match lane {
                    Lane::Readers => &contact.readers,
                    Lane::Log => &contact.log,
                };
                let fetching = async { fetch!(pool, postgres_arguments, Row::Postgres) };
                unless_lost(&contact.lost, fetching).await
            }
            Db::Connection(Connection::Sqlite(one)) => fetch!(one, sqlite_arguments, Row::Sqlite),
            Db::Connection(Connection::Postgres(one)) => {
                fetch!(one, postgres_arguments, Row::Postgres)
            }
        }
    }

    fn spelt(&self, dialect: Dialect) -> String {
        let mut text = self.text.to_string();
        for (value, number) in self.values.iter().zip(1..) {
            text = match value {
                Value::Pairs(_) => {
                    text.replace(&format!("PAIRS(${number})"), &dialect.pairs(number))
                }
                Value::Integers(_) | Value::Texts(_) => dialect.spell_list(text, number),
                _ => continue,
            };
        }
        text
    }
}

/// The values of one row of a bulk insert.
macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::value::Value::from($value)),*] };
}
pub(super) use row;

/// Runs `INSERT INTO {table} VALUES {rows} {tail}` in as few statements as is quick.
pub async fn insert(
    connection: &mut Connection,
    table: &str,
    rows: Vec<Vec<Value>>,
    tail: &str,
) -> Result<()> {
    insert_returning::<()>(connection, table, rows, tail).await.map(drop)
}

/// [`insert`], for a `tail` that ends in `RETURNING`.
pub async fn insert_returning<T: FromRow>(
    connection: &mut Connection,
    table: &str,
    rows: Vec<Vec<Value>>,
    tail: &str,
) -> Result<Vec<T>> {
    let dialect = connection.dialect();
    let (mut rows, mut returned) = (rows.into_iter(), Vec::new());
    while rows.len() > 0 {
        let mut text = format!("INSERT INTO {table} VALUES ");
        let mut values = Vec::new();
        for row in rows.by_ref().take(INSERT_ROWS) {
            text.push_str(if values.is_empty() { "(" } else { ",(" });
            for value in row {
                values.push(value);
                dialect.write_parameter(&mut text, values.len());
                text.push(',');
            }
            text.pop();
            text.push(')');
        }
        text.push_str(tail);
        returned.extend(Sql { text: text.into(), values }.all(connection.db()).await?);
    }
    Ok(returned)
}

/// The integers in the result of a `string_agg(…, ' ')`. Each row costs microseconds to fetch,
/// so long runs of numbers come as one.
pub fn integers(aggregate: Option<&str>) -> impl Iterator<Item = i64> {
    aggregate.unwrap_or_default().split(' ').filter_map(|number| number.parse().ok())
}

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        use sqlx::Error::{ColumnDecode, ColumnIndexOutOfBounds, Database, Encode, RowNotFound};
        const SQLITE_FULL: &str = "13";
        const POSTGRES_DISK_FULL: &str = "53100";
        let code = cause.as_database_error().and_then(|error| error.code());
        let detail = match &cause {
            ColumnDecode { .. } | ColumnIndexOutOfBounds { .. } | Encode(_) | RowNotFound => {
                return Self::internal(cause);
            }
            Database(_) if matches!(code.as_deref(), Some(SQLITE_FULL | POSTGRES_DISK_FULL)) => {
                "the database's disk is full"
            }
            _ => "the database is unavailable; try again",
        };
        if !matches!(cause, sqlx::Error::PoolClosed) {
            tracing::warn!(%cause, "database error");
        }
        Self::new(Code::Unavailable, detail).retry_after(std::time::Duration::from_secs(1))
    }
}
