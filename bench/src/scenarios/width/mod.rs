//! Times each route and command on a small and a large input, to find where cost grows too fast.

mod activities;
mod administration;
mod feeds;
mod plugins;
mod users;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use prost::Message;
use serde::de::IgnoredAny;

use crate::http::{Client, JSON, PROTOBUF, Request};
use crate::load::{milliseconds, percentile};
use crate::report::{count, number, print_cells};
use crate::servers::feedloom::{Feedloom, Store};
use crate::stage::Stage;
use crate::traffic::{Items, publish, publish_all, rng};
use crate::world::post;

const COLUMNS: &[&str] = &[
    "Route or command",
    "Input: small; large",
    "Small",
    "Large",
    "Large, first call",
    "Large ÷ small",
];
const MAX_CALLS: usize = 21;
/// Calls on one input stop after this long, their preparation included.
const CALLING_TIME: Duration = Duration::from_millis(300);

pub async fn sweep(stage: &Stage) -> Result<()> {
    let store = if stage.options.postgres { Store::Cluster } else { Store::Embedded };
    let feedloom = Feedloom::empty(&stage.site, store, &["public-pages"]).await?;
    let sweep = Sweep { stage, feedloom, store, failures: Cell::new(0) };
    sweep.note("feeds", feeds::time(&sweep).await);
    sweep.note("activities", activities::time(&sweep).await);
    sweep.note("reactions", activities::time_reactions(&sweep).await);
    sweep.note("users", users::time(&sweep).await);
    sweep.note("plugins", plugins::time(&sweep).await);
    sweep.note("administration", administration::time(&sweep).await);
    sweep.note("commands", administration::time_commands(&sweep).await);
    ensure!(sweep.failures.get() == 0, "{} rows above could not be timed", sweep.failures.get());
    Ok(())
}

struct Sweep<'a> {
    stage: &'a Stage,
    feedloom: Feedloom,
    store: Store,
    failures: Cell<usize>,
}

/// What is varied, and its small and its large size.
#[derive(Clone, Copy)]
struct Input {
    what: &'static str,
    sizes: [usize; 2],
}

/// For a route that has no input to vary.
const FIXED: Input = Input { what: "", sizes: [0, 0] };

impl Sweep<'_> {
    fn client(&self) -> &Client {
        &self.feedloom.client
    }

    /// `large` is the size at scale 1 and above.
    fn input(&self, what: &'static str, small: usize, large: usize) -> Input {
        Input { what, sizes: [small, self.stage.options.count(large).clamp(2 * small, large)] }
    }

    async fn post(&self, actor: &str) -> Result<String> {
        publish(&mut self.client().connect().await?, post(actor, "", &mut rng())).await
    }

    async fn posts(&self, actor: &str, count: usize) -> Result<()> {
        publish_all(self.client(), count, |_| post(actor, "", &mut rng())).await
    }

    /// Times the requests that `request` makes from a size and the call's number.
    async fn route(&self, name: &str, input: Input, request: impl Fn(usize, usize) -> Request) {
        self.prepared(name, input, async |size, call| Ok(request(size, call))).await;
    }

    /// Like [`Self::route`], where making a request takes work that is not timed.
    async fn prepared(
        &self,
        name: &str,
        input: Input,
        request: impl AsyncFn(usize, usize) -> Result<Request>,
    ) {
        self.row(name, input, async |size, call| {
            Ok(self.timed(&request(size, call).await?).await?.0)
        })
        .await;
    }

    /// Times a JSON listing until it has given `items` items.
    async fn listing(
        &self,
        name: &str,
        input: Input,
        items: usize,
        path: impl Fn(usize) -> String,
    ) {
        self.row(name, input, async |size, _| self.read(&path(size), JSON, items).await).await;
    }

    /// Like [`Self::listing`], in JSON and then in protobuf.
    async fn page(&self, name: &str, input: Input, items: usize, path: impl Fn(usize) -> String) {
        self.listing(name, input, items, &path).await;
        let read = async |size, _| self.read(&path(size), PROTOBUF, items).await;
        self.row(&format!("{name}, protobuf"), input, read).await;
    }

    /// Follows `next` from a short page, because a scan may run out of budget before a rare match.
    async fn read(&self, path: &str, format: &str, items: usize) -> Result<Duration> {
        let (mut total, mut found, mut request) = (Duration::ZERO, 0, Request::get(path));
        loop {
            let (time, answer) = self.timed(&request.header("accept", format)).await?;
            let (length, next) = if format == PROTOBUF {
                let page = feedloom_proto::Page::decode(answer)?;
                (page.items.len(), page.next)
            } else {
                let page: Items<IgnoredAny> = serde_json::from_slice(&answer)?;
                (page.items.len(), page.next)
            };
            total += time;
            found += length;
            if found >= items {
                return Ok(total);
            }
            let next = next.with_context(|| format!("{path} has {found} items, not {items}"))?;
            let separator = if path.contains('?') { '&' } else { '?' };
            request = Request::get(format!("{path}{separator}cursor={next}"));
        }
    }

    async fn timed(&self, request: &Request) -> Result<(Duration, bytes::Bytes)> {
        // What was prepared must not still be fanning out behind the call.
        self.feedloom.fanned_out().await?;
        let mut connection = self.client().connect().await?;
        connection.send(&Request::get("/healthz")).await?;
        let start = Instant::now();
        let answer = connection.send(request).await?;
        Ok((start.elapsed(), answer))
    }

    /// Prints the median of the times that `call` returns for each size.
    async fn row(
        &self,
        name: &str,
        input: Input,
        call: impl AsyncFn(usize, usize) -> Result<Duration>,
    ) {
        let first_and_median = async |size| {
            let (start, mut times) = (Instant::now(), vec![call(size, 0).await?]);
            while times.len() < MAX_CALLS && start.elapsed() < CALLING_TIME {
                times.push(call(size, times.len()).await?);
            }
            anyhow::Ok((milliseconds(times[0]), percentile(times, 0.5)?))
        };
        let time = |milliseconds| format!("{} ms", number(milliseconds));
        let outcome = async {
            let [small, large] = input.sizes;
            let (_, small_time) = first_and_median(small).await?;
            if small == large {
                print_cells(COLUMNS, &[name, "", &time(small_time)]);
                return Ok(());
            }
            let (first, large_time) = first_and_median(large).await?;
            let sizes = format!("{}: {}; {}", input.what, count(small), count(large));
            let growth = format!("{}×", number(large_time / small_time));
            print_cells(
                COLUMNS,
                &[name, &sizes, &time(small_time), &time(large_time), &time(first), &growth],
            );
            Ok(())
        };
        self.note(name, outcome.await);
    }

    /// Prints a failure as a row, so that the rest of the sweep goes on.
    fn note(&self, name: &str, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failures.update(|failures| failures + 1);
            print_cells(COLUMNS, &[name, &format!("**error**: {error:#}")]);
        }
    }
}
