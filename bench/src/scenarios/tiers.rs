//! Readers in memory, in the index files and in neither.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::meter::STEADY_RATE;
use crate::http::Request;
use crate::load::{Pace, percentile};
use crate::peer::schema::Layout;
use crate::report::{Row, count, number};
use crate::servers::feedloom::{Feedloom, Store};
use crate::servers::peer::bytes_per_entry;
use crate::stage::Stage;
use crate::traffic::{any_post, follow, follow_all, publish_singly, read_page, rng, visit};

const READS: &str = "feedloom_home_reads_total";
const COLD_FOLLOWS: usize = 300;
const FIRST_PAGES: usize = 300;

pub async fn memory(stage: &Stage) -> Result<()> {
    let (users, feedloom) = (stage.world().users() as f64, stage.feedloom().await?);
    let entries = feedloom.metric("feedloom_timeline_entries", &[]).await?;
    let bytes = feedloom.metric("feedloom_timeline_bytes", &[]).await?;
    let hot = feedloom.metric("feedloom_readers", &[r#"tier="hot""#]).await?;
    let measure = format!(
        "Memory per timeline entry: {} hot readers, {:.0} deep",
        number(hot),
        entries / hot
    );
    let row = || Row::new(&measure, bytes / entries, " B");
    row().at_most(5.0).print();
    for (layout, name) in
        [(Layout::List, "list 800 deep"), (Layout::SortedSet, "sorted set 800 deep")]
    {
        row().against(name, bytes_per_entry(&stage.site, layout, 800).await?).print();
    }
    Row::new("Memory of all processes per reader", feedloom.memory()? / users, " B")
        .against("list peer", stage.peer(Layout::List).await?.memory()? / users)
        .print();
    Ok(())
}

pub async fn first_pages(stage: &Stage) -> Result<()> {
    let world = stage.world();
    let feedloom = stage.warm_feedloom(world, Store::Embedded, &[]).await?;
    let warm =
        fastrand::choose_multiple(world.readers.iter().map(ToString::to_string), FIRST_PAGES);
    first_page_row(stage, &feedloom, "warm", "a warm reader", &warm).await?.at_most(3.0).print();

    let cold: Vec<_> = (0..FIRST_PAGES).map(|number| format!("returning{number}")).collect();
    let follows = cold.iter().flat_map(|reader| {
        let targets = world.popularity.distinct(&mut rng(), COLD_FOLLOWS, None);
        targets.into_iter().map(move |target| follow(reader, target))
    });
    follow_all(&feedloom.client, follows).await?;
    first_page_row(stage, &feedloom, "cold", "a cold reader with 300 follows", &cold)
        .await?
        .at_most(10.0)
        .print();
    Ok(())
}

/// Times each reader's first page, with every cache emptied before it.
async fn first_page_row(
    stage: &Stage,
    feedloom: &Feedloom,
    tier: &str,
    who: &str,
    readers: &[String],
) -> Result<Row> {
    let empty_caches = Request::post(format!("/v1/admin/caches/drop?readers={tier}"));
    feedloom.client.send(&empty_caches).await?;
    let (mut connection, mut times) = (feedloom.client.connect().await?, Vec::new());
    let end = Instant::now() + 3 * stage.options.period();
    for reader in readers.iter().take_while(|_| Instant::now() < end) {
        let start = Instant::now();
        read_page(&mut connection, reader, "").await?;
        times.push(start.elapsed());
        connection.send(&empty_caches).await?;
    }
    let in_tier = feedloom.metric(READS, &[&format!(r#"tier="{tier}""#)]).await?;
    ensure!(in_tier == times.len() as f64, "{in_tier} of {} reads were {tier}", times.len());
    eprintln!("  median {} ms", number(percentile(times.clone(), 0.5)?));
    let measure = format!("First page of {who}, caches empty: p99 of {}", count(times.len()));
    Ok(Row::new(measure, percentile(times, 0.99)?, " ms"))
}

pub async fn restart(stage: &Stage) -> Result<()> {
    let world = stage.world();
    let mut feedloom = stage.warm_feedloom(world, Store::Embedded, &[]).await?;
    // Leaves changes that the index files lack, so that recovery has work to do.
    let pace = Pace::Rate(stage.options.rate(STEADY_RATE), stage.options.period());
    publish_singly(&feedloom.client, pace, || any_post(world)).await?;

    let start = feedloom.crash_and_restart(&stage.site).await?;
    let readers = fastrand::choose_multiple(world.readers.iter().copied(), 1000);
    read_page(&mut feedloom.client.connect().await?, readers[0], "").await?;
    Row::new("Restart after `kill -9`: first page after", start.elapsed().as_secs_f64(), " s")
        .at_most(2.0)
        .print();
    visit(&feedloom.client, &readers).await?;
    let cold = feedloom.metric(READS, &[r#"tier="cold""#]).await?;
    let measure =
        format!("Restart after `kill -9`: readers gone cold, of {}", count(readers.len()));
    Row::new(measure, cold, "").at_most(0.0).print();
    Ok(())
}
