//! A node on PostgreSQL and Redis, beside an embedded one and the peer.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use memchr::memmem;

use super::meter::{publish_rate, quiet_page_cost, steady_writes};
use crate::load::{Pace, drive, percentile};
use crate::peer::schema::Layout;
use crate::report::{Row, count};
use crate::servers::feedloom::{Feedloom, Store};
use crate::servers::peer::Peer;
use crate::stage::{Stage, USERS};
use crate::traffic::{any_post, home, publish, recent_ids, rng, visit};
use crate::world::{World, post};

const PROBES: usize = 8;
const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn cluster(stage: &Stage) -> Result<()> {
    // A tenth of the users on every side, each with as many follows and activities as usual.
    let world = &World::generate(stage.options.count(USERS / 10));
    let cluster = format!("Cluster, {} users", count(world.users()));
    // No writes flow: they cost PostgreSQL so much that subtracting them would drown the pages.
    let embedded = stage.hot_feedloom(world, Store::Embedded, &[]).await?;
    let embedded_cost = quiet_page_cost(stage, &embedded, &world.readers).await?;
    drop(embedded);

    let node = stage.hot_feedloom(world, Store::Cluster, &[]).await?;
    Row::new(
        format!("{cluster}: CPU per hot page"),
        quiet_page_cost(stage, &node, &world.readers).await?.micros,
        " µs",
    )
    .against("embedded", embedded_cost.micros)
    .at_most(1.2)
    .print();
    let rate = publish_rate(stage, &node, || any_post(world)).await?.fanned_out;
    let peer = Peer::start(&stage.site, world, Layout::SortedSet).await?;
    Row::new(format!("{cluster}: durable single publishes"), rate, "/s")
        .against(
            "sorted-set peer",
            publish_rate(stage, &peer, || any_post(world)).await?.fanned_out,
        )
        .at_least(3.0)
        .print();

    let delays = visibility(stage, world, &node, &node.sibling(&stage.site).await?).await?;
    let measure = format!(
        "{cluster}: from a write to a follower's page on another node, p99 of {}",
        count(delays.len())
    );
    Row::new(measure, percentile(delays, 0.99)?, " ms").at_most(50.0).print();
    Ok(())
}

/// Publishes on `writer` and reads a follower's page on `reader` until it shows, among steady writes.
async fn visibility(
    stage: &Stage,
    world: &World,
    writer: &Feedloom,
    reader: &Feedloom,
) -> Result<Vec<Duration>> {
    let followers = fastrand::choose_multiple(world.readers.iter().copied(), 100);
    visit(&reader.client, &followers).await?;
    let (period, recent) = (stage.options.period(), recent_ids(&writer.client, world).await?);
    let delays = RefCell::new(Vec::new());
    let probes = drive(&reader.client, PROBES, Pace::For(period), async |reading, _| {
        let follower = followers[fastrand::usize(..followers.len())];
        let followed = &world.following[follower as usize];
        let activity = post(followed[fastrand::usize(..followed.len())], "", &mut rng());
        let id = publish(&mut writer.client.connect().await?, activity).await?;
        let (acknowledged, id) = (Instant::now(), format!(r#""id":"{id}""#));
        while memmem::find(&reading.send(&home(follower, "")).await?, id.as_bytes()).is_none() {
            ensure!(
                acknowledged.elapsed() < VISIBILITY_TIMEOUT,
                "a write never reached the other node"
            );
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        delays.borrow_mut().push(acknowledged.elapsed());
        // Otherwise each probe would start just after the other node's poll, and always wait longest.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..40))).await;
        Ok(())
    });
    let writes = steady_writes(stage, world);
    tokio::try_join!(probes, writes.flow(&writer.client, &recent, period))?;
    Ok(delays.take())
}
