//! Applies the change log, in order, to everything that is derived from it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use crate::http::Services;
use crate::model::{Commit, Error, Mark, Time};
use crate::store::Committed;

const POLL_SHARED: Duration = Duration::from_millis(10);
/// With no other writer, only a commit whose outcome was unknown is found by polling.
const POLL_ALONE: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(250);

pub struct Follower {
    services: Arc<Services>,
    applied: Mark,
}

#[derive(Debug, thiserror::Error)]
pub enum Stalled {
    /// Trying again may work.
    #[error(transparent)]
    Database(#[from] Error),
    /// It was trimmed, or the database restored. Everything derived must be made anew.
    #[error("the change log no longer passes through this node's position")]
    LogDiverged,
}

impl Follower {
    pub fn new(services: &Arc<Services>, applied: Mark) -> Self {
        Self { services: services.clone(), applied }
    }

    /// This node's own commits come through `commits`, and are acknowledged once applied.
    pub async fn run(mut self, mut commits: mpsc::Receiver<Committed>) -> anyhow::Result<()> {
        let mut poll = tokio::time::interval(if self.services.store.is_shared() {
            POLL_SHARED
        } else {
            POLL_ALONE
        });
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let outcome = tokio::select! {
                Some(Committed { commit, acknowledge }) = commits.recv() => {
                    // Own commits reveal those of others, so a busy writer seldom needs to poll.
                    if self.services.freshness.age() < POLL_ALONE {
                        poll.reset();
                    }
                    let outcome = self.take_own(commit).await;
                    if outcome.is_err() {
                        // A removal holds at once on the node that acknowledges it.
                        self.services.freshness.lapse();
                    }
                    acknowledge();
                    outcome
                }
                _ = poll.tick() => self.catch_up().await,
            };
            match outcome {
                Ok(()) => {}
                Err(Stalled::Database(_)) => poll.reset_after(RETRY_AFTER),
                Err(Stalled::LogDiverged) => break,
            }
        }
        self.services.freshness.lapse();
        drop(commits);
        while self.services.store.renew_if_restored().await.is_err() {
            tokio::time::sleep(RETRY_AFTER).await;
        }
        Err(Stalled::LogDiverged.into())
    }

    async fn take_own(&mut self, commit: Commit) -> Result<(), Stalled> {
        self.services.bodies.withdraw(&commit);
        if commit.end.position <= self.applied.position {
            return Ok(());
        }
        self.services.index.records.prime(&commit.created);
        self.services.bodies.prime(&commit.created);
        if commit.start() == self.applied.position {
            self.apply(&commit).await
        } else {
            self.catch_up().await
        }
    }

    pub async fn catch_up(&mut self) -> Result<(), Stalled> {
        loop {
            let asked = Time::now();
            let (commits, is_end) =
                self.services.store.follow_log(self.applied).await?.ok_or(Stalled::LogDiverged)?;
            self.services.index.records.prime_published(&commits).await?;
            for commit in &commits {
                self.apply(commit).await?;
            }
            if is_end {
                self.services.freshness.confirm(asked);
                return Ok(());
            }
        }
    }

    async fn apply(&mut self, commit: &Commit) -> Result<(), Stalled> {
        let services = &self.services;
        // What can fail comes first, so that the whole commit can be tried again.
        services.access.apply(commit).await?;
        services.catalog.apply(commit).await?;

        services.recent.record(commit);
        services.caches().iter().for_each(|cache| cache.apply(commit));
        services.signals.apply(commit);
        super::erasure::apply(services, commit);
        services.index.apply(commit);
        services.recent.settle(commit);
        self.applied = commit.end;
        Ok(())
    }
}
