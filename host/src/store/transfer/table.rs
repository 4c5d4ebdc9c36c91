//! How a table is described, and what follows from that.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::line::Decimal;
use crate::model::{ActivityId, Error, Result, Stamp, Time, UserName, json, limits};
use crate::store::sql::{Sql, sql};
use crate::store::transaction::Tx;
use crate::store::value::{Integer, Row, Value};

/// The rows of one table that an export spells alike.
pub struct Table {
    pub name: &'static str,
    /// The `type` of its lines.
    pub line: &'static str,
    /// Which rows, where a column's meaning depends on another.
    pub filter: &'static str,
    /// The primary key comes first.
    pub columns: &'static [(&'static str, Type)],
    pub key_columns: usize,
    /// What one user's export holds: conditions on their number `$1`, each with the column that
    /// must be blanked because it is someone else's secret.
    pub of_user: &'static [(&'static str, Option<&'static str>)],
    /// The column by which a row is erased with an activity.
    pub hangs_on: Option<&'static str>,
    pub effects: Effects,
}

/// Logs and counts rows that were just restored (`true`) or erased (`false`).
pub type Effects = for<'a> fn(&'a mut Tx<'_>, Vec<Entry>, bool) -> BoxFuture<'a, Result<()>>;

#[derive(Clone, Copy)]
pub enum Type {
    /// The row is erased with this user. The column needs an index.
    User,
    /// The user that another column of the row has, too.
    SameUser,
    App,
    /// The row is restored only where this activity is. 0 stands for none.
    Activity,
    Stamp,
    Time,
    OptionalTime,
    Flag,
    Number,
    Fraction,
    /// The words for the numbers from the first on.
    Word(i64, &'static [&'static str]),
    Text(Check),
    /// Empty text is null.
    Json(Check),
    Bytes,
}

type Check = fn(&str) -> Result<()>;

/// A value from a line, which may yet need this database's number for it.
pub enum Cell {
    User(UserName),
    App(String),
    Activity(ActivityId),
    Stamp(Stamp),
    Ready(Value),
}

/// A row, as it is stored.
pub struct Entry {
    pub table: &'static Table,
    pub values: Vec<Value>,
}

impl Entry {
    fn value(&self, column: &str) -> Option<&Value> {
        self.values.get(self.table.columns.iter().position(|(name, _)| *name == column)?)
    }

    pub fn number<T: Integer>(&self, column: &str) -> T {
        let Some(Value::Integer(number)) = self.value(column) else { return T::from_i64(0) };
        T::from_i64(number.unwrap_or(0))
    }

    pub fn text(&self, column: &str) -> &str {
        let Some(Value::Text(Some(text))) = self.value(column) else { return "" };
        text
    }

    /// The same text as [`Table::key_text`] gives.
    pub fn key(&self) -> String {
        let part = |(name, kind): &(&str, Type)| match kind {
            Type::Text(_) => self.text(name).to_owned(),
            _ => self.number::<i64>(name).to_string(),
        };
        self.table.key().iter().map(part).collect::<Vec<_>>().join(" ")
    }
}

fn listed(columns: &[(&str, Type)], spell: impl Fn(&str, Type) -> String) -> Vec<String> {
    columns.iter().map(|(name, kind)| spell(name, *kind)).collect()
}

impl Table {
    fn key(&self) -> &[(&'static str, Type)] {
        &self.columns[..self.key_columns]
    }

    pub fn column_list(&self) -> String {
        listed(self.columns, |name, _| name.to_owned()).join(", ")
    }

    /// An expression for a row's key as one text.
    pub fn key_text(&self) -> String {
        listed(self.key(), |name, _| format!("CAST({name} AS TEXT)")).join(" || ' ' || ")
    }

    pub fn user_columns(&self) -> impl Iterator<Item = &'static str> {
        self.columns.iter().filter(|(_, kind)| matches!(kind, Type::User)).map(|(name, _)| *name)
    }

    /// Selects rows for [`Self::members`].
    pub fn select(&self, condition: &str, blank: Option<&str>) -> Sql {
        let columns = listed(self.columns, |name, kind| match kind {
            _ if blank == Some(name) => format!("0 * {name}"),
            Type::User | Type::SameUser => {
                format!("(SELECT name FROM users WHERE id = own.{name})")
            }
            Type::App => app_name(&format!("own.{name}")),
            _ => name.to_owned(),
        });
        let (columns, Self { name, filter, .. }) = (columns.join(", "), self);
        sql(format!("SELECT {columns} FROM {name} AS own WHERE {filter} AND {condition}"))
    }

