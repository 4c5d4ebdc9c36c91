//! Content at rest and in the cache.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::value::RawValue;

use super::meter::{pages_among_writes, steady_writes};
use crate::http::{JSON, Rejection, Request};
use crate::load::Pace;
use crate::report::{Row, count, number};
use crate::servers::feedloom::{Feedloom, Store};
use crate::stage::{Stage, shared_data};
use crate::traffic::{Items, publication, rng};
use crate::world::post;

const STORED: &str = "feedloom_stored_content_bytes_total";
const CACHE: &str = "feedloom_cache_requests_total";
const CONTENT: &str = r#"cache="content""#;
/// The size of one of the world's activities as JSON.
const ACTIVITY_BYTES: usize = 400;

/// Each standard plugin with the real documents that it takes.
const DOCUMENTS: [(&str, &str); 3] = [
    ("github", "github"),
    ("syndication", "syndication"),
    ("activitystreams", "activitystreams/activitypub"),
];

pub async fn storage(stage: &Stage) -> Result<()> {
    let feedloom = Feedloom::empty(&stage.site, Store::Embedded, &[]).await?;
    // The counter appears with the first activity.
    feedloom.client.send(&publication(post("first", "", &mut rng()))).await?;
    let (mut all_json, mut all_stored) = (0.0, 0.0);
    for (plugin, folder) in DOCUMENTS {
        let mut paths: Vec<_> =
            fs::read_dir(shared_data(folder)?)?.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.is_file() && !path.ends_with("expected.json"));
        paths.sort();
        let (mut activities, mut json, mut stored) = (0, 0.0, 0.0);
        for (number, path) in paths.iter().enumerate() {
            let before = feedloom.metric(STORED, &[]).await?;
            let items =
                match feedloom.client.fetch::<Items<Members>>(&ingest(plugin, number, path)?).await
                {
                    // Some documents are malformed, or are no activities.
                    Err(error) if Rejection::status(&error) == Some(422) => continue,
                    answer => answer?.items,
                };
            // A repeat is answered without being stored, and must not count as well compressed.
            let added = feedloom.metric(STORED, &[]).await? - before;
            if added > 0.0 {
                activities += items.len();
                json += items.into_iter().map(content_bytes).sum::<Result<f64>>()?;
                stored += added;
            }
        }
        ensure!(activities > 0, "{plugin} made no activities");
        let measure = format!("Stored content: {} activities from `{plugin}`", count(activities));
        Row::new(measure, stored, " B").against("JSON", json).print();
        all_json += json;
        all_stored += stored;
    }
    Row::new("Stored content: all of them", all_stored, " B")
        .against("JSON", all_json)
        .at_most(0.65)
        .print();
    Ok(())
}

type Members = BTreeMap<String, Box<RawValue>>;

/// An activity's size as JSON, without the members that cost the stored content nothing: those
/// that have columns of their own, and those that are usually at their defaults.
fn content_bytes(mut activity: Members) -> Result<f64> {
    activity.retain(|name, value| {
        !["id", "kind", "time", "weight", "audience"].contains(&name.as_str())
            && value.get() != "[]"
    });
    Ok(serde_json::to_vec(&activity)?.len() as f64)
}

fn ingest(plugin: &str, number: usize, path: &Path) -> Result<Request> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let content_type = if name.ends_with(".json") { JSON } else { "application/xml" };
    let request = match (plugin, name.split_once("__")) {
        ("github", Some((event, _))) => {
            Request::post("/v1/ingest/github").header("x-github-event", event)
        }
        _ => Request::post(format!("/v1/ingest/{plugin}?actor=source{number}")),
    };
    Ok(request.body(content_type, fs::read(path)?))
}

pub async fn cache(stage: &Stage) -> Result<()> {
    let (world, period) = (stage.world(), stage.options.period());
    let bytes = world.actors.len() * ACTIVITY_BYTES / 10;
    let feedloom =
        stage.hot_feedloom(world, Store::Embedded, &[&format!("content-cache={bytes}")]).await?;
    let requests = async || {
        let hits = feedloom.metric(CACHE, &[CONTENT, r#"tier="memory""#]).await?;
        anyhow::Ok((hits, feedloom.metric(CACHE, &[CONTENT]).await?))
    };
    let (hits_before, all_before) = requests().await?;
    pages_among_writes(&feedloom, &steady_writes(stage, world), "", Pace::For(period), period)
        .await?;
    let (hits, all) = requests().await?;
    let measure =
        format!("Content cache hits on first pages, in {} MB", number(bytes as f64 / 1e6));
    Row::new(measure, 100.0 * (hits - hits_before) / (all - all_before), "%")
        .at_least(98.0)
        .print();
    Ok(())
}
