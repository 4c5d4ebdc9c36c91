//! The plugin commands that talk to a server.

use std::{collections::HashSet, path::PathBuf, thread, time::Duration};

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::HumanCount;
use serde::{Deserialize, de::DeserializeOwned};

use super::{local::read_wasm, show};
use crate::cli::client::{Client, Connection};
use crate::plugins::{self, LogEntry, Package, PluginSummary, ReplayTotals, check_name};
use crate::sandbox::CodeCache;

#[derive(Args)]
pub struct Deploy {
    /// A built plugin [default: build the one in this folder]
    file: Option<PathBuf>,
    /// Give it this percentage of users, beside the live version
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    canary: Option<u8>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Replay {
    /// A built plugin [default: build the one in this folder]
    file: Option<PathBuf>,
    /// Compare this user's first page in place of submissions; for admins
    #[arg(long = "reader", value_name = "ID")]
    readers: Vec<String>,
    /// The view that they read [default: latest]
    #[arg(long, requires = "readers")]
    view: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Named {
    /// The plugin
    #[arg(value_parser = |name: &str| check_name("the name", name).map(|()| name.to_owned()))]
    name: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    plugin: Named,
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
}

#[derive(Deserialize)]
struct Items<T> {
    items: Vec<T>,
}

fn ask<T: DeserializeOwned>(client: &Client, method: &str, path: &str, wasm: &[u8]) -> Result<T> {
    let headers = [("content-type", "application/wasm")];
    let response = client.send(method, &format!("/v1/plugins{path}"), &headers, wasm)?;
    Ok(serde_json::from_reader(std::io::BufReader::new(response.into_body().into_reader()))?)
}

/// Which versions serve, such as `#2 (1.0.0), with #3 (1.1.0) for 10%`.
fn serving(plugin: &PluginSummary) -> String {
    let label = |number| {
        let version = plugin.versions.iter().find(|version| version.number == number);
        format!("#{number} ({})", version.map_or("", |version| &version.version))
    };
    match plugin.canary {
        _ if !plugin.enabled => format!("{}, disabled", label(plugin.live)),
        Some(it) => {
            format!("{}, with {} for {}%", label(plugin.live), label(it.version), it.percent)
        }
        None => label(plugin.live),
    }
}

fn report(plugin: &PluginSummary) {
    println!("{} is at version {}", plugin.name, serving(plugin));
}

pub fn list(connection: &Connection) -> Result<()> {
    let Items::<PluginSummary> { items } = ask(&connection.client()?, "GET", "", &[])?;
    let mut rows = vec![["NAME", "VERSION", "VIEWS"].map(String::from)];
    rows.extend(items.iter().map(|it| [it.name.clone(), serving(it), it.views.join(", ")]));
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let (names, versions) = (width(0), width(1));
    for [name, version, views] in &rows {
        println!("{}", format!("{name:names$}  {version:versions$}  {views}").trim_end());
    }
    for plugin in &items {
        let newest =
            plugin.versions.last().and_then(|it| Some((it.number, it.withdrawn.as_ref()?)));
        if let Some((number, reason)) = newest {
            println!("{} #{number} was withdrawn: {reason}", plugin.name);
        }
    }
    Ok(())
}

impl Deploy {
    pub fn run(self) -> Result<()> {
        let (client, (_, wasm)) = (self.connection.client()?, read_wasm(self.file.as_deref())?);
        let query = self.canary.map(|percent| format!("?canary={percent}")).unwrap_or_default();
        report(&ask(&client, "POST", &query, &wasm)?);
        Ok(())
    }
}

impl Named {
    /// `step` is `promote` or `rollback`.
    pub fn take(&self, step: &str) -> Result<()> {
        report(&ask(&self.connection.client()?, "POST", &format!("/{}/{step}", self.name), &[])?);
        Ok(())
    }
}

impl Logs {
    pub fn run(self) -> Result<()> {
        let (client, path) =
            (self.plugin.connection.client()?, format!("/{}/logs", self.plugin.name));
        // Each answer may come from another node, so no one position says what is new.
        let mut printed = HashSet::new();
        loop {
            let Items::<LogEntry> { items } = ask(&client, "GET", &path, &[])?;
            for LogEntry { sequence, time, version, hook, level, message } in items {
                if printed.insert((time, sequence)) {
                    println!(
                        "{time} #{version} {hook:<9} {level:<5} {}",
                        show::printable(&message)
                    );
                }
            }
            if !self.follow {
                return Ok(());
            }
            thread::sleep(Duration::from_secs(1));
        }
    }
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let (client, (_, wasm)) = (self.connection.client()?, read_wasm(self.file.as_deref())?);
        // It is only read, for its name, so nothing is put in the cache.
        let package = Package::read(wasm.into(), &CodeCache::new(&std::env::temp_dir()))?;
        let readers = Some(self.readers.join(",")).filter(|readers| !readers.is_empty());
        let query = serde_urlencoded::to_string([("readers", readers), ("view", self.view)])?;
        let path = format!("/{}/replay?{query}", package.manifest.name);
        let replay: plugins::Replay = ask(&client, "POST", &path, package.wasm())?;

        for difference in &replay.differences {
            println!("--- {:.300}", show::printable(&difference.input.to_string()));
            show::difference(&difference.live, &difference.candidate);
        }
        println!("{} of {} inputs would change", replay.changed, replay.inputs);
        for (name, totals) in [("live", &replay.live), ("candidate", &replay.candidate)] {
            let ReplayTotals { rejected, failed, fuel } = totals;
            println!(
                "  {name:<10} {rejected} rejected, {failed} failed, {} fuel",
                HumanCount(*fuel)
            );
        }
        ensure!(
            replay.candidate.failed <= replay.live.failed,
            "it fails more than the live version"
        );
        Ok(())
    }
}
