//! What `feedloom export` wrote.

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;

use super::lines::{Line, Lines};
use super::upload::Upload;
use crate::cli::client::Client;
use crate::model::limits;

fn is_of_type(line: &Line, wanted: &str) -> bool {
    // The two lines that are looked for are short, and others can be very long.
    let short = Some(line.trimmed()).filter(|bytes| bytes.len() < 4_096);
    let is_named = |bytes: &&[u8]| bytes.windows(wanted.len()).any(|it| it == wanted.as_bytes());
    let record = short.filter(is_named).map(serde_json::from_slice::<serde_json::Value>);
    record.is_some_and(|record| record.is_ok_and(|record| record["type"] == wanted))
}

pub fn is_export(lines: &mut Lines) -> Result<bool> {
    Ok(lines.peek(1)?.first().is_some_and(|line| is_of_type(line, "export")))
}

pub fn import(mut lines: Lines, client: Client, renumber: bool) -> Result<()> {
    ensure!(is_export(&mut lines)?, "the file does not start as one that `feedloom export` wrote");
    let mut upload = Upload::new(client, "records", limits::IMPORT_ROWS, &lines);
    let mut is_open = false;
    while let Some(line) = lines.next_filled()? {
        if !is_open && is_of_type(&line, "export") {
            upload.settle()?;
            upload.preamble = format!(r#""export":{},"renumber":{renumber},"#, line.text()?);
            is_open = true;
        } else if is_of_type(&line, "end") {
            is_open = false;
        } else {
            let json = line.text().and_then(|text| {
                serde_json::from_str::<&RawValue>(text).ok().context("it is not JSON")?;
                Ok(text.trim().to_owned())
            });
            upload.add(line.number, json)?;
        }
    }
    let finished = upload.finish();
    ensure!(!is_open, "the export is cut short: it lacks its last line, and perhaps more");
    finished
}
