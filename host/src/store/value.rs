//! Conversions between our types and the columns of either database.

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Arguments, Row as _};

use crate::model::{
    ActivityId, AppId, Error, NotificationKind, Outbox, Position, RelationKind, RelationState,
    Result, Stamp, Time, UserId,
};

/// A parameter. Nulls have a type, as PostgreSQL fixes types when it prepares a statement.
#[derive(Clone)]
pub enum Value {
    Integer(Option<i64>),
    Real(f64),
    Text(Option<String>),
    Bytes(Vec<u8>),
    Integers(Vec<i64>),
    Texts(Vec<String>),
    Pairs(Vec<[i64; 2]>),
}

/// A type that is stored as a `BIGINT`.
pub trait Integer: Copy {
    fn to_i64(self) -> i64;
    fn from_i64(number: i64) -> Self;
}

macro_rules! integers {
    ($($type:ty: |$value:ident| $to:expr, |$number:ident| $from:expr;)*) => {$(
        impl Integer for $type {
            fn to_i64(self) -> i64 {
                let $value = self;
                $to
            }

            fn from_i64($number: i64) -> Self {
                $from
            }
        }

        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::Integer(Some(value.to_i64()))
            }
        }

        impl Column for $type {
            fn read(row: &Row, index: usize) -> Result<Option<Self>> {
                Ok(read!(row, index, i64).map(Self::from_i64))
            }
        }
    )*};
}

macro_rules! read {
    ($row:expr, $index:expr, $type:ty) => {
        match $row {
            Row::Sqlite(row) => row.try_get::<Option<$type>, _>($index)?,
            Row::Postgres(row) => row.try_get::<Option<$type>, _>($index)?,
        }
    };
}

integers! {
    i64: |value| value, |number| number;
    u64: |value| value as i64, |number| number as u64;
    usize: |value| value as i64, |number| number as usize;
    bool: |value| value.into(), |number| number != 0;
    UserId: |id| id.0.into(), |number| Self(number as u32);
    AppId: |id| id.0.into(), |number| Self(number as u32);
    ActivityId: |id| id.0 as i64, |number| Self(number as u64);
    Position: |position| position.0 as i64, |number| Self(number as u64);
    Stamp: |stamp| stamp.0 as i64, |number| Self(number as u64);
    Outbox: |outbox| outbox.0 as i64, |number| Self(number as u64);
    Time: |time| time.0, |number| Self(number);
    RelationKind: |kind| kind as i64, |number| match number {
        1 => Self::Follow,
        2 => Self::Block,
        3 => Self::Mute,
        _ => Self::List,
    };
    NotificationKind: |kind| kind as i64, |number| {
        Self::ALL.into_iter().find(|kind| *kind as i64 == number).unwrap_or(Self::Request)
    };
    RelationState: |state| state as i64, |number| match number {
        1 => Self::Active,
        2 => Self::Requested,
        _ => Self::Removed,
    };
}

macro_rules! values {
    ($($type:ty: |$value:ident| $into:expr;)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $into
            }
        }
    )*};
}

values! {
    f64: |number| Self::Real(number);
    &str: |text| Self::Text(Some(text.to_owned()));
    String: |text| Self::Text(Some(text));
    Option<String>: |text| Self::Text(text);
    Vec<u8>: |bytes| Self::Bytes(bytes);
}

impl<T: Integer> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        Self::Integer(value.map(T::to_i64))
    }
}

/// A parameter for `LIST($n)`.
pub fn list<T: Integer>(items: impl IntoIterator<Item = T>) -> Value {
    Value::Integers(items.into_iter().map(T::to_i64).collect())
}

/// A parameter for `PAIRS($n)`.
pub fn pairs<A: Integer, B: Integer>(items: impl IntoIterator<Item = (A, B)>) -> Value {
    Value::Pairs(items.into_iter().map(|(one, two)| [one.to_i64(), two.to_i64()]).collect())
}

pub fn sqlite_arguments(values: Vec<Value>) -> Result<SqliteArguments> {
    let mut arguments = SqliteArguments::default();
    arguments.reserve(values.len(), 0);
    for value in values {
        match value {
            Value::Integer(number) => arguments.add(number),
            Value::Real(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Bytes(bytes) => arguments.add(bytes),
            Value::Integers(items) => arguments.add(json(&items)?),
            Value::Texts(items) => arguments.add(json(&items)?),
            Value::Pairs(items) => arguments.add(json(&items)?),
        }
        .map_err(Error::internal)?;
    }
    Ok(arguments)
}

fn json(items: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(items).map_err(Error::internal)
}

pub fn postgres_arguments(values: Vec<Value>) -> Result<PgArguments> {
    let mut arguments = PgArguments::default();
    for value in values {
        match value {
            Value::Integer(number) => arguments.add(number),
            Value::Real(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Bytes(bytes) => arguments.add(bytes),
            Value::Integers(items) => arguments.add(items),
            Value::Texts(items) => arguments.add(items),
            Value::Pairs(items) => arguments.add(items.into_flattened()),
        }
        .map_err(Error::internal)?;
    }
    Ok(arguments)
}

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<T: Column>(&self, index: usize) -> Result<T> {
        T::read(self, index)?.ok_or_else(|| Error::internal(format!("column {index} is null")))
    }
}

pub trait Column: Sized {
    fn read(row: &Row, index: usize) -> Result<Option<Self>>;
}

macro_rules! native_columns {
    ($($type:ty),*) => {$(
        impl Column for $type {
            fn read(row: &Row, index: usize) -> Result<Option<Self>> {
                Ok(read!(row, index, $type))
            }
        }
    )*};
}

native_columns!(f64, String, Vec<u8>);

impl<T: Column> Column for Option<T> {
    fn read(row: &Row, index: usize) -> Result<Option<Self>> {
        T::read(row, index).map(Some)
    }
}

/// A single column, a tuple of columns, or a type with its own way to read a row.
pub trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self>;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &Row) -> Result<Self> {
        row.get(0)
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: Column),*> FromRow for ($($type,)*) {
            fn from_row(_row: &Row) -> Result<Self> {
                Ok(($(_row.get($index)?,)*))
            }
        }
    )*};
}

tuples! {
    ()
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
