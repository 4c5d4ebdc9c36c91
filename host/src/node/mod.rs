//! One running server: its parts wired together, following the log.

mod erasure;
mod folder;
mod follower;
mod jobs;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use folder::{DATABASE_FILE, Folder};

use crate::access::{Access, Limiter};
use crate::cache::{Freshness, Recent};
use crate::config::{Part, Settings};
use crate::feed::{Bodies, Feeds, Fragments};
use crate::graph::Graph;
use crate::http::{self, Services};
use crate::index::{Index, Restored};
use crate::live::Hub;
use crate::plugins::{Catalog, Plugins};
use crate::publish::Publisher;
use crate::redis::Redis;
use crate::sandbox::Compiler;
use crate::signals::Signals;
use crate::store::{Budget, Location, Store};
use follower::{Follower, Stalled};

const LATENCY_BUCKETS_SECONDS: &[f64] =
    &[0.000_025, 0.000_1, 0.000_25, 0.001, 0.002_5, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];
const REBUILD_RETRY: Duration = Duration::from_secs(1);

pub struct Node {
    pub services: Arc<Services>,
    tasks: Tasks,
    base: Base,
}

/// None of these ends by itself unless the services cannot go on.
type Tasks = JoinSet<anyhow::Result<()>>;

/// What lasts when all that is derived from the database is made anew.
struct Base {
    settings: Settings,
    folder: Folder,
    redis: Redis,
    metrics: PrometheusHandle,
}

impl Node {
    /// Opens the stores and catches up with the log. A process can start only one node.
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let metrics =
            PrometheusBuilder::new().set_buckets(LATENCY_BUCKETS_SECONDS)?.install_recorder()?;
        let folder = Folder::lock(&settings.data)?;
        let redis = match &settings.redis {
            Some(url) => Redis::open(url).await?,
            None => Redis::default(),
        };
        let base = Base { settings, folder, redis, metrics };
        loop {
            match base.build().await {
                Err(cause) if is_divergence(&cause) => {}
                built => return built.map(|(services, tasks)| Self { services, tasks, base }),
            }
        }
    }

    /// Serves until `stop`, finishes the requests under way, and leaves everything on disk.
    pub async fn serve(
        mut self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let (listener, mut stop) = (Arc::new(listener), std::pin::pin!(stop));
        let (server, outcome, is_whole) = loop {
            let server = tokio::spawn(http::serve(listener.clone(), self.services.clone()));
            let ended = tokio::select! {
                () = &mut stop => break (server, Ok(()), true),
                Some(ended) = self.tasks.join_next() => ended.context("a background task failed").flatten(),
            };
            if !ended.as_ref().is_err_and(is_divergence) {
                break (server, ended, false);
            }
            tokio::select! {
                () = &mut stop => break (server, Ok(()), false),
                () = self.rebuild() => {}
            }
        };
        tracing::info!("stopping");
        drop(listener);
        self.services.stopping.cancel();
        server.await?;
        self.services.store.close().await?;
        if is_whole {
            self.services.index.flush().await;
        }
        outcome
    }

    /// Replaces the services. The old ones refuse every request until the new ones are ready.
    async fn rebuild(&mut self) {
        tracing::warn!("the change log has left this node behind, or was restored; rebuilding");
        self.tasks.shutdown().await;
        let _ = self.services.store.close().await;
        self.services.index.close_files().await;
        let (services, tasks) = loop {
            match self.base.build().await {
                Ok(built) => break built,
                Err(cause) => tracing::warn!(cause = format!("{cause:#}"), "cannot rebuild yet"),
            }
            tokio::time::sleep(REBUILD_RETRY).await;
        };
        self.tasks = tasks;
        std::mem::replace(&mut self.services, services).stopping.cancel();
        metrics::counter!("feedloom_rebuilds_total").increment(1);
    }
}

fn is_divergence(cause: &anyhow::Error) -> bool {
    matches!(cause.downcast_ref(), Some(Stalled::LogDiverged))
}

impl Base {
    async fn build(&self) -> anyhow::Result<(Arc<Services>, Tasks)> {
        let (settings, metrics) = (self.settings.clone(), self.metrics.clone());
        let location = match &settings.database {
            Some(url) => Location::Postgres(url.clone()),
            None => Location::Sqlite(settings.data.join(DATABASE_FILE)),
        };
        let budget = Budget {
            pages_bytes: settings.budget_bytes(Part::Database),
            names_bytes: 2 * settings.budget_bytes(Part::Minor),
        };
        let (store, commits) = Store::open(&location, budget).await?;
        let redis = self.redis.scoped(store.identity().epoch);
        let secret = store.is_shared().then_some(&store.identity().secret[..]);
        let admin_key = self.folder.admin_key(settings.admin_key.as_deref(), secret)?;

        let restored = Restored::open(&store, &settings).await?;
        if let Some(checkpoint) = restored.stranded
            && store.renew_if_lost(checkpoint).await?
        {
            store.close().await?;
            return Err(Stalled::LogDiverged.into());
        }
        let mark = restored.mark;
        let recent = Arc::new(Recent::new(mark.position, store.head().await?.last_activity));
        let graph = Arc::new(Graph::new(&store, &recent, &settings));
        let index = Arc::new(Index::new(&store, &recent, &settings, restored));
        let compiler = Compiler::this_program(settings.compile_seconds)?;
        let feeds = Arc::new(Feeds {
            signals: Arc::new(Signals::new(&store, &recent, &graph, &index, &settings)),
            access: Arc::new(Access::load(&store, &graph, &admin_key).await?),
            limiter: Limiter::new(&redis, &settings),
            bodies: Bodies::new(&recent, &redis, &settings),
            fragments: Fragments::new(&recent, &redis, &settings),
            plugins: Arc::new(Plugins::new(&settings.code_cache())?.with_compiler(compiler)),
            hot_lists: Default::default(),
            store,
            redis,
            recent,
            graph,
            index,
        });
        let services = Arc::new(Services {
            freshness: Freshness::new(feeds.store.is_shared()),
            publisher: Publisher::new(&feeds),
            live: Arc::new(Hub::new(&feeds)),
            catalog: Catalog::open(&feeds.store, &feeds.plugins).await?,
            pages: http::PageCache::new(&settings),
            feeds,
            settings,
            metrics,
            stopping: CancellationToken::new(),
        });

        let mut follower = Follower::new(&services, mark);
        follower.catch_up().await?;
        let mut tasks = JoinSet::new();
        tasks.spawn(follower.run(commits));
        jobs::spawn(&services, &mut tasks);
        Ok((services, tasks))
    }
}
