//! The header of a CSV file of activities, and what its cells become.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::Extras;
use super::row::{Row, place_in_line};
use crate::cli::import::cells;
use crate::cli::import::lines::{Line, Lines};
use crate::cli::import::table::{self, SEPARATORS};

#[derive(Clone, PartialEq)]
enum Column {
    Field(&'static str),
    /// A member of a field that is an object.
    Member(&'static str, &'static str),
    Data(String),
    Ignored,
    /// The header's cell is empty, as must be those below it.
    Nameless,
}

impl Column {
    fn named(name: &str, extras: &Extras) -> Option<Self> {
        let in_data = name.split_once('.').filter(|(start, _)| start.eq_ignore_ascii_case("data"));
        Some(match &*table::plain_name(name) {
            _ if extras.ignores(name) => Self::Ignored,
            _ if extras.keeps(name) => Self::Data(name.to_owned()),
            _ if name.is_empty() => Self::Nameless,
            _ if in_data.is_some() => Self::Data(in_data?.1.to_owned()),
            "actor" => Self::Field("actor"),
            "kind" | "verb" => Self::Field("kind"),
            "time" | "timestamp" | "createdat" => Self::Field("time"),
            "foreignid" | "id" => Self::Field("foreign_id"),
            "weight" => Self::Field("weight"),
            "topics" => Self::Field("topics"),
            "expires" => Self::Field("expires"),
            "data" => Self::Field("data"),
            "audience" | "audienceto" | "to" => Self::Member("audience", "to"),
            "audienceexcept" | "except" => Self::Member("audience", "except"),
            "refersto" | "referstoforeignid" => Self::Member("refers_to", "foreign_id"),
            "referstoactor" => Self::Member("refers_to", "actor"),
            "mergekey" => Self::Member("merge", "key"),
            "mergemode" => Self::Member("merge", "mode"),
            usual @ ("text" | "title" | "url") => Self::Data(usual.to_owned()),
            _ => return None,
        })
    }
}

pub struct Columns {
    pub separator: char,
    /// The line of the header.
    pub heading_end: u64,
    /// Each with its name in the file.
    columns: Vec<(Column, String)>,
}

impl Columns {
    /// From the first line that names `actor` and `kind`.
    pub fn find(sample: &[Line], extras: &Extras) -> Result<Self> {
        let header = |line: &Line, separator| {
            let names = table::cells_of(line, separator);
            let columns: Vec<_> = names.iter().map(|name| Column::named(name, extras)).collect();
            let has = |field| columns.contains(&Some(Column::Field(field)));
            (has("actor") && has("kind")).then_some((line.number, separator, names, columns))
        };
        let (heading_end, separator, names, found) = (sample.iter())
            .find_map(|line| SEPARATORS.iter().find_map(|separator| header(line, *separator)))
            .context(
                "the file is neither JSON Lines, nor CSV with a header that names the columns \
                 `actor` and `kind`",
            )?;
        let unknown = names.iter().zip(&found).filter(|(_, column)| column.is_none());
        let unknown = unknown.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(",");
        ensure!(
            unknown.is_empty(),
            "line {heading_end}: an activity has no column {unknown:?}; correct the header, or \
             pass --keep {unknown:?} to put it in `data`, or --ignore {unknown:?}"
        );
        let columns: Vec<_> = found.into_iter().flatten().zip(names).collect();
        for (index, (column, name)) in columns.iter().enumerate() {
            if !matches!(column, Column::Ignored | Column::Nameless)
                && let Some((_, twin)) = columns[..index].iter().find(|(other, _)| other == column)
            {
                bail!(
                    "line {heading_end}: the columns `{twin}` and `{name}` mean the same; pass \
                     one to --keep or --ignore"
                );
            }
        }
        Ok(Self { separator, heading_end, columns })
    }

    /// A last row that is labelled as totals, and lacks what every activity has.
    pub fn is_total(&self, cells: &[String], lines: &mut Lines) -> Result<bool> {
        let lacks_required = self.columns.iter().zip(cells).any(|((column, _), cell)| {
            matches!(column, Column::Field("actor" | "kind")) && cell.is_empty()
        });
        Ok(lacks_required && table::is_total(cells, lines)?)
    }

    pub fn row(&self, cells: &[String]) -> Result<Row> {
        // A short row may have lost its audience, so it is not padded.
        let width = self.columns.len();
        let found = table::filled(cells).max(cells.len().min(width));
        ensure!(found == width, "it has {found} cells, and the header has {width}");
        let (mut row, mut data) = (Row::default(), Vec::new());
        let mut objects = BTreeMap::<&str, BTreeMap<&str, Value>>::new();
        for ((column, name), cell) in self.columns.iter().zip(cells) {
            let mut read = || match column {
                _ if cell.is_empty() => Ok(()),
                Column::Ignored => Ok(()),
                Column::Nameless => bail!("`{cell:.40}` is in a column without a name"),
                Column::Field(field @ ("actor" | "foreign_id")) => row.set(field, cells::id(cell)?),
                Column::Field("weight") => row.set("weight", &cells::number(cell)?),
                Column::Field("topics") => row.set("topics", &list(cell)?),
                Column::Field("data") => row.set("data", &json::<Box<RawValue>>(cell)?),
                Column::Member("audience", "to") if cell.starts_with('{') => {
                    row.set("audience", &json::<Value>(cell)?)
                }
                Column::Field(field) => row.set(field, cell),
                Column::Member(field, member) => {
                    let value = match (*field, *member) {
                        ("audience", _) => list(cell)?,
                        ("refers_to", _) => cells::id(cell)?.into(),
                        (_, "mode") => cell.to_lowercase().into(),
                        _ => cell.as_str().into(),
                    };
                    objects.entry(field).or_default().insert(member, value);
                    Ok(())
                }
                Column::Data(key) => {
                    data.push((key.clone(), to_raw_value(cell)?));
                    Ok(())
                }
            };
            read().map_err(|cause: anyhow::Error| cause.context(format!("column `{name}`")))?;
        }
        for (field, members) in objects {
            ensure!(!row.has(field), "`{field}` is given both whole and in parts");
            row.set(field, &members)?;
        }
        row.add_data(data)?;
        Ok(row)
    }
}

fn json<T: serde::de::DeserializeOwned>(cell: &str) -> Result<T> {
    serde_json::from_str(cell).map_err(|cause| anyhow!("it is not JSON: {}", place_in_line(&cause)))
}

/// A JSON array, or words between commas, semicolons or bars.
fn list(cell: &str) -> Result<Value> {
    if cell.starts_with('[') {
        return json(cell);
    }
    Ok(cell.split([',', ';', '|']).map(str::trim).filter(|word| !word.is_empty()).collect())
}