    /// A row as JSON members, each after a comma; `None` if its user is being erased.
    pub fn members(&self, row: &Row) -> Result<Option<Vec<u8>>> {
        let mut out = Vec::new();
        for (index, (name, kind)) in self.columns.iter().enumerate() {
            macro_rules! write_field {
                ($value:expr) => {
                    json::write_field(&mut out, name, &$value)
                };
            }
            match kind {
                Type::User | Type::SameUser => match row.get::<Option<String>>(index)? {
                    Some(user) => write_field!(user),
                    None => return Ok(None),
                },
                Type::App | Type::Text(_) => write_field!(row.get::<String>(index)?),
                Type::Activity | Type::Stamp => write_field!(Decimal(row.get(index)?)),
                Type::Time | Type::OptionalTime => write_field!(row.get::<Option<Time>>(index)?),
                Type::Flag => write_field!(row.get::<bool>(index)?),
                Type::Number => write_field!(row.get::<i64>(index)?),
                Type::Fraction => write_field!(row.get::<f64>(index)?),
                Type::Word(first, words) => {
                    write_field!(words.get((row.get::<i64>(index)? - first) as usize))
                }
                Type::Json(_) => write_field!(RawValue::from_string(row.get(index)?).ok()),
                Type::Bytes => write_field!(BASE64_STANDARD.encode(row.get::<Vec<u8>>(index)?)),
            }
        }
        Ok(Some(out))
    }

    pub fn parse(&self, line: &str) -> Result<Vec<Cell>> {
        let mut members: BTreeMap<String, Box<RawValue>> = read(line)?;
        members.remove("type");
        let cells = self.columns.iter().enumerate().map(|(index, (name, kind))| {
            let given = members.remove(*name);
            let cell = kind.parse(given.as_deref().map_or("null", RawValue::get));
            match cell.map_err(|error| error.at(name))? {
                Cell::Ready(Value::Text(Some(text)))
                    if index < self.key_columns && text.len() > limits::NAME_BYTES =>
                {
                    Err(Error::over_limit(name, text.len(), limits::NAME_BYTES))
                }
                cell => Ok(cell),
            }
        });
        let cells = cells.collect::<Result<_>>()?;
        match members.keys().next() {
            Some(name) => Err(Error::invalid(format!("unknown field `{name:.60}`"))),
            None => Ok(cells),
        }
    }

    /// Deletes up to `limit` rows that meet a `condition` on `$1`. Gives how many there were.
    pub async fn erase(
        &'static self,
        tx: &mut Tx<'_>,
        (condition, value): (String, Value),
        limit: usize,
    ) -> Result<usize> {
        let key = listed(self.key(), |name, _| name.to_owned()).join(", ");
        let (columns, Self { name, filter, .. }) = (self.column_list(), self);
        let deletion = sql(format!(
            "DELETE FROM {name} WHERE ({key}) IN (
                 SELECT {key} FROM {name} WHERE {filter} AND {condition} LIMIT $2
             ) RETURNING {columns}"
        ));
        let rows = deletion.bind(value).bind(limit).rows(tx.db()).await?;
        let entries = rows.iter().map(|row| self.entry(row)).collect::<Result<Vec<_>>>()?;
        if !entries.is_empty() {
            (self.effects)(tx, entries, false).await?;
        }
        Ok(rows.len())
    }

    fn entry(&'static self, row: &Row) -> Result<Entry> {
        let values = self.columns.iter().enumerate().map(|(index, (_, kind))| match kind {
            Type::Fraction => row.get(index).map(Value::Real),
            Type::Text(_) | Type::Json(_) => row.get(index).map(Value::Text),
            Type::Bytes => row.get(index).map(Value::Bytes),
            _ => row.get(index).map(Value::Integer),
        });
        Ok(Entry { table: self, values: values.collect::<Result<_>>()? })
    }
}

impl Type {
    fn parse(self, given: &str) -> Result<Cell> {
        Ok(Cell::Ready(match self {
            Self::User | Self::SameUser => return read(given).map(Cell::User),
            Self::App => return read(given).map(Cell::App),
            Self::Activity => return Ok(Cell::Activity(ActivityId(read::<Decimal>(given)?.0))),
            Self::Stamp => return Ok(Cell::Stamp(Stamp(read::<Decimal>(given)?.0))),
            Self::Time => read::<Time>(given)?.into(),
            Self::OptionalTime => read::<Option<Time>>(given)?.into(),
            Self::Flag => read::<bool>(given)?.into(),
            Self::Number => read::<i64>(given)?.into(),
            Self::Fraction => match read::<f64>(given)? {
                fraction @ 0.0..=1.0 => fraction.into(),
                _ => return Err(Error::invalid("must be from 0 to 1")),
            },
            Self::Word(first, words) => {
                let word: String = read(given)?;
                let found = (first..).zip(words).find(|(_, known)| **known == word);
                let unknown = || Error::invalid(format!("must be one of {}", words.join(", ")));
                found.ok_or_else(unknown)?.0.into()
            }
            Self::Text(check) => {
                let text: String = read(given)?;
                check(&text)?;
                text.into()
            }
            Self::Json(_) if given == "null" => "".into(),
            Self::Json(check) => {
                check(given)?;
                json::parse_object(given)?.into()
            }
            Self::Bytes => {
                let bytes = BASE64_STANDARD.decode(read::<String>(given)?);
                bytes.map_err(|_| Error::invalid("must be base64"))?.into()
            }
        }))
    }
}

pub fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    json::parse(text.as_bytes())
}

/// An expression for the name of the app in `column`. The admin key's app has no row.
pub fn app_name(column: &str) -> String {
    format!("coalesce((SELECT name FROM apps WHERE apps.id = {column}), 'admin')")
}
