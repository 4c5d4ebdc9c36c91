//! Pages: of many follows, far down, and through filters that match little.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::de::IgnoredAny;

use super::Sweep;
use crate::http::Request;
use crate::traffic::{Items, follow, follow_all, publish_all, rng};
use crate::world::{PAGE_ITEMS, post};

pub(super) async fn time(sweep: &Sweep<'_>) -> Result<()> {
    many_follows(sweep).await?;
    long_histories(sweep).await
}

async fn many_follows(sweep: &Sweep<'_>) -> Result<()> {
    let follows = sweep.input("Follows", 30, 10_000);
    let sources = follows.sizes[1];
    publish_all(sweep.client(), 3 * sources, |number| {
        post(format!("source{}", number % sources), "", &mut rng())
    })
    .await?;
    for size in follows.sizes {
        let edges =
            (0..size).map(|source| follow(format!("wide{size}"), format!("source{source}")));
        follow_all(sweep.client(), edges).await?;
    }
    for query in ["", "?view=top", "?template=web", "?template=mobile"] {
        let path = |size| format!("/v1/users/wide{size}/home{query}");
        sweep.page(&format!("`GET home{query}`"), follows, PAGE_ITEMS, path).await;
    }
    sweep
        .listing("`GET following`", follows, PAGE_ITEMS, |size| {
            format!("/v1/users/wide{size}/following")
        })
        .await;
    let id = sweep.post("source0").await?;
    let explain =
        |size, _| Request::get(format!("/v1/users/wide{size}/home/explain?activity={id}"));
    sweep.route("`GET home/explain`", follows, explain).await;
    sweep
        .prepared("`GET home` after a new follow", follows, async |size, call| {
            sweep
                .client()
                .send(&Request::put(format!("/v1/users/wide{size}/following/new{call}")))
                .await?;
            Ok(Request::get(format!("/v1/users/wide{size}/home")))
        })
        .await;
    Ok(())
}

async fn long_histories(sweep: &Sweep<'_>) -> Result<()> {
    let history = sweep.input("Activities", 200, 100_000);
    let mut cursors = HashMap::new();
    for size in history.sizes {
        let actor = format!("prolific{size}");
        follow_all(
            sweep.client(),
            [follow(format!("deep{size}"), &actor), follow(format!("deep{size}"), "quiet")]
                .into_iter(),
        )
        .await?;
        let rare = format!(r#"{{"actor":"{actor}","kind":"photo","topics":["rare"]}}"#);
        publish_all(sweep.client(), 1, |_| rare.clone()).await?;
        sweep.post("quiet").await?;
        sweep.posts(&actor, size).await?;
        sweep.feedloom.fanned_out().await?;
        cursors.insert(size, cursor_near_the_end(sweep, size).await?);
    }
    let home = |size, query: &str| format!("/v1/users/deep{size}/home?{query}");
    sweep.page("`GET home?limit=100`", history, 100, |size| home(size, "limit=100")).await;
    let deep = |size| home(size, &format!("limit=100&cursor={}", cursors[&size]));
    sweep.page("`GET home`, at the far end", history, 100, deep).await;
    for filter in ["kind=photo", "topic=rare", "actor=quiet"] {
        sweep
            .page(&format!("`GET home?{filter}`, only the oldest match"), history, 1, |size| {
                home(size, filter)
            })
            .await;
    }
    let own = |size| format!("/v1/users/prolific{size}/activities");
    sweep.page("`GET activities`", history, PAGE_ITEMS, own).await;
    sweep
        .page("`GET activities?kind=photo`", history, 1, |size| format!("{}?kind=photo", own(size)))
        .await;
    for page in ["", "/feed.atom", "/feed.json"] {
        let request = |size, _| Request::get(format!("/u/prolific{size}{page}"));
        sweep.route(&format!("`GET /u/ID{page}`"), history, request).await;
    }
    Ok(())
}

/// The cursor of the last full page of 100.
async fn cursor_near_the_end(sweep: &Sweep<'_>, size: usize) -> Result<String> {
    let mut connection = sweep.client().connect().await?;
    let mut cursor = String::new();
    for _ in 1..size / 100 {
        let parameter = if cursor.is_empty() { "" } else { "&cursor=" };
        let request =
            Request::get(format!("/v1/users/deep{size}/home?limit=100{parameter}{cursor}"));
        let page: Items<IgnoredAny> = serde_json::from_slice(&connection.send(&request).await?)?;
        cursor = page.next.context("the feed ended early")?;
    }
    Ok(cursor)
}
