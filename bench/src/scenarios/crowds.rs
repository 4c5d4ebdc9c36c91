//! One source or one activity that draws a crowd, and what that does to everyone else.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use serde_json::Value;

use crate::http::Request;
use crate::load::{Pace, drive, percentile};
use crate::report::{Row, count, number};
use crate::stage::Stage;
use crate::traffic::{
    self, WRITE_CONNECTIONS, follow, follow_all, home, like, publish, read_pages, visit,
};
use crate::world::post;

/// Pages a second that bystanders read.
const BYSTANDER_RATE: f64 = 2000.0;
const CELEBRITY_PUBLISHES: u32 = 8;
/// Followers who must see each publish, one after another, before its clock stops.
const WITNESSES: usize = 5;
const WITNESS_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn celebrity(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.take_feedloom().await?);
    let (client, period) = (&feedloom.client, stage.options.period());
    let (fans, bystanders): (Vec<_>, Vec<_>) =
        world.readers.iter().partition(|user| *user % 2 == 0);
    let followers = stage.options.count(1_000_000).max(fans.len());
    let absent = (fans.len()..followers).map(|number| format!("fan{number}"));
    let everyone = fans.iter().map(ToString::to_string).chain(absent);
    follow_all(client, everyone.map(|fan| follow(fan, "star"))).await?;
    visit(client, &fans).await?;
    feedloom.settle().await?;

    let pace = Pace::Rate(stage.options.rate(BYSTANDER_RATE), period);
    let before = read_pages(client, &bystanders, "", pace).await?.p99()?;
    let publishes = async {
        let (mut connection, mut delays) = (client.connect().await?, Vec::new());
        let mut turns = tokio::time::interval(period / CELEBRITY_PUBLISHES);
        for _ in 0..CELEBRITY_PUBLISHES {
            turns.tick().await;
            let start = Instant::now();
            let id = publish(&mut connection, post("star", "", &mut traffic::rng())).await?;
            let id = format!(r#""id":"{id}""#);
            for _ in 0..WITNESSES {
                let page = home(fans[fastrand::usize(..fans.len())], "");
                while memmem::find(&connection.send(&page).await?, id.as_bytes()).is_none() {
                    ensure!(start.elapsed() < WITNESS_TIMEOUT, "a follower never saw the publish");
                }
            }
            delays.push(start.elapsed());
        }
        Ok(delays)
    };
    let (during, delays) = tokio::try_join!(read_pages(client, &bystanders, "", pace), publishes)?;

    let publish = format!(
        "A publish to {} followers, {} of them active",
        count(followers),
        count(fans.len())
    );
    Row::new(format!("{publish}: read by them within"), percentile(delays, 1.0)?, " ms")
        .at_most(50.0)
        .print();
    Row::new(format!("{publish}: others' page p99"), during.p99()?, " ms")
        .against("before", before)
        .at_most(2.0)
        .print();
    Ok(())
}

pub async fn reactions(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.feedloom().await?);
    let (client, period) = (&feedloom.client, stage.options.period());
    // By the most followed user, so that it is on most bystanders' pages.
    let id = publish(&mut client.connect().await?, post(0, "", &mut traffic::rng())).await?;
    feedloom.settle().await?;

    let pace = Pace::Rate(stage.options.rate(BYSTANDER_RATE), period);
    let before = read_pages(client, &world.readers, "", pace).await?.p99()?;
    let rate = stage.options.rate(10_000.0);
    let likes = drive(
        client,
        2 * WRITE_CONNECTIONS,
        Pace::Rate(rate, period),
        async |connection, number| {
            let user =
                if number < world.users() { number.to_string() } else { format!("fan{number}") };
            connection.send(&like(&id, user)).await.map(drop)
        },
    );
    let (during, likes) = tokio::try_join!(read_pages(client, &world.readers, "", pace), likes)?;
    let counts: Value = client.fetch(&Request::get(format!("/v1/counts?ids={id}"))).await?;
    let counted = counts["items"][&id]["like"].as_f64().context("the activity has no likes")?;
    ensure!(
        counted == likes.done(),
        "{} likes were acknowledged and {counted} counted",
        likes.done()
    );

    let crowd = format!("One activity offered {} reactions/s", number(rate));
    Row::new(format!("{crowd}: taken"), likes.rate(), "/s")
        .against("offered", rate)
        .at_least(0.98)
        .print();
    Row::new(format!("{crowd}: page p99"), during.p99()?, " ms")
        .against("before", before)
        .at_most(2.0)
        .print();
    Ok(())
}
