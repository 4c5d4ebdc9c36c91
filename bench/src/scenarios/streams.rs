//! Many open event streams: what they hold, and how soon they deliver.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use memchr::memmem::Finder;

use crate::http::{Connection, Request};
use crate::load::{Pace, drive, percentile};
use crate::report::{Row, count};
use crate::resp::decimal;
use crate::stage::Stage;
use crate::traffic::{READ_CONNECTIONS, publish, rng};
use crate::world::{TEXT_BYTES, text};

const PUBLISH_RATE: f64 = 200.0;
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);
/// In each activity's data, before the microseconds after the start at which it was sent.
const SENT: &str = r#""sent_micros":"#;

pub async fn streams(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.feedloom().await?);
    let readers =
        fastrand::choose_multiple(world.readers.iter().copied(), stage.options.count(10_000));
    feedloom.settle().await?;
    let before = feedloom.memory()?;
    let mut streams = Vec::new();
    for reader in &readers {
        let mut stream = feedloom.client.connect().await?;
        stream.open(&Request::get(format!("/v1/users/{reader}/stream"))).await?;
        streams.push(stream);
    }
    let open = format!("{} open streams", count(readers.len()));
    Row::new(format!("{open}: added memory"), (feedloom.memory()? - before) / 1e6, " MB")
        .at_most(200.0)
        .print();

    let (start, listening) = (Instant::now(), HashSet::<_>::from_iter(readers));
    let (expected, delays) = (RefCell::new(0), RefCell::new(Vec::new()));
    let write = async |connection: &mut Connection<'_>, _| {
        let actor = world.any_user();
        *expected.borrow_mut() +=
            world.recipients(actor).filter(|user| listening.contains(user)).count();
        let (sent, text) = (start.elapsed().as_micros(), text(TEXT_BYTES, &mut rng()));
        let post = format!(
            r#"{{"actor":"{actor}","kind":"post","data":{{{SENT}{sent},"text":"{text}"}}}}"#
        );
        publish(connection, post).await.map(drop)
    };
    let publishing = async {
        let pace = Pace::Rate(stage.options.rate(PUBLISH_RATE), stage.options.period());
        drive(&feedloom.client, READ_CONNECTIONS, pace, write).await?.complete()?;
        let end = Instant::now();
        while delays.borrow().len() < *expected.borrow() && end.elapsed() < DELIVERY_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        anyhow::Ok(())
    };
    let marker = Finder::new(SENT);
    let listeners = streams.iter_mut().map(|stream| listen(stream, &marker, start, &delays));
    tokio::select! {
        outcome = try_join_all(listeners) => drop(outcome?),
        outcome = publishing => outcome?,
    }

    let (expected, delays) = (expected.take(), delays.take());
    ensure!(delays.len() == expected, "{} events arrived, not {expected}", delays.len());
    let measure = format!("{open}: p99 from publish to delivery, of {}", count(expected));
    Row::new(measure, percentile(delays, 0.99)?, " ms").at_most(50.0).print();
    Ok(())
}

/// Notes how long after its sending each activity arrives. Only an error ends this.
async fn listen(
    stream: &mut Connection<'_>,
    marker: &Finder<'_>,
    start: Instant,
    delays: &RefCell<Vec<Duration>>,
) -> Result<()> {
    loop {
        let events = stream.chunk().await?;
        if events.is_empty() {
            bail!("the server ended a stream");
        }
        for found in marker.find_iter(&events) {
            let rest = &events[found + SENT.len()..];
            let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let sent = start + Duration::from_micros(decimal(&rest[..digits]));
            delays.borrow_mut().push(sent.elapsed());
        }
    }
}
