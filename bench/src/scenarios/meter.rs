//! The measurements that several scenarios take, in one way for both sides.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::http::{Connection, Request};
use crate::load::{Pace, Tally, drive};
use crate::peer::schema::Layout;
use crate::report::{number, print_cells};
use crate::servers::Server;
use crate::stage::Stage;
use crate::traffic::{
    self, READ_CONNECTIONS, Writes, any_post, read_pages, recent_ids, visit_with,
};
use crate::world::{User, World};

/// Publishes a second in ordinary service, and as many reactions.
pub const STEADY_RATE: f64 = 1000.0;
/// Activities in a backlog, at scale 1.
pub const BACKLOG: usize = 50_000;

#[derive(Clone, Copy)]
pub struct PageCost {
    /// Of CPU, over all the server's processes.
    pub micros: f64,
    pub rate: f64,
}

impl PageCost {
    fn new(cpu_seconds: f64, pages: &Tally) -> Result<Self> {
        ensure!(cpu_seconds > 0.0, "the pages took too little CPU to measure; raise --seconds");
        Ok(Self { micros: cpu_seconds * 1e6 / pages.done(), rate: pages.rate() })
    }
}

pub fn steady_writes<'a>(stage: &Stage, world: &'a World) -> Writes<'a> {
    Writes { world, rate: stage.options.rate(STEADY_RATE), shares: false }
}

/// Runs `load` and returns the CPU seconds that it caused, deferred work included.
async fn cpu_of<T>(server: &Server, load: impl Future<Output = Result<T>>) -> Result<(f64, T)> {
    server.settle().await?;
    let before = server.cpu()?;
    let outcome = load.await?;
    server.settle().await?;
    Ok((server.cpu()?.saturating_sub(before).as_secs_f64(), outcome))
}

/// Fills the caches that a long-running server would have filled.
async fn warm_up(server: &Server, readers: &[User], query: &str) -> Result<()> {
    // A reader's first ranked page loads their signals, which the peer has in memory from the start.
    if query.contains("view=top") {
        visit_with(&server.client, readers, query).await?;
    }
    read_pages(&server.client, readers, query, Pace::Times(readers.len() / 10)).await.map(drop)
}

/// Reads pages at `pace` while `writes` flow for as long.
pub async fn pages_among_writes(
    server: &Server,
    writes: &Writes<'_>,
    query: &str,
    pace: Pace,
    length: Duration,
) -> Result<(f64, Tally)> {
    let (client, readers) = (&server.client, &writes.world.readers);
    warm_up(server, readers, query).await?;
    let recent = recent_ids(client, writes.world).await?;
    let both = async {
        tokio::try_join!(
            read_pages(client, readers, query, pace),
            writes.flow(client, &recent, length)
        )
    };
    let (cpu, (pages, ())) = cpu_of(server, both).await?;
    Ok((cpu, pages.complete()?))
}

/// The cost of a page while `writes` flow, less the cost of those writes alone.
pub async fn page_cost(
    stage: &Stage,
    server: &Server,
    writes: &Writes<'_>,
    query: &str,
) -> Result<PageCost> {
    let period = stage.options.period();
    let (cpu, pages) = pages_among_writes(server, writes, query, Pace::For(period), period).await?;
    // Second, so that what the first writes after a start must load is never subtracted.
    let alone = stage.once(format!("writes {} {}", server.identity(), writes.shares), async {
        let recent = recent_ids(&server.client, writes.world).await?;
        Ok(cpu_of(server, writes.flow(&server.client, &recent, period)).await?.0)
    });
    let alone = alone.await?;
    eprintln!(
        "  {} pages/s in {cpu:.2} s of CPU; the writes alone, {alone:.2} s",
        number(pages.rate())
    );
    // A small difference of two large numbers could meet any target by chance.
    ensure!(cpu > 1.25 * alone, "the pages' CPU is lost in that of the writes");
    PageCost::new(cpu - alone, &pages)
}

/// The cost of a page while nothing is written.
pub async fn quiet_page_cost(stage: &Stage, server: &Server, readers: &[User]) -> Result<PageCost> {
    warm_up(server, readers, "").await?;
    let pace = Pace::For(stage.options.period());
    let (cpu, pages) = cpu_of(server, read_pages(&server.client, readers, "", pace)).await?;
    PageCost::new(cpu, &pages)
}

