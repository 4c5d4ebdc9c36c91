//! The scenarios, in an order that lets most of them share one server.

mod bursts;
mod cluster;
mod containment;
mod content;
mod crowds;
mod import;
mod meter;
mod pages;
mod publishing;
mod soak;
mod streams;
mod tiers;
mod width;
mod worlds;

use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;

use crate::report::print_failure;
use crate::stage::Stage;

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// Bytes per timeline entry and per reader
    Memory,
    /// CPU per page of `latest`, and axum's ceiling
    Latest,
    /// CPU per page with `template=web`
    Web,
    /// CPU per page of `top`
    Top,
    /// A page's p99 at half the peer's top rate
    Latency,
    /// Durable single publishes
    Publish,
    /// Timeline inserts while a backlog drains
    Drain,
    /// Ten seconds at ten times the steady rate
    Burst,
    /// Publishing at twice capacity
    Overload,
    /// One activity that takes 10,000 reactions a second
    Reactions,
    /// 10,000 event streams
    Streams,
    /// CPU per page when a tenth of activities are shares
    Shares,
    /// A publish to a million followers
    Celebrity,
    /// Publishes and pages when the most followed also publish most
    Zipf,
    /// Serving again after `kill -9`
    Restart,
    /// The first page of warm and of cold readers
    Tiers,
    /// Hits in a content cache a tenth of the content
    Cache,
    /// Stored content against its JSON
    Storage,
    /// A cached public page against axum's ceiling
    Public,
    /// Pages while another plugin burns its fuel
    Containment,
    /// `feedloom import activities`
    Import,
    /// Pages and publishes on a real follow graph
    Graph,
    /// Pages, publishes and visibility on PostgreSQL and Redis
    Cluster,
    /// Each route on a small and a large input
    Width,
    /// Ten times the users in 2 GiB; runs only when named
    Tenfold,
    /// Memory under a long mixed load; runs only when named
    Soak,
    /// The peer's figures alone, for tuning it; runs only when named
    Peer,
}

impl Scenario {
    async fn run(self, stage: &Stage) -> Result<()> {
        match self {
            Self::Memory => tiers::memory(stage).await,
            Self::Latest => pages::latest(stage).await,
            Self::Web => pages::web(stage).await,
            Self::Top => pages::top(stage).await,
            Self::Latency => pages::latency(stage).await,
            Self::Publish => publishing::singles(stage).await,
            Self::Drain => publishing::drain(stage).await,
            Self::Burst => bursts::burst(stage).await,
            Self::Overload => bursts::overload(stage).await,
            Self::Reactions => crowds::reactions(stage).await,
            Self::Streams => streams::streams(stage).await,
            Self::Shares => pages::shares(stage).await,
            Self::Celebrity => crowds::celebrity(stage).await,
            Self::Zipf => worlds::zipf_actors(stage).await,
            Self::Restart => tiers::restart(stage).await,
            Self::Tiers => tiers::first_pages(stage).await,
            Self::Cache => content::cache(stage).await,
            Self::Storage => content::storage(stage).await,
            Self::Public => pages::public(stage).await,
            Self::Containment => containment::burners(stage).await,
            Self::Import => import::activities(stage).await,
            Self::Graph => worlds::real_graph(stage).await,
            Self::Cluster => cluster::cluster(stage).await,
            Self::Width => width::sweep(stage).await,
            Self::Tenfold => worlds::tenfold(stage).await,
            Self::Soak => soak::soak(stage).await,
            Self::Peer => meter::peer_alone(stage).await,
        }
    }
}

/// Runs `scenarios`, or the usual ones if none is named. Says whether all could be measured.
pub async fn run(stage: &Stage, mut scenarios: Vec<Scenario>) -> bool {
    if scenarios.is_empty() {
        scenarios.extend(Scenario::value_variants());
        scenarios.retain(|scenario| {
            !matches!(scenario, Scenario::Tenfold | Scenario::Soak | Scenario::Peer)
        });
    }
    println!("{}", stage.description());
    let mut measured = true;
    for scenario in scenarios {
        let name = scenario
            .to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default();
        // The same choices whichever scenarios ran before, and other choices than theirs.
        fastrand::seed(scenario as u64);
        let start = Instant::now();
        if let Err(error) = scenario.run(stage).await {
            print_failure(&name, &error);
            stage.end_servers();
            measured = false;
        }
        eprintln!("{name} took {:.1?}", start.elapsed());
    }
    measured
}
