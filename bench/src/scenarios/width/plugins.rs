//! Ingesting, deploying, and pages that many plugins render.

use std::time::Instant;

use anyhow::Result;
use memchr::memmem;

use super::{FIXED, Sweep};
use crate::http::Request;
use crate::process::run;
use crate::stage::repository;
use crate::traffic::{follow, follow_all, rng};
use crate::world::{PAGE_ITEMS, text};

/// The standard plugin that is copied under other names.
const ORIGINAL: &str = "syndication";
/// A feed of the most entries that one batch takes is then about 5 MB.
const ENTRY_BYTES: usize = 4900;

pub(super) async fn time(sweep: &Sweep<'_>) -> Result<()> {
    let entries = sweep.input("Entries of 5 KB", 2, 1000);
    let ingest_anew = |size, call| ingest(ORIGINAL, &format!("blog{size}-{call}"), size);
    sweep.route("`POST /v1/ingest/syndication`", entries, ingest_anew).await;
    sweep.route("`GET /v1/plugins`", FIXED, |_, _| Request::get("/v1/plugins")).await;

    let wasm = std::fs::read(repository().join(format!("host/wasm/{ORIGINAL}.wasm")))?;
    let deploy =
        |copy| Request::post("/v1/plugins").body("application/wasm", renamed(&wasm, &name(copy)));
    let plugins = sweep.input("Plugins on the page", 1, 20);
    sweep.route("`POST /v1/plugins`", FIXED, |_, call| deploy(plugins.sizes[1] + call)).await;
    for copy in 0..plugins.sizes[1] {
        sweep.client().send(&deploy(copy)).await?;
    }
    for size in plugins.sizes {
        let blog = |item| format!("team{size}-{item}");
        follow_all(
            sweep.client(),
            (0..PAGE_ITEMS).map(|item| follow(format!("mixed{size}"), blog(item))),
        )
        .await?;
        for item in 0..PAGE_ITEMS {
            sweep.client().send(&ingest(&name(item % size), &blog(item), 1)).await?;
        }
    }
    let page = |size| format!("/v1/users/mixed{size}/home?template=web");
    sweep.page("`GET home?template=web`", plugins, PAGE_ITEMS, page).await;
    sweep
        .row("`feedloom plugin list`", FIXED, async |_, _| {
            let start = Instant::now();
            run(sweep.feedloom.command(&sweep.stage.site).args(["plugin", "list"]))?;
            Ok(start.elapsed())
        })
        .await;
    Ok(())
}

fn ingest(plugin: &str, actor: &str, entries: usize) -> Request {
    let entry = |number| {
        let text = text(ENTRY_BYTES, &mut rng());
        let link = format!("<link>https://example.com/{actor}/{number}</link>");
        format!("<item><title>Entry {number}</title>{link}<description>{text}</description></item>")
    };
    let entries: String = (0..entries).map(entry).collect();
    let feed =
        format!(r#"<rss version="2.0"><channel><title>A blog</title>{entries}</channel></rss>"#);
    Request::post(format!("/v1/ingest/{plugin}?actor={actor}")).body("application/rss+xml", feed)
}

/// As long as [`ORIGINAL`].
fn name(copy: usize) -> String {
    format!("business{copy:03}")
}

/// A module's offsets hold when a name is replaced by one of the same length.
fn renamed(wasm: &[u8], name: &str) -> Vec<u8> {
    let mut copy = wasm.to_vec();
    for start in memmem::find_iter(wasm, ORIGINAL) {
        copy[start..start + ORIGINAL.len()].copy_from_slice(name.as_bytes());
    }
    copy
}
