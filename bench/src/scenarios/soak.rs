//! A long mixed load, to show whether memory stays flat.

use std::time::Duration;

use anyhow::Result;

use super::meter::steady_writes;
use crate::http::{Connection, Request};
use crate::load::{Pace, drive};
use crate::report::{Row, number};
use crate::stage::Stage;
use crate::traffic::{READ_CONNECTIONS, Writes, any_post, publish, read_page, recent_ids};
use crate::world::World;

const ROUNDS: usize = 20;
const PAGE_RATE: f64 = 3000.0;
const CHURN_RATE: f64 = 50.0;
const QUERIES: [&str; 4] = ["", "", "?view=top", "?template=web"];

pub async fn soak(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.take_feedloom().await?);
    let (client, options) = (&feedloom.client, &stage.options);
    let writes = Writes { shares: true, ..steady_writes(stage, world) };
    let length = Duration::from_secs_f64(options.minutes * 60.0 / ROUNDS as f64);
    let mut memory = Vec::new();
    for round in 1..=ROUNDS {
        let recent = recent_ids(client, world).await?;
        let pages = drive(
            client,
            READ_CONNECTIONS,
            Pace::Rate(options.rate(PAGE_RATE), length),
            async |connection, number| {
                read_page(connection, world.any_user(), QUERIES[number % QUERIES.len()])
                    .await
                    .map(drop)
            },
        );
        let churn = drive(
            client,
            READ_CONNECTIONS,
            Pace::Rate(options.rate(CHURN_RATE), length),
            async |connection, _| churn(connection, world).await,
        );
        let (pages, churn, ()) =
            tokio::try_join!(pages, churn, writes.flow(client, &recent, length))?;
        churn.complete()?;
        memory.push(feedloom.memory()? / 1e6);
        eprintln!(
            "  round {round}: {} MB, page p99 {} ms",
            number(memory[round - 1]),
            number(pages.p99()?)
        );
    }
    let peak = |rounds: &[f64]| rounds.iter().copied().fold(0.0, f64::max);
    let measure = format!("Soak of {} minutes: peak memory in the last quarter", options.minutes);
    Row::new(measure, peak(&memory[ROUNDS * 3 / 4..]), " MB")
        .against("second quarter", peak(&memory[ROUNDS / 4..ROUNDS / 2]))
        .at_most(1.1)
        .print();
    Ok(())
}

/// The rarer things that a user does, each undone so that the world keeps its shape.
async fn churn(connection: &mut Connection<'_>, world: &World) -> Result<()> {
    let (user, other) = (world.any_user(), world.any_user());
    let activity = format!("/v1/activities/{}", publish(connection, any_post(world)).await?);
    let follow = format!("/v1/users/{user}/following/visitor{other}");
    for request in [
        Request::new("PATCH", &activity).json(r#"{"data":{"text":"Edited"}}"#),
        Request::delete(&activity),
        Request::put(&follow),
        Request::delete(&follow),
        Request::put(format!("/v1/users/{user}")).json(format!(r#"{{"name":"User {other}"}}"#)),
        Request::get(format!("/v1/users/{user}/inbox")),
        Request::get(format!("/v1/users/{user}/activities")),
    ] {
        connection.send(&request).await?;
    }
    Ok(())
}
