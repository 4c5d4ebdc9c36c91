//! Connections to PostgreSQL, and the watch that keeps requests from waiting on a lost server.
//!
//! A query may take as long as it needs while the server answers a ping. Once it does not, every
//! query fails at once and every connection is replaced, since any of them may hang for ever.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Context;
use arc_swap::ArcSwap;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection as _, PgConnection, PgPool};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::dialect::CACHED_STATEMENTS;
use crate::model::{Code, Error, Result};

const READERS: u32 = 8;
const PING_EVERY: Duration = Duration::from_millis(250);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Every query is written for one plan: nested look-ups in indexes. Left to its statistics, the
/// planner scans a table or an index that was small when last analysed, and plans each execution
/// anew. The costs make every row that is visited count.
/// A write is acknowledged only once it is on disk, whatever the server's default.
const SESSION: &str = "SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off;
    SET random_page_cost = 1.1; SET cpu_index_tuple_cost = 0.5; SET cpu_tuple_cost = 1;
    SET max_parallel_workers_per_gather = 0;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

pub struct Postgres {
    options: PgConnectOptions,
    contact: ArcSwap<Contact>,
}

/// One unbroken spell of reaching the server.
pub struct Contact {
    pub readers: PgPool,
    /// Following the log does not queue behind readers.
    pub log: PgPool,
    pub lost: CancellationToken,
}

impl Postgres {
    pub async fn open(url: &str) -> anyhow::Result<Arc<Self>> {
        anyhow::ensure!(url.starts_with("postgres"), "--database must be a postgres:// URL");
        let mut options = url
            .parse::<PgConnectOptions>()
            .context("--database is not a valid URL")?
            .statement_cache_capacity(CACHED_STATEMENTS)
            .disable_statement_logging();
        if options.get_application_name().is_none() {
            options = options.application_name("feedloom");
        }
        let contact = ArcSwap::from_pointee(Contact::new(&options));
        let postgres = Arc::new(Self { options, contact });
        let watcher = postgres.connect().await.context("cannot open the database")?;
        tokio::spawn(watch(Arc::downgrade(&postgres), watcher));
        Ok(postgres)
    }

    pub fn contact(&self) -> Arc<Contact> {
        self.contact.load_full()
    }

    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        let connecting = async {
            let mut connection = self.options.connect().await?;
            sqlx::raw_sql(SESSION).execute(&mut connection).await?;
            Ok(connection)
        };
        timeout(CONNECT_TIMEOUT, connecting).await.map_err(|late| sqlx::Error::Io(late.into()))?
    }

    pub async fn close(&self) {
        let contact = self.contact();
        let closing = async { tokio::join!(contact.readers.close(), contact.log.close()) };
        contact.lost.run_until_cancelled(closing).await;
    }
}

impl Contact {
    fn new(options: &PgConnectOptions) -> Self {
        let pool = |connections| {
            PgPoolOptions::new()
                .max_connections(connections)
                .test_before_acquire(false)
                .acquire_timeout(CONNECT_TIMEOUT)
                .after_connect(|connection, _| {
                    Box::pin(async { sqlx::Executor::execute(connection, SESSION).await.map(drop) })
                })
                .connect_lazy_with(options.clone())
        };
        Self { readers: pool(READERS), log: pool(1), lost: CancellationToken::new() }
    }
}

/// Runs `work`, unless contact is or gets `lost`.
pub async fn unless_lost<T>(
    lost: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    lost.run_until_cancelled(work).await.unwrap_or_else(|| Err(unavailable()))
}

pub fn unavailable() -> Error {
    Error::new(Code::Unavailable, "the database is unavailable; try again")
        .retry_after(Duration::from_secs(1))
}

async fn watch(postgres: Weak<Postgres>, first: PgConnection) {
    let mut watcher = Some(first);
    loop {
        tokio::time::sleep(PING_EVERY).await;
        let Some(postgres) = postgres.upgrade() else { return };
        let Some(connection) = &mut watcher else {
            watcher = postgres.connect().await.ok();
            if watcher.is_some() {
                tracing::info!("the database is available");
                postgres.contact.store(Arc::new(Contact::new(&postgres.options)));
            }
            continue;
        };
        let cause = match timeout(PING_TIMEOUT, connection.ping()).await {
            Ok(Ok(())) => continue,
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        tracing::warn!(cause, "the database is unavailable");
        watcher = None;
        postgres.contact().lost.cancel();
    }
}
