//! One running server: its parts wired together, following the log.

mod folder;
mod follower;
mod jobs;

use std::sync::Arc;

use anyhow::Context;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use folder::{DATABASE_FILE, Folder};

use crate::access::Access;
use crate::cache::Recent;
use crate::config::{Part, Settings};
use crate::feed::{Bodies, Feeds, Fragments};
use crate::graph::Graph;
use crate::http::{self, Services};
use crate::index::{Index, Restored};
use crate::plugins::{Catalog, Plugins};
use crate::publish::Publisher;
use crate::redis::Redis;
use crate::sandbox::Compiler;
use crate::signals::Signals;
use crate::store::{Budget, Location, Store};
use follower::Follower;

const LATENCY_BUCKETS_SECONDS: &[f64] =
    &[0.000_025, 0.000_1, 0.000_25, 0.001, 0.002_5, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];

pub struct Node {
    pub services: Arc<Services>,
    /// None of these ends by itself unless the node cannot go on.
    tasks: JoinSet<anyhow::Result<()>>,
    _folder: Folder,
}

impl Node {
    /// Opens the stores and catches up with the log. A process can start only one node.
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let metrics =
            PrometheusBuilder::new().set_buckets(LATENCY_BUCKETS_SECONDS)?.install_recorder()?;
        let folder = Folder::lock(&settings.data)?;
        let admin_key = folder.admin_key(settings.admin_key.as_deref())?;
        let location = match &settings.database {
            Some(url) => Location::Postgres(url.clone()),
            None => Location::Sqlite(settings.data.join(DATABASE_FILE)),
        };
        let budget = Budget {
            pages_bytes: settings.budget_bytes(Part::Database),
            names_bytes: 2 * settings.budget_bytes(Part::Minor),
        };
        let (store, commits) = Store::open(&location, budget).await?;
        let redis = match &settings.redis {
            Some(url) => Redis::open(url).await?.scoped(store.identity().epoch),
            None => Redis::default(),
        };

        let restored = Restored::open(&store, &settings).await?;
        let mark = restored.mark;
        let recent = Arc::new(Recent::new(mark.position, store.head().await?.last_activity));
        let graph = Arc::new(Graph::new(&store, &recent, &settings));
        let index = Arc::new(Index::new(&store, &recent, &settings, restored));
        let compiler = Compiler::this_program(settings.compile_seconds)?;
        let feeds = Arc::new(Feeds {
            signals: Arc::new(Signals::new(&store, &recent, &graph, &index, &settings)),
            access: Arc::new(Access::load(&store, &graph, &admin_key).await?),
            bodies: Bodies::new(&recent, &redis, &settings),
            fragments: Fragments::new(&recent, &redis, &settings),
            plugins: Arc::new(Plugins::new(&settings.code_cache())?.with_compiler(compiler)),
            store,
            redis,
            recent,
            graph,
            index,
        });
        let services = Arc::new(Services {
            publisher: Publisher::new(&feeds),
            catalog: Catalog::open(&feeds.store, &feeds.plugins).await?,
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
        Ok(Self { services, tasks, _folder: folder })
    }

    /// Serves until `stop`, finishes the requests under way, and leaves everything on disk.
    pub async fn serve(
        mut self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let server = tokio::spawn(http::serve(listener, self.services.clone()));
        let outcome = tokio::select! {
            () = stop => Ok(()),
            Some(ended) = self.tasks.join_next() => ended.context("a background task failed").flatten(),
        };
        tracing::info!("stopping");
        self.services.stopping.cancel();
        server.await?;
        self.services.store.close().await?;
        if outcome.is_ok() {
            self.services.index.flush().await;
        }
        outcome
    }
}
