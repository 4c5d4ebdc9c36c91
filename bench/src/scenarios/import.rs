//! `feedloom import activities`, as a team that is moving in would run it.

use std::fmt::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::http::Request;
use crate::process::run;
use crate::report::{Row, count};
use crate::servers::feedloom::{Feedloom, Store};
use crate::stage::Stage;
use crate::traffic::rng;
use crate::world::{TEXT_BYTES, post, text};

pub async fn activities(stage: &Stage) -> Result<()> {
    let (rows, folder) = (stage.options.count(100_000), stage.site.scratch()?);
    for (format, name) in [("JSON Lines", "activities.jsonl"), ("CSV", "activities.csv")] {
        let file = folder.path().join(name);
        let last_actor = write_activities(&file, rows)?;
        let feedloom = Feedloom::empty(&stage.site, Store::Embedded, &[]).await?;
        let start = Instant::now();
        run(feedloom.command(&stage.site).args(["import", "activities"]).arg(&file))?;
        feedloom.flush().await?;
        let rate = rows as f64 / start.elapsed().as_secs_f64();

        let last =
            Request::get(format!("/v1/activities?actor={last_actor}&foreign_id=old-{}", rows - 1));
        ensure!(
            feedloom.client.fetch::<Value>(&last).await?["data"]["text"].is_string(),
            "the text was lost"
        );
        Row::new(format!("Import of {} activities, {format}", count(rows)), rate, "/s")
            .at_least(20_000.0)
            .print();
    }
    Ok(())
}

/// Writes dated activities with their own ids, in the format that `file` is named for. Returns the
/// last one's actor.
pub fn write_activities(file: &Path, rows: usize) -> Result<usize> {
    let csv = file.extension().is_some_and(|extension| extension == "csv");
    let mut lines = String::from(if csv { "actor,kind,foreign_id,time,data\n" } else { "" });
    let (mut rng, mut actor) = (rng(), 0);
    for row in 0..rows {
        actor = rng.usize(..rows.div_ceil(10));
        let time =
            "2024-01-01T00:00:00Z".parse::<Timestamp>()? + SignedDuration::from_secs(row as i64);
        if csv {
            let text = text(TEXT_BYTES, &mut rng);
            writeln!(lines, r#"{actor},post,old-{row},{time},"{{""text"":""{text}""}}""#)?;
        } else {
            let fields = format!(r#""foreign_id":"old-{row}","time":"{time}","#);
            writeln!(lines, "{}", post(actor, &fields, &mut rng))?;
        }
    }
    std::fs::write(file, lines)?;
    Ok(actor)
}
