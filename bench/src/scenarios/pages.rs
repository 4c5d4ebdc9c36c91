//! What a page costs, with writes flowing.

use anyhow::{Result, ensure};

use super::meter::{
    fixed_answer_cost, page_cost, pages_among_writes, peer_page_cost, steady_writes,
};
use crate::http::Request;
use crate::load::Pace;
use crate::peer::schema::Layout;
use crate::report::{Row, number};
use crate::servers::Server;
use crate::servers::feedloom::{Feedloom, Store};
use crate::servers::peer::ceiling;
use crate::stage::Stage;
use crate::traffic::{self, BATCH_ITEMS, Writes, home, post_or_share, publish_all, recent_ids};
use crate::world::{self, PAGE_ITEMS};

const PLAIN_PEER: &str = "peer's plain page";
const CEILING: &str = "axum sending the same bytes";

async fn shared_page_cost(stage: &Stage, query: &str) -> Result<f64> {
    let feedloom = stage.feedloom().await?;
    Ok(page_cost(stage, &feedloom, &steady_writes(stage, stage.world()), query).await?.micros)
}

async fn ceiling_cost(stage: &Stage, body: &[u8]) -> Result<f64> {
    fixed_answer_cost(stage, &ceiling(&stage.site, body).await?, "/", body.len()).await
}

pub async fn latest(stage: &Stage) -> Result<()> {
    let (micros, peer) = (shared_page_cost(stage, "").await?, peer_page_cost(stage, "").await?);
    let row = || Row::new("CPU per page: `latest`, JSON", micros, " µs");
    row().against(PLAIN_PEER, peer.micros).at_most(0.5).print();
    let page = stage.feedloom().await?.client.send(&home(0, "")).await?;
    row().against(CEILING, ceiling_cost(stage, &page).await?).print();
    Ok(())
}

pub async fn web(stage: &Stage) -> Result<()> {
    Row::new(
        "CPU per page: `latest`, `template=web`",
        shared_page_cost(stage, "?template=web").await?,
        " µs",
    )
    .against(PLAIN_PEER, peer_page_cost(stage, "").await?.micros)
    .at_most(0.7)
    .print();
    Ok(())
}

pub async fn top(stage: &Stage) -> Result<()> {
    let micros = shared_page_cost(stage, "?view=top").await?;
    let row = || Row::new("CPU per page: `top`, 200 candidates", micros, " µs");
    row().against(PLAIN_PEER, peer_page_cost(stage, "").await?.micros).at_most(1.0).print();
    let ranked = peer_page_cost(stage, "?view=top").await?;
    row().against("peer ranking 200", ranked.micros).at_most(0.5).print();
    Ok(())
}

pub async fn shares(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.take_feedloom().await?);
    // Two for each user make the newest 200 of every home, which is all that a first page looks at.
    // Each round shares what was on first pages after the one before.
    let round = (world.users() / 5).max(BATCH_ITEMS / 10);
    for _ in 0..10 {
        let originals = recent_ids(&feedloom.client, world).await?;
        publish_all(&feedloom.client, round, |_| post_or_share(world, &originals)).await?;
        feedloom.fanned_out().await?;
    }
    let writes = Writes { shares: true, ..steady_writes(stage, world) };
    let micros = page_cost(stage, &feedloom, &writes, "").await?.micros;
    Row::new("CPU per page: `latest`, a tenth are shares", micros, " µs")
        .against(PLAIN_PEER, peer_page_cost(stage, "").await?.micros)
        .at_most(1.0)
        .print();
    Ok(())
}

pub async fn latency(stage: &Stage) -> Result<()> {
    let rate = stage.options.rate(peer_page_cost(stage, "").await?.rate / 2.0);
    let (period, writes) = (stage.options.period(), steady_writes(stage, stage.world()));
    let p99 = async |server: &Server| {
        pages_among_writes(server, &writes, "", Pace::Rate(rate, period), period).await?.1.p99()
    };
    let (feedloom, peer) = (stage.feedloom().await?, stage.peer(Layout::List).await?);
    Row::new(format!("Page p99, open loop at {}/s", number(rate)), p99(&feedloom).await?, " ms")
        .against("list peer", p99(&peer).await?)
        .at_most(1.0)
        .print();
    Ok(())
}

pub async fn public(stage: &Stage) -> Result<()> {
    const PATH: &str = "/u/ann";
    let feedloom = Feedloom::empty(&stage.site, Store::Embedded, &["public-pages"]).await?;
    publish_all(&feedloom.client, PAGE_ITEMS, |_| world::post("ann", "", &mut traffic::rng()))
        .await?;
    let page = feedloom.client.send(&Request::get(PATH)).await?;
    ensure!(
        page.len() > PAGE_ITEMS * world::TEXT_BYTES / 2,
        "{PATH} is too short to hold the activities"
    );
    Row::new(
        "CPU per cached public page",
        fixed_answer_cost(stage, &feedloom, PATH, page.len()).await?,
        " µs",
    )
    .against(CEILING, ceiling_cost(stage, &page).await?)
    .at_most(1.5)
    .print();
    Ok(())
}
