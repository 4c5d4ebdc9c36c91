//! What one call into the sandbox costs, with the standard `timeline` plugin.
//!
//! `cargo bench --bench sandbox`

use std::time::{Duration, Instant};

use feedloom::plugins::Plugins;
use feedloom_proto::{Candidate, Window};
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NOW: i64 = 1_798_804_800_000;
const ROUNDS: usize = 101;
const CALLS_PER_ROUND: u32 = 200;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cache = tempfile::tempdir()?;
    let start = Instant::now();
    let active = Plugins::new(cache.path())?.live();
    println!("{:<40}{:.1?}", "read the standard plugins", start.elapsed());
    for name in ["compile them all", "load them all from the cache"] {
        let start = Instant::now();
        Plugins::new(cache.path())?.warm().await;
        println!("{name:<40}{:.1?}", start.elapsed());
    }

    let top = &active.view("top").ok_or("no `top` view")?.plugin;
    for count in [30, 200, 1000] {
        let mut window = window(count);
        let rank = async || top.session().rank(&mut window, count).await.is_ok();
        measure(&format!("rank {count}, in a fresh instance"), rank).await;
    }

    let data = json!({"title": "A title", "text": "Some words. ".repeat(20), "url": "https://example.com/a"});
    let activity = json!({
        "id": "1", "actor": "ann", "kind": "post", "time": "2027-01-01T12:00:00.000Z",
        "weight": 1.0, "topics": ["music"], "data": data,
    });
    let context = json!({"activity": activity, "users": {"ann": {"name": "Ann"}}}).to_string();
    for template in ["web", "mobile", "text"] {
        let render = async || active.render(template, "post", &context).await.contains("A title");
        measure(&format!("render one `{template}` item"), render).await;
    }

    let (mut window, before) = (window(30), resident_kib());
    for _ in 0..1_000_000 {
        top.session().rank(&mut window, 30).await?;
    }
    println!("{:<40}{before:?} to {:?}", "resident KiB, over a million calls", resident_kib());
    Ok(())
}

fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}

fn window(count: usize) -> Window {
    let candidate = |n: usize| Candidate {
        id: n as u64,
        time: NOW - n as i64 * 60_000,
        actor: (n * 7 % 50) as u32,
        flags: Candidate::FOLLOWED,
        weight: 1.0,
        affinity: (n % 5) as f32 / 5.0,
        engagement: (n * 13 % 40) as f32,
        boost: 1.0,
        ..Candidate::default()
    };
    let candidates = (0..count).flat_map(|n| candidate(n).pack()).collect();
    Window {
        view: "top".into(),
        now: NOW,
        kinds: vec!["post".into()],
        candidates,
        ..Window::default()
    }
}

/// Prints the median round's time per call.
async fn measure(name: &str, mut call: impl AsyncFnMut() -> bool) {
    let mut rounds: Vec<Duration> = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for _ in 0..CALLS_PER_ROUND {
            assert!(call().await, "{name} failed");
        }
        rounds.push(start.elapsed() / CALLS_PER_ROUND);
    }
    rounds.sort();
    println!("{name:<40}{:.1?}", rounds[ROUNDS / 2]);
}
