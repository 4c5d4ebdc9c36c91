//! One activity on its way from a file to the server, which judges its fields.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::Extras;
use crate::cli::import::cells::{self, Offset};
use crate::model::limits;

/// Room for every character of an activity to be escaped.
const ROW_BYTES: usize = 16 * limits::ACTIVITY_BYTES;

/// Sorted by name, so that one activity has one spelling.
#[derive(Default, Serialize)]
pub struct Row(BTreeMap<String, Box<RawValue>>);

impl Row {
    pub fn from_json(text: &str, extras: &Extras) -> Result<Self> {
        let text = text.trim().trim_end_matches(',');
        let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(text)
            .map_err(|cause| anyhow!("it is not a JSON object: {}", place_in_line(&cause)))?;
        fields.retain(|name, value| !extras.ignores(name) && value.get() != "null");
        let kept = fields.extract_if(.., |name, _| extras.keeps(name)).collect();
        let mut row = Self(fields);
        row.add_data(kept)?;
        if !row.has("foreign_id") {
            let id = row.0.remove("id");
            row.0.extend(id.map(|id| ("foreign_id".to_owned(), id)));
        }
        Ok(row)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn get(&self, name: &str) -> Option<&RawValue> {
        self.0.get(name).map(|value| &**value)
    }

    /// A field that is a string, or a number as it is spelt.
    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).and_then(text_of)
    }

    pub fn set(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.0.insert(name.to_owned(), to_raw_value(value)?);
        Ok(())
    }

    pub fn add_data(&mut self, members: Vec<(String, Box<RawValue>)>) -> Result<()> {
        if members.is_empty() {
            return Ok(());
        }
        let given = self.get("data").map_or("{}", RawValue::get);
        let mut data: IndexMap<String, Box<RawValue>> =
            serde_json::from_str(given).context("`data` must be a JSON object")?;
        for (name, value) in members {
            ensure!(!data.contains_key(&name), "`data` would have `{name}` twice");
            data.insert(name, value);
        }
        self.set("data", &data)
    }

    /// With its times as the API spells them.
    pub fn dated(mut self, offset: Option<&Offset>) -> Result<Self> {
        for name in ["time", "expires"] {
            if let Some(text) = self.text(name) {
                self.set(name, &cells::time(&text, offset).context(name)?)?;
            }
        }
        Ok(self)
    }

    pub fn to_json(&self) -> Result<String> {
        let json = serde_json::to_string(self)?;
        ensure!(json.len() <= ROW_BYTES, "the activity is over the limit of 64 KiB");
        Ok(json)
    }
}

pub fn text_of(value: &RawValue) -> Option<String> {
    match value.get() {
        number if number.starts_with(|c: char| c.is_ascii_digit()) => Some(number.to_owned()),
        other => serde_json::from_str(other).ok(),
    }
}

/// The parser counts lines within one line of the file, which would mislead.
pub fn place_in_line(cause: &serde_json::Error) -> String {
    cause.to_string().replace(" line 1 column", " column")
}
