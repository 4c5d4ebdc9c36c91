//! Starts the peer, and loads a world straight into its Redis.

use std::ops::Deref;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::Server;
use super::redis::{Address, Durability, Redis};
use super::site::Site;
use crate::http::Client;
use crate::peer::schema::{self, FOLLOWERS, Id, Layout, Submission, TIMELINE};
use crate::process::Process;
use crate::resp::{Link, Pipeline, Replies, decimal};
use crate::world::{User, World};

/// How far apart the ids of a world's activities are: a thousand to the second.
const ID_STEP: Id = 1000;
const LOAD_BYTES: usize = 1 << 20;

pub struct Peer {
    server: Server,
    /// Keeps the socket that the peer connects to.
    _redis: Address,
}

impl Deref for Peer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Peer {
    pub async fn start(site: &Site, world: &World, layout: Layout) -> Result<Self> {
        let name = format!("{}-{}", world.name, layout.name());
        let folder = site.copy_of(&name, false, async || build(site, world, layout).await).await?;
        let redis = Redis::start(site, folder.path(), Durability::EveryWrite).await?;
        let mut command = command()?;
        command.args(["feeds", layout.name()]).arg(redis.address.socket());
        let server = serve(site, &mut command, vec![redis.process], folder).await?;
        Ok(Self { server, _redis: redis.address })
    }
}

/// Starts an axum server that answers `GET /` with `body`.
pub async fn ceiling(site: &Site, body: &[u8]) -> Result<Server> {
    let folder = site.scratch()?;
    let file = folder.path().join("body");
    std::fs::write(&file, body)?;
    serve(site, command()?.arg("ceiling").arg(file), Vec::new(), folder).await
}

/// What Redis says that one entry of a timeline `depth` deep takes.
pub async fn bytes_per_entry(site: &Site, layout: Layout, depth: usize) -> Result<f64> {
    let folder = site.scratch()?;
    let redis = Redis::start(site, folder.path(), Durability::None).await?;
    let (mut timeline, first) = (Pipeline::new(), schema::now());
    layout.insert(&mut timeline, 0, (0..depth).map(|index| first + index as Id * ID_STEP));
    redis.link.send(timeline).await?;
    let usage = Pipeline::of("MEMORY", &["USAGE", &format!("{TIMELINE}0"), "SAMPLES", "0"]);
    Ok(decimal(Replies(&redis.link.send(usage).await?).text()?) as f64 / depth as f64)
}

fn command() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(crate::peer::COMMAND);
    Ok(command)
}

async fn serve(
    site: &Site,
    command: &mut Command,
    mut processes: Vec<Process>,
    folder: TempDir,
) -> Result<Server> {
    let mut process = site.spawn("peer", command)?;
    let client = Client::new(process.address().await?, None);
    processes.insert(0, process);
    Ok(Server { client, processes, folder })
}

/// Saves what publishing the world through the peer would have left in Redis.
async fn build(site: &Site, world: &World, layout: Layout) -> Result<TempDir> {
    let folder = site.scratch()?;
    let redis = Redis::start(site, folder.path(), Durability::None).await?;
    let mut pipeline = Pipeline::new();
    let first = schema::now() - world.actors.len() as Id * ID_STEP;
    let mut outboxes = vec![Vec::new(); world.users()];
    for (index, actor) in world.actors.iter().enumerate() {
        let id = first + index as Id * ID_STEP;
        serde_json::from_str::<Submission>(&world.activity(index))?.store(&mut pipeline, id)?;
        outboxes[*actor as usize].push(id);
        send_when_full(&redis.link, &mut pipeline).await?;
    }
    for user in 0..world.users() as User {
        let followers = &world.followers[user as usize];
        if !followers.is_empty() {
            pipeline.command("SADD", 1 + followers.len()).numbered(FOLLOWERS, user);
            for follower in followers {
                pipeline.number(*follower);
            }
        }
        let sources = world.following[user as usize].iter().chain([&user]);
        let mut home: Vec<_> =
            sources.flat_map(|source| &outboxes[*source as usize]).copied().collect();
        home.sort_unstable();
        if !home.is_empty() {
            let kept = home.drain(home.len().saturating_sub(layout.depth())..);
            layout.insert(&mut pipeline, user, kept);
        }
        send_when_full(&redis.link, &mut pipeline).await?;
    }
    pipeline.command("SAVE", 0);
    redis.link.send(pipeline).await?;
    Ok(folder)
}

async fn send_when_full(link: &Link, pipeline: &mut Pipeline) -> Result<()> {
    if pipeline.bytes() >= LOAD_BYTES {
        link.send(std::mem::take(pipeline)).await?;
    }
    Ok(())
}