/// The CPU microseconds of a `GET` whose answer must be `bytes` long.
pub async fn fixed_answer_cost(
    stage: &Stage,
    server: &Server,
    path: &str,
    bytes: usize,
) -> Result<f64> {
    let (request, before) = (Request::get(path), server.cpu()?);
    // Visitors have no key.
    let client = crate::http::Client::new(server.client.address(), None);
    let get = async |connection: &mut Connection<'_>, _| {
        let length = connection.send(&request).await?.len();
        ensure!(length == bytes, "{path} was {bytes} bytes long and is now {length}");
        Ok(())
    };
    let answers = drive(&client, READ_CONNECTIONS, Pace::For(stage.options.period()), get).await?;
    Ok(PageCost::new((server.cpu()? - before).as_secs_f64(), &answers)?.micros)
}

pub struct PublishRate {
    /// A second, until fan-out has finished.
    pub fanned_out: f64,
    /// A second, until the timelines are on disk too.
    pub persisted: f64,
}

/// Publishes singly for one period, as fast as the server takes them.
pub async fn publish_rate(
    stage: &Stage,
    server: &Server,
    activity: impl Fn() -> String,
) -> Result<PublishRate> {
    server.settle().await?;
    let (start, before) = (Instant::now(), server.cpu()?);
    let pace = Pace::For(stage.options.period());
    let published = traffic::publish_singly(&server.client, pace, activity).await?.done();
    server.fanned_out().await?;
    let fanned_out = published / start.elapsed().as_secs_f64();
    server.flush().await?;
    let persisted = published / start.elapsed().as_secs_f64();
    let micros = (server.cpu()? - before).as_secs_f64() * 1e6 / published;
    eprintln!("  {} publishes/s at {} µs of CPU each", number(fanned_out), number(micros));
    Ok(PublishRate { fanned_out, persisted })
}

/// The shared peer's page, from lists, which Redis reads faster than sorted sets.
pub async fn peer_page_cost(stage: &Stage, query: &str) -> Result<PageCost> {
    let measure = async {
        let peer = stage.peer(Layout::List).await?;
        page_cost(stage, &peer, &steady_writes(stage, stage.world()), query).await
    };
    stage.once(format!("peer's page {query}"), measure).await
}

pub async fn peer_publish_rate(stage: &Stage, layout: Layout) -> Result<f64> {
    let peer = stage.peer(layout).await?;
    Ok(publish_rate(stage, &peer, || any_post(stage.world())).await?.fanned_out)
}

/// Timeline inserts a second when the peer is handed a backlog in batches.
pub async fn peer_insert_rate(stage: &Stage, layout: Layout) -> Result<f64> {
    let (world, peer) = (stage.world(), stage.peer(layout).await?);
    // Redis takes no longer to reach its pace than this, and much longer to drain the whole.
    let actors: Vec<_> = (0..stage.options.count(BACKLOG / 2)).map(|_| world.any_user()).collect();
    let inserts: usize = actors.iter().map(|actor| world.recipients(*actor).count()).sum();
    let start = Instant::now();
    let post = |index: usize| crate::world::post(actors[index], "", &mut traffic::rng());
    traffic::publish_all(&peer.client, actors.len(), post).await?;
    Ok(inserts as f64 / start.elapsed().as_secs_f64())
}

pub async fn peer_alone(stage: &Stage) -> Result<()> {
    let print = |measure: &str, value, unit| {
        print_cells(&["Measure", "Peer"], &[measure, &format!("{}{unit}", number(value))]);
    };
    for (measure, query) in [("Plain page", ""), ("Ranked page", "?view=top")] {
        let PageCost { micros, rate } = peer_page_cost(stage, query).await?;
        print(&format!("{measure}, CPU"), micros, " µs");
        print(&format!("{measure}, top rate"), rate, "/s");
    }
    let (sorted_set, writes) =
        (stage.peer(Layout::SortedSet).await?, steady_writes(stage, stage.world()));
    print(
        "Plain page from sorted sets, CPU",
        page_cost(stage, &sorted_set, &writes, "").await?.micros,
        " µs",
    );
    for layout in [Layout::List, Layout::SortedSet] {
        print(
            &format!("Publishes, {}", layout.name()),
            peer_publish_rate(stage, layout).await?,
            "/s",
        );
        print(&format!("Inserts, {}", layout.name()), peer_insert_rate(stage, layout).await?, "/s");
    }
    Ok(())
}
