//! Starts `feedloom serve`, and builds a world in it through the public API.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::redis::{Durability, Redis};
use super::site::Site;
use super::{Server, postgres};
use crate::http::{Client, Connection, Request};
use crate::load::{Pace, drive};
use crate::process::Process;
use crate::traffic::{READ_CONNECTIONS, follow, follow_all, home, publish_all};
use crate::world::World;

/// Guards nothing but invented data on a loopback port.
const ADMIN_KEY: &str = "benchmark-admin-key-for-loopback-only";

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Embedded,
    /// PostgreSQL and Redis.
    Cluster,
}

pub struct Feedloom {
    server: Server,
    /// `NAME=VALUE`, or `NAME` for a switch.
    settings: Vec<String>,
}

impl Deref for Feedloom {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Feedloom {
    pub async fn empty(site: &Site, store: Store, settings: &[&str]) -> Result<Self> {
        Self::start(site, site.scratch()?, store, settings).await
    }

    /// Serves a private copy of `world`, whose readers all start warm.
    pub async fn on_world(
        site: &Site,
        world: &World,
        rebuild: bool,
        store: Store,
        settings: &[&str],
    ) -> Result<Self> {
        let name = match store {
            Store::Embedded => format!("{}-embedded", world.name),
            Store::Cluster => format!("{}-cluster", world.name),
        };
        let build = async || {
            let feedloom = Self::empty(site, store, settings).await?;
            feedloom.populate(world).await?;
            feedloom.stop()
        };
        Self::start(site, site.copy_of(&name, rebuild, build).await?, store, settings).await
    }

    /// Another node of this cluster, which must not outlive this one.
    pub async fn sibling(&self, site: &Site) -> Result<Self> {
        Self::serve(site, site.scratch()?, self.settings.clone(), Vec::new()).await
    }

    async fn start(site: &Site, folder: TempDir, store: Store, settings: &[&str]) -> Result<Self> {
        let mut settings: Vec<_> = settings.iter().map(ToString::to_string).collect();
        let mut engines = Vec::new();
        if store == Store::Cluster {
            let (postgres, url) = postgres::start(site, folder.path()).await?;
            let redis = Redis::start(site, folder.path(), Durability::None).await?;
            settings.extend([format!("database={url}"), format!("redis={}", redis.address.url)]);
            engines.extend([postgres, redis.process]);
        }
        Self::serve(site, folder, settings, engines).await
    }

    async fn serve(
        site: &Site,
        folder: TempDir,
        settings: Vec<String>,
        mut processes: Vec<Process>,
    ) -> Result<Self> {
        let (process, client) = spawn(site, folder.path(), &settings).await?;
        processes.insert(0, process);
        let server = Server { client, processes, folder };
        server.settle().await?;
        Ok(Self { server, settings })
    }

    /// Ends the server with `kill -9` and starts another on its folder. Returns when it was started.
    pub async fn crash_and_restart(&mut self, site: &Site) -> Result<Instant> {
        let server = &mut self.server;
        server.processes[0].stop("KILL")?;
        let start = Instant::now();
        (server.processes[0], server.client) =
            spawn(site, server.folder.path(), &self.settings).await?;
        Ok(start)
    }

    fn stop(mut self) -> Result<TempDir> {
        self.server.processes[0].stop("TERM")?;
        Ok(self.server.folder)
    }

    async fn populate(&self, world: &World) -> Result<()> {
        let start = Instant::now();
        let follows = world.following.iter().enumerate();
        let follows = follows
            .flat_map(|(user, targets)| targets.iter().map(move |target| follow(user, target)));
        follow_all(&self.client, follows).await?;
        eprintln!("  follows stored after {:.0?}", start.elapsed());
        // A read makes a reader active, so that fan-out fills their timeline as it would in service.
        let read = async |connection: &mut Connection<'_>, user: usize| {
            connection.send(&home(user, "")).await.map(drop)
        };
        drive(&self.client, READ_CONNECTIONS, Pace::Times(world.users()), read).await?;
        eprintln!("  readers active after {:.0?}", start.elapsed());
        publish_all(&self.client, world.actors.len(), |index| world.activity(index)).await?;
        self.settle().await
    }

    /// The sum of a metric's series that have all of `labels`, each written as `name="value"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> Result<f64> {
        let metrics = self.client.send(&Request::get("/metrics")).await?;
        let lines = str::from_utf8(&metrics)?.lines().filter_map(|line| line.strip_prefix(name));
        let mut sum = None;
        for line in lines.filter(|line| line.starts_with([' ', '{'])) {
            let (series, value) = line.rsplit_once(' ').context("a metric has no value")?;
            let wanted = labels.iter().all(|label| series.contains(label));
            *sum.get_or_insert(0.0) += if wanted { value.parse()? } else { 0.0 };
        }
        sum.with_context(|| format!("/metrics has no {name}"))
    }

    /// A `feedloom` client command that talks to this server.
    pub fn command(&self, site: &Site) -> Command {
        let mut command = command(site);
        command.env("FEEDLOOM_URL", format!("http://{}", self.client.address()));
        command.env("FEEDLOOM_KEY", ADMIN_KEY);
        command
    }
}

async fn spawn(site: &Site, folder: &Path, settings: &[String]) -> Result<(Process, Client)> {
    let mut command = command(site);
    command.args(["serve", "--listen=127.0.0.1:0"]).env("FEEDLOOM_ADMIN_KEY", ADMIN_KEY);
    command.arg("--data").arg(folder.join("data")).arg("--code-cache").arg(site.code_cache());
    let name = |setting: &str| setting.split('=').next().map(str::to_owned);
    let general = site
        .settings
        .iter()
        .filter(|general| settings.iter().all(|own| name(own) != name(general)));
    command.args(general.chain(settings).map(|setting| format!("--{setting}")));
    let mut process = site.spawn("feedloom", &mut command)?;
    let client = Client::new(process.address().await?, Some(ADMIN_KEY));
    Ok((process, client))
}

fn command(site: &Site) -> Command {
    let mut command = Command::new(&site.binary);
    // An inherited `FEEDLOOM_DATABASE` would fill someone's real database with invented users.
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"FEEDLOOM_") {
            command.env_remove(name);
        }
    }
    command
}
