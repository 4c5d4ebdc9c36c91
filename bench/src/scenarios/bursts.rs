//! More publishes than usual, and more than can be taken.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use super::meter::STEADY_RATE;
use crate::http::{Connection, Rejection, Request};
use crate::load::{Pace, drive};
use crate::report::{Row, number};
use crate::stage::Stage;
use crate::traffic::{
    READ_CONNECTIONS, WRITE_CONNECTIONS, any_post, publish, publish_batch, read_pages,
};

const BEFORE_BURST: Duration = Duration::from_secs(1);
const BURST: Duration = Duration::from_secs(10);
const AFTER_BURST: Duration = Duration::from_secs(5);
/// Batches, because single publishes would saturate the load generator before the server.
const OVERLOAD_BATCH: usize = 100;

pub async fn burst(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.feedloom().await?);
    let (client, steady) = (&feedloom.client, stage.options.rate(STEADY_RATE));
    feedloom.settle().await?;
    let acknowledged = RefCell::new(Vec::new());
    let write = async |connection: &mut Connection<'_>, _| {
        let id = publish(connection, any_post(world)).await?;
        acknowledged.borrow_mut().push(id);
        Ok(())
    };
    let throughout = Pace::Rate(steady, BEFORE_BURST + BURST + AFTER_BURST);
    let burst = async {
        sleep(BEFORE_BURST).await;
        let end = Instant::now() + BURST;
        let extra =
            drive(client, 2 * WRITE_CONNECTIONS, Pace::Rate(9.0 * steady, BURST), &write).await?;
        feedloom.fanned_out().await?;
        Ok((extra, end.elapsed()))
    };
    let (usual, (extra, lag), pages) = tokio::try_join!(
        drive(client, WRITE_CONNECTIONS, throughout, &write),
        burst,
        read_pages(client, &world.readers, "", throughout),
    )?;

    let (acknowledged, lost) = (acknowledged.take(), RefCell::new(0));
    drive(client, READ_CONNECTIONS, Pace::Times(acknowledged.len()), async |connection, index| {
        match connection
            .send(&Request::get(format!("/v1/activities/{}", acknowledged[index])))
            .await
        {
            Err(error) if Rejection::status(&error) == Some(404) => *lost.borrow_mut() += 1,
            outcome => drop(outcome?),
        }
        Ok(())
    })
    .await?;

    let burst = format!("Burst of {}/s for 10 s", number(10.0 * steady));
    let missing = usual.refused + usual.unsent + extra.refused + extra.unsent + lost.take();
    Row::new(format!("{burst}: refused, not taken in time or lost"), missing as f64, "")
        .at_most(0.0)
        .print();
    Row::new(format!("{burst}: lag gone after"), lag.as_secs_f64(), " s").at_most(5.0).print();
    Row::new(format!("{burst}: page p99"), pages.p99()?, " ms").at_most(10.0).print();
    Ok(())
}

pub async fn overload(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.feedloom().await?);
    let (client, period) = (&feedloom.client, stage.options.period());
    let write = async |connection: &mut Connection<'_>, _| {
        publish_batch(connection, (0..OVERLOAD_BATCH).map(|_| any_post(world))).await.map(drop)
    };
    feedloom.settle().await?;
    let start = Instant::now();
    let batches = drive(client, 16, Pace::For(period / 2), &write).await?.done();
    feedloom.fanned_out().await?;
    let capacity = batches / start.elapsed().as_secs_f64();

    // Long enough for the queues to fill by half-time.
    let length = 3 * period;
    let half_time = async {
        sleep(length / 2).await;
        feedloom.memory()
    };
    let reads = Pace::Rate(stage.options.rate(STEADY_RATE), length);
    let (writes, pages, memory_at_half) = tokio::try_join!(
        drive(client, 2 * WRITE_CONNECTIONS, Pace::Rate(2.0 * capacity, length), &write),
        read_pages(client, &world.readers, "", reads),
        half_time,
    )?;
    let memory = feedloom.memory()?;
    feedloom.settle().await?;

    let overload =
        format!("Publishing {}/s, twice capacity", number(2.0 * capacity * OVERLOAD_BATCH as f64));
    let share = |part: usize| {
        100.0 * part as f64 / (writes.times.len() + writes.refused + writes.unsent) as f64
    };
    Row::new(format!("{overload}: answered 429"), share(writes.refused), "%").at_least(1.0).print();
    Row::new(format!("{overload}: neither taken nor refused"), share(writes.unsent), "%")
        .at_most(0.0)
        .print();
    Row::new(format!("{overload}: memory at the end"), memory / 1e6, " MB")
        .against("at half-time", memory_at_half / 1e6)
        .at_most(1.1)
        .print();
    let unserved = (pages.refused + pages.unsent) as f64;
    Row::new(format!("{overload}: pages not served"), unserved, "").at_most(0.0).print();
    Row::new(format!("{overload}: page p99"), crate::load::percentile(pages.times, 0.99)?, " ms")
        .print();
    Ok(())
}
