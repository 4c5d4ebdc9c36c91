//! How fast activities are stored and fanned out.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::meter::{BACKLOG, peer_insert_rate, peer_publish_rate, publish_rate};
use crate::http::{Rejection, Request};
use crate::peer::schema::Layout;
use crate::report::{Row, count};
use crate::stage::Stage;
use crate::traffic::{BATCH_ITEMS, any_post, publish_batch, rng};
use crate::world::post;

const PAUSE: &str = "/v1/admin/fanout/pause";
const PERSISTED: &str = "feedloom_timeline_inserts_persisted_total";

pub async fn singles(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.feedloom().await?);
    let plain = publish_rate(stage, &feedloom, || any_post(world)).await?;
    let row = || Row::new("Durable single publishes", plain.fanned_out, "/s");
    let list = peer_publish_rate(stage, Layout::List).await?;
    row().against("list peer", list).at_least(2.0).print();
    let sorted_set = peer_publish_rate(stage, Layout::SortedSet).await?;
    row().against("sorted-set peer", sorted_set).at_least(5.0).print();
    Row::new("Durable single publishes, until the index is on disk too", plain.persisted, "/s")
        .against("list peer", list)
        .print();

    let named = || {
        post(
            world.any_user(),
            &format!(r#""foreign_id":"{:032x}","#, fastrand::u128(..)),
            &mut rng(),
        )
    };
    let named = publish_rate(stage, &feedloom, named).await?;
    Row::new("Durable single publishes with `foreign_id`", named.fanned_out, "/s")
        .against("sorted-set peer", sorted_set)
        .at_least(3.0)
        .print();
    Ok(())
}

pub async fn drain(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.feedloom().await?);
    feedloom.settle().await?;
    let before = feedloom.metric(PERSISTED, &[]).await?;
    feedloom.client.send(&Request::put(PAUSE)).await?;
    let mut connection = feedloom.client.connect().await?;
    let (mut backlog, wanted) = (0, stage.options.count(BACKLOG));
    while backlog < wanted {
        let posts = (0..BATCH_ITEMS.min(wanted - backlog)).map(|_| any_post(world));
        match publish_batch(&mut connection, posts).await {
            Ok(ids) => backlog += ids.len(),
            // The backlog is as long as the server lets it be.
            Err(error) if Rejection::status(&error) == Some(429) => break,
            Err(error) => return Err(error),
        }
    }
    let start = Instant::now();
    connection.send(&Request::delete(PAUSE)).await?;
    feedloom.flush().await?;
    let seconds = start.elapsed().as_secs_f64();
    let inserts = feedloom.metric(PERSISTED, &[]).await? - before;
    ensure!(inserts > 0.0, "no insert was persisted");

    let measure = format!(
        "Timeline inserts made and persisted: {} from {} activities",
        count(inserts as usize),
        count(backlog)
    );
    let row = || Row::new(&measure, inserts / seconds, "/s");
    row().at_least(2e6).print();
    let list = peer_insert_rate(stage, Layout::List).await?;
    let sorted_set = peer_insert_rate(stage, Layout::SortedSet).await?;
    let (name, best) =
        if list >= sorted_set { ("list peer", list) } else { ("sorted-set peer", sorted_set) };
    row().against(name, best).at_least(3.0).print();
    Ok(())
}
