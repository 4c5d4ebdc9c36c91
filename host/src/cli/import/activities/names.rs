//! Gives every row a `foreign_id`, and finds the rows that shares name.

use anyhow::{Result, bail};
use foldhash::HashMap;
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::row::{Row, text_of};

#[derive(Default)]
pub struct Names {
    /// How often each row without an id has come.
    repeats: HashMap<u128, u32>,
    actors: IndexSet<String>,
    /// By the hash of a foreign id, who in `actors` has it; `None` if several do.
    owners: HashMap<u64, Option<u32>>,
    /// Shares that name their original without its actor, which only the whole file can tell.
    waiting: Vec<(u64, Row, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Original {
    actor: Option<Box<RawValue>>,
    foreign_id: Box<RawValue>,
}

impl Names {
    /// The row as JSON, unless it must wait for [`Self::finish`].
    pub fn take(&mut self, line: u64, mut row: Row) -> Result<Option<String>> {
        if let Some(foreign_id) = row.text("foreign_id") {
            self.note_owner(&foreign_id, row.text("actor").unwrap_or_default());
            row.set("foreign_id", &foreign_id)?;
        } else if !row.has("foreign_id") {
            // It follows from the row, not its place, so a corrected file repeats nothing.
            let hash = xxh3_128(row.to_json()?.as_bytes());
            let repeat = self.repeats.entry(hash).or_default();
            *repeat += 1;
            row.set("foreign_id", &format!("import:{hash:032x}:{repeat}"))?;
        }
        let original = row.get("refers_to").and_then(|given| {
            match serde_json::from_str::<Original>(given.get()) {
                Ok(Original { actor, foreign_id }) => Some((actor, text_of(&foreign_id)?)),
                Err(_) => Some((None, text_of(given)?)),
            }
        });
        match original {
            Some((None, foreign_id)) => {
                self.waiting.push((line, row, foreign_id));
                return Ok(None);
            }
            Some((Some(actor), foreign_id)) => {
                row.set("refers_to", &json!({"actor": text_of(&actor), "foreign_id": foreign_id}))?;
            }
            None => {}
        }
        row.to_json().map(Some)
    }

    fn note_owner(&mut self, foreign_id: &str, actor: String) {
        let actor = Some(self.actors.insert_full(actor).0 as u32);
        let owner = self.owners.entry(xxh3_64(foreign_id.as_bytes())).or_insert(actor);
        *owner = owner.filter(|_| *owner == actor);
    }

    /// The rows that waited. An original that is not in the file is looked for on the server.
    pub fn finish(self) -> impl Iterator<Item = (u64, Result<String>)> {
        let complete = move |mut row: Row, foreign_id: String| {
            let actor = match self.owners.get(&xxh3_64(foreign_id.as_bytes())) {
                Some(None) => bail!(
                    "`refers_to` is ambiguous: several actors have the id `{foreign_id}`; name one \
                     in `refers_to.actor`"
                ),
                owner => owner.and_then(|actor| self.actors.get_index((*actor)? as usize)),
            };
            row.set("refers_to", &json!({"actor": actor, "foreign_id": foreign_id}))?;
            row.to_json()
        };
        self.waiting.into_iter().map(move |(line, row, id)| (line, complete(row, id)))
    }
}
