//! Apps, tokens, an operator's routes and the bulk commands.

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{FIXED, Sweep};
use crate::http::Request;
use crate::process::run;
use crate::scenarios::import::write_activities;
use crate::servers::feedloom::{Feedloom, Store};
use crate::traffic::{home, publish_all, rng};
use crate::world::post;

pub(super) async fn time(sweep: &Sweep<'_>) -> Result<()> {
    for path in ["/healthz", "/readyz", "/metrics", "/openapi.json", "/v1/apps"] {
        sweep.route(&format!("`GET {path}`"), FIXED, |_, _| Request::get(path)).await;
    }
    let create =
        |name: &str| Request::post("/v1/apps").json(json!({"name": name, "scopes": ["publish"]}));
    sweep.route("`POST /v1/apps`", FIXED, |_, call| create(&format!("app{call}"))).await;
    let app: Value = sweep.client().fetch(&create("granted")).await?;
    let app = app["id"].as_str().context("the app has no id")?;
    for method in ["PUT", "DELETE"] {
        let grant = |_, call| Request::new(method, format!("/v1/users/granter{call}/grants/{app}"));
        sweep.route(&format!("`{method} grants/APP`"), FIXED, grant).await;
    }
    sweep.route("`POST tokens`", FIXED, |_, _| Request::post("/v1/users/granter0/tokens")).await;
    Ok(())
}

/// Each call has a server of its own, so that its input is all that the server holds.
pub(super) async fn time_commands(sweep: &Sweep<'_>) -> Result<()> {
    let (site, folder) = (&sweep.stage.site, sweep.stage.site.scratch()?);
    let rows = sweep.input("Rows", 1000, 100_000);
    let empty = async || Feedloom::empty(site, sweep.store, &[]).await;
    let timed = |feedloom: &Feedloom, arguments: &[&str], file: Option<&Path>| {
        let start = Instant::now();
        run(feedloom.command(site).args(arguments).args(file))?;
        anyhow::Ok(start.elapsed())
    };
    let file = folder.path().join("rows.csv");
    sweep
        .row("`feedloom import follows`", rows, async |size, _| {
            let mut lines = String::from("user,target\n");
            (0..size)
                .try_for_each(|row| writeln!(lines, "user{},source{}", row / 100, row % 1000))?;
            std::fs::write(&file, lines)?;
            timed(&empty().await?, &["import", "follows"], Some(&file))
        })
        .await;
    sweep
        .row("`feedloom import activities`", rows, async |size, _| {
            write_activities(&file, size)?;
            timed(&empty().await?, &["import", "activities"], Some(&file))
        })
        .await;

    let filled = async |size| {
        let feedloom = empty().await?;
        publish_all(&feedloom.client, size, |number| post(number % 100, "", &mut rng())).await?;
        feedloom.flush().await?;
        anyhow::Ok(tokio::sync::Mutex::new(feedloom))
    };
    let servers = [filled(rows.sizes[0]).await?, filled(rows.sizes[1]).await?];
    let server = async |size| servers[usize::from(size == rows.sizes[1])].lock().await;
    sweep
        .row("`feedloom export`", rows, async |size, _| {
            timed(&*server(size).await, &["export"], None)
        })
        .await;
    if sweep.store == Store::Embedded {
        let backup = async |size, call| {
            timed(
                &*server(size).await,
                &["backup"],
                Some(&folder.path().join(format!("backup-{size}-{call}"))),
            )
        };
        sweep.row("`feedloom backup`", rows, backup).await;
    }
    let restart = async |size, _| -> Result<Duration> {
        let mut feedloom = server(size).await;
        let start = feedloom.crash_and_restart(site).await?;
        feedloom.client.send(&home(0, "")).await?;
        Ok(start.elapsed())
    };
    sweep.row("`feedloom serve`, until its first page", rows, restart).await;
    Ok(())
}
