//! The same questions on other worlds: skewed actors, a real graph, ten times the users.

use anyhow::Result;

use super::meter::{page_cost, publish_rate, quiet_page_cost, steady_writes};
use crate::peer::schema::Layout;
use crate::report::{Row, count};
use crate::servers::feedloom::Store;
use crate::servers::peer::Peer;
use crate::stage::{Stage, shared_data};
use crate::traffic::{any_post, rng, visit};
use crate::world::{World, post};

const SLASHDOT_USERS: usize = 82_168;

/// The most followed also publish most, so a publish reaches many times more readers.
pub async fn zipf_actors(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.take_feedloom().await?);
    let peer = stage.peer(Layout::List).await?;
    let activity = || post(world.popularity.sample(&mut rng()), "", &mut rng());
    Row::new(
        "Zipf actors: durable single publishes",
        publish_rate(stage, &feedloom, activity).await?.fanned_out,
        "/s",
    )
    .against("list peer", publish_rate(stage, &peer, activity).await?.fanned_out)
    .print();
    // No writes flow, because the peer could not take a thousand of these a second.
    let micros = quiet_page_cost(stage, &feedloom, &world.readers).await?.micros;
    Row::new("Zipf actors: CPU per page afterwards", micros, " µs")
        .against("list peer", quiet_page_cost(stage, &peer, &world.readers).await?.micros)
        .print();
    // The peer's homes now share a few bodies, which would flatter its later pages.
    stage.end_servers();
    Ok(())
}

pub async fn real_graph(stage: &Stage) -> Result<()> {
    let edges = shared_data("graph/soc-Slashdot0902.txt.gz")?;
    let world = &World::read(&edges, stage.options.count(SLASHDOT_USERS).min(SLASHDOT_USERS))?;
    let feedloom = stage.hot_feedloom(world, Store::Embedded, &[]).await?;
    let peer = Peer::start(&stage.site, world, Layout::List).await?;
    let (graph, writes) =
        (format!("Slashdot graph, {} users", count(world.users())), steady_writes(stage, world));
    Row::new(
        format!("{graph}: CPU per page"),
        page_cost(stage, &feedloom, &writes, "").await?.micros,
        " µs",
    )
    .against("list peer", page_cost(stage, &peer, &writes, "").await?.micros)
    .print();
    let rate = publish_rate(stage, &feedloom, || any_post(world)).await?.fanned_out;
    Row::new(format!("{graph}: durable single publishes"), rate, "/s")
        .against("list peer", publish_rate(stage, &peer, || any_post(world)).await?.fanned_out)
        .print();
    Ok(())
}

pub async fn tenfold(stage: &Stage) -> Result<()> {
    let usual = stage.world();
    let usual_cost = quiet_page_cost(stage, &*stage.feedloom().await?, &usual.readers).await?;
    stage.end_servers();

    let world = World::generate(10 * usual.users());
    let feedloom = stage.warm_feedloom(&world, Store::Embedded, &["memory=2GiB"]).await?;
    // Not every reader fits, so as many are kept hot as the usual world has.
    let hot: Vec<_> = world.readers.iter().copied().step_by(10).collect();
    visit(&feedloom.client, &hot).await?;
    let tenfold = format!("{} users in `--memory 2GiB`", count(world.users()));
    Row::new(
        format!("{tenfold}: CPU per hot page"),
        quiet_page_cost(stage, &feedloom, &hot).await?.micros,
        " µs",
    )
    .against("a tenth of the users", usual_cost.micros)
    .at_most(1.5)
    .print();
    Row::new(format!("{tenfold}: memory"), feedloom.memory()? / 1048576.0, " MiB")
        .at_most(2048.0)
        .print();
    Ok(())
}
