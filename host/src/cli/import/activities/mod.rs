//! Activities from JSON Lines or CSV.

mod columns;
mod names;
mod row;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::cells::Offset;
use super::lines::Lines;
use super::table::{self, SAMPLE_LINES};
use super::upload::Upload;
use crate::cli::client::Client;
use crate::model::limits;
use columns::Columns;
use names::Names;
use row::Row;

/// What to do with columns and fields that an activity does not have. Without a choice they are
/// refused: one may be private, or a misspelt `audience`.
#[derive(Args)]
pub struct Extras {
    /// Other columns or fields to keep in `data`
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    keep: Vec<String>,
    /// Columns or fields to leave out
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    ignore: Vec<String>,
}

impl Extras {
    fn keeps(&self, name: &str) -> bool {
        self.keep.iter().any(|kept| kept.trim().eq_ignore_ascii_case(name))
    }

    fn ignores(&self, name: &str) -> bool {
        self.ignore.iter().any(|ignored| ignored.trim().eq_ignore_ascii_case(name))
    }
}

pub fn import(
    mut lines: Lines,
    client: Client,
    offset: Option<&Offset>,
    extras: &Extras,
) -> Result<()> {
    let sample = lines.peek(SAMPLE_LINES)?;
    let first = sample.iter().find(|line| !line.is_comment());
    let first = first.context("the file holds no activities")?.trimmed();
    ensure!(
        !first.starts_with(b"[") && first != b"{",
        "the file is not JSON Lines, with one activity a line; convert an array with \
         `jq -c '.[]'`, or indented objects with `jq -c .`"
    );
    let columns = (!first.starts_with(b"{")).then(|| Columns::find(&sample, extras)).transpose()?;

    let mut upload = Upload::new(client, "activities", limits::IMPORT_ROWS, &lines);
    let mut names = Names::default();
    while let Some(line) = lines.next_filled()? {
        let row = match &columns {
            None if line.is_comment() => Err("a comment"),
            None => Ok(line.text().and_then(|text| Row::from_json(text, extras))),
            Some(columns) if line.number <= columns.heading_end || line.trimmed() == b"```" => {
                Err("a title or a header")
            }
            Some(columns) => match table::row(&line, &mut lines, columns.separator)? {
                Ok(cells) if table::filled(&cells) == 0 => continue,
                Ok(cells) if columns.is_total(&cells, &mut lines)? => Err("totals"),
                cells => Ok(cells.and_then(|cells| columns.row(&cells))),
            },
        };
        match row {
            Err(reason) => upload.skip(line.number, reason),
            Ok(row) => {
                let named = row.and_then(|row| names.take(line.number, row.dated(offset)?));
                if let Some(json) = named.transpose() {
                    upload.add(line.number, json)?;
                }
            }
        }
    }
    for (line, json) in names.finish() {
        upload.add(line, json)?;
    }
    adopt_orphans(&mut upload)?;
    upload.finish()
}

/// Sends the shares that came before their originals again, until no more of them find one.
/// Each round runs the other way, which settles a chain of shares that is listed newest first.
fn adopt_orphans(upload: &mut Upload) -> Result<()> {
    upload.settle()?;
    let mut before = usize::MAX;
    while upload.orphans.len() < before {
        before = upload.orphans.len();
        for ((line, json), _) in std::mem::take(&mut upload.orphans).into_iter().rev() {
            upload.add(line, Ok(json))?;
        }
        upload.settle()?;
    }
    upload.orphans.sort_unstable();
    Ok(())
}
