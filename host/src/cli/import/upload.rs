//! Sends rows in batches, one on its way while the next is read, and tells what came of each.

use std::fmt::Display;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use indicatif::{HumanCount, ProgressBar};

use super::lines::Lines;
use crate::cli::client::{Client, Refusal};
use crate::model::{Imported, RowOutcome, limits};

const BATCH_BYTES: usize = limits::REQUEST_BYTES / 2;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(300);
const LISTED_LINES: usize = 5;

/// A row as JSON, under the number of its first line.
pub type Row = (u64, String);
type Answered = (Vec<Row>, Imported);

pub struct Upload {
    client: Client,
    /// The last part of the route, and the word for its rows.
    noun: &'static str,
    /// Members that every request has before its `items`, each with its comma.
    pub preamble: String,
    batch_rows: usize,
    batch: Vec<Row>,
    batch_bytes: usize,
    on_its_way: Option<JoinHandle<Result<Answered>>>,
    /// Shares whose original is not there yet, each with the server's words for that.
    pub orphans: Vec<(Row, String)>,
    added: u64,
    rejected: u64,
    /// For each reason, how many rows and the first of them.
    skipped: IndexMap<&'static str, (u64, Vec<u64>)>,
    progress: ProgressBar,
}

impl Upload {
    pub fn new(client: Client, noun: &'static str, batch_rows: usize, lines: &Lines) -> Self {
        Self {
            client,
            noun,
            preamble: String::new(),
            batch_rows,
            batch: Vec::new(),
            batch_bytes: 0,
            on_its_way: None,
            orphans: Vec::new(),
            added: 0,
            rejected: 0,
            skipped: IndexMap::new(),
            progress: lines.progress.clone(),
        }
    }

    /// Sends a row, or reports why it could not be read.
    pub fn add(&mut self, line: u64, row: Result<String>) -> Result<()> {
        match row {
            Err(cause) => self.reject(line, format_args!("{cause:#}")),
            Ok(json) => {
                if self.batch.len() == self.batch_rows
                    || self.batch_bytes + json.len() > BATCH_BYTES
                {
                    self.send()?;
                }
                self.batch_bytes += json.len();
                self.batch.push((line, json));
            }
        }
        Ok(())
    }

    pub fn skip(&mut self, line: u64, reason: &'static str) {
        let (count, first) = self.skipped.entry(reason).or_default();
        *count += 1;
        if first.len() < LISTED_LINES {
            first.push(line);
        }
    }

    pub fn reject(&mut self, line: u64, cause: impl Display) {
        self.rejected += 1;
        let message = cause.to_string().replace(char::is_control, "\u{fffd}");
        self.progress.suspend(|| eprintln!("line {line}: {message}"));
    }

    /// Returns once every row so far has its outcome.
    pub fn settle(&mut self) -> Result<()> {
        self.send()?;
        self.receive()
    }

    /// Prints the totals. It is an error if any row was rejected.
    pub fn finish(mut self) -> Result<()> {
        self.settle()?;
        for ((line, _), cause) in std::mem::take(&mut self.orphans) {
            self.reject(line, cause);
        }
        self.progress.finish_and_clear();
        println!("Imported {} {}.", HumanCount(self.added), self.counted(self.added));
        for (reason, (count, first)) in &self.skipped {
            let listed: Vec<_> = first.iter().map(u64::to_string).collect();
            let plural = if *count == 1 { "" } else { "s" };
            let more = if *count > first.len() as u64 { ", …" } else { "" };
            let count = HumanCount(*count);
            println!("Skipped {count}: {reason} (line{plural} {}{more}).", listed.join(", "));
        }
        ensure!(
            self.rejected == 0,
            "rejected {}, named above, and stored the rest; importing the corrected file repeats \
             nothing",
            HumanCount(self.rejected),
        );
        Ok(())
    }

    fn counted(&self, count: u64) -> String {
        match count {
            1 => self.noun.replace("ies", "y").trim_end_matches('s').to_owned(),
            _ => self.noun.to_owned(),
        }
    }

    /// Batches go one at a time, so that rows are applied in the file's order.
    fn send(&mut self) -> Result<()> {
        self.receive()?;
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        let Some((first, _)) = batch.first() else { return Ok(()) };
        let stopped = format!("stopped at line {first}; run the same command again to go on");
        let items: Vec<_> = batch.iter().map(|(_, json)| json.as_str()).collect();
        let body = format!(r#"{{{}"items":[{}]}}"#, self.preamble, items.join(","));
        let (client, path) = (self.client.clone(), format!("/v1/import/{}", self.noun));
        self.on_its_way = Some(thread::spawn(move || {
            Ok((batch, post_patiently(&client, &path, &body).context(stopped)?))
        }));
        Ok(())
    }

    fn receive(&mut self) -> Result<()> {
        let Some(sending) = self.on_its_way.take() else { return Ok(()) };
        let (batch, imported) = sending.join().map_err(|_| anyhow!("sending failed"))??;
        ensure!(batch.len() == imported.items.len(), "the server's answer lacks some rows");
        for (row, outcome) in batch.into_iter().zip(imported.items) {
            let line = row.0;
            match outcome {
                RowOutcome::Added => self.added += 1,
                RowOutcome::Existing => self.skip(line, "already there"),
                RowOutcome::Requested => self.skip(line, "awaiting a protected user's approval"),
                RowOutcome::Own => self.skip(line, "a user following themselves"),
                RowOutcome::Blocked => self.skip(line, "across a block"),
                RowOutcome::Deleted => self.skip(line, "deleted here since"),
                RowOutcome::Unattached => self.skip(line, "about an activity that is not here"),
                RowOutcome::Orphan(cause) => self.orphans.push((row, cause)),
                RowOutcome::Rejected(cause) => self.reject(line, cause),
            }
        }
        self.progress.set_message(format!("{} {}", HumanCount(self.added), self.noun));
        Ok(())
    }
}

/// Every import route is idempotent, so a batch is safe to repeat whatever came of it.
fn post_patiently(client: &Client, path: &str, body: &str) -> Result<Imported> {
    let (started, mut pause) = (Instant::now(), FIRST_RETRY);
    loop {
        match client.send("POST", path, &[("content-type", "application/json")], body.as_bytes()) {
            Ok(response) => {
                let answer = std::io::BufReader::new(response.into_body().into_reader());
                return Ok(serde_json::from_reader(answer)?);
            }
            Err(error) => {
                let status = error.downcast_ref::<Refusal>().map(|refusal| refusal.status);
                if !matches!(status, Some(429 | 502..=504)) || started.elapsed() > PATIENCE {
                    return Err(error);
                }
            }
        }
        thread::sleep(pause);
        pause = (pause * 2).min(SLOWEST_RETRY);
    }
}
