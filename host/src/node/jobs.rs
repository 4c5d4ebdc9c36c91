//! Work that goes on in the background.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::Tasks;
use crate::http::Services;
use crate::model::{Position, Result, Time};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

pub fn spawn(services: &Arc<Services>, tasks: &mut Tasks) {
    let mut every = |period: Duration, job| repeat(tasks, services, period, job);
    every(Duration::ZERO, |services| Box::pin(services.index.run_fanout().map(Ok)));
    every(Duration::ZERO, |services| Box::pin(services.index.flush_when_due().map(Ok)));
    every(Duration::ZERO, |services| Box::pin(services.live.run().map(Ok)));
    every(SECOND / 2, |services| Box::pin(services.store.log_expiries()));
    every(60 * MINUTE, |services| Box::pin(services.index.expire_readers().map(Ok)));
    every(SECOND, |services| Box::pin(async { services.metrics.run_upkeep() }.map(Ok)));
    every(SECOND / 4, |services| Box::pin(services.catalog.roll_back_failing()));
    every(MINUTE, |services| {
        Box::pin(async { services.plugins.recordings.forget_old(Time::now()) }.map(Ok))
    });
    every(SECOND / 10, |services| Box::pin(super::erasure::finish(services)));
    every(5 * SECOND, |services| Box::pin(trim_log(services)));
    every(60 * MINUTE, |services| Box::pin(keep_partitions(services)));
    if let Some(retention) = services.settings.retention {
        every((retention / 10).clamp(SECOND, MINUTE), |services| {
            Box::pin(remove_old_activities(services))
        });
    }
}

type Job = for<'a> fn(&'a Services) -> futures_util::future::BoxFuture<'a, Result<()>>;

/// Runs `job` now, and again `period` after each time it ends.
fn repeat(tasks: &mut Tasks, services: &Arc<Services>, period: Duration, job: Job) {
    let services = services.clone();
    tasks.spawn(async move {
        loop {
            // A failure was logged where it happened, and the next run tries again.
            let _ = job(&services).await;
            tokio::time::sleep(period).await;
        }
    });
}

async fn trim_log(services: &Services) -> Result<()> {
    let retained =
        Position(services.recent.applied().0.saturating_sub(services.settings.log_retention));
    // This node's own checkpoint stays in the log, so that a restart keeps its warm readers.
    let kept_from = retained.min(services.index.checkpoint().unwrap_or(retained));
    if services.store.trim_log(kept_from).await.is_err() && services.store.is_shared() {
        // Writes are refused after the loss of a commit that was seen, even one not yet applied.
        services.store.renew_if_restored().await?;
    }
    Ok(())
}

async fn keep_partitions(services: &Services) -> Result<()> {
    // A partition is dropped only once its activities are gone.
    remove_old_activities(services).await?;
    let now = Time::now();
    services
        .store
        .keep_partitions(now, services.settings.retention.map(|span| now.minus(span)))
        .await
}

async fn remove_old_activities(services: &Services) -> Result<()> {
    let Some(retention) = services.settings.retention else { return Ok(()) };
    services.store.remove_older_than(Time::now().minus(retention)).await
}
