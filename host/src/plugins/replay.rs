//! Runs a candidate version beside the live one, on what the live one was sent.

use std::sync::Arc;

use bytes::Bytes;
use feedloom_proto::Submission;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Active, Catalog, Journal, Package, Preview, Settings, Team};
use crate::model::{Error, Result, Time};

/// Each difference holds two rendered results, so only this many are returned.
const SHOWN_DIFFERENCES: usize = 20;

/// What a candidate would change, and at what cost.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Replay {
    /// How many submissions, or readers, were run.
    pub inputs: usize,
    /// How many of them gave another result.
    pub changed: usize,
    pub live: ReplayTotals,
    pub candidate: ReplayTotals,
    /// Up to 20 of those, the newest submissions first.
    pub differences: Vec<Difference>,
}

/// One version's results over all the inputs.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ReplayTotals {
    pub rejected: u64,
    pub failed: u64,
    /// Of its hooks and templates together.
    pub fuel: u64,
}

/// An input on which the versions disagree.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// A submission's `body`, `headers`, `query` and when it was `received`; or a `reader`.
    pub input: Value,
    pub live: Value,
    pub candidate: Value,
}

/// The live plugins, with one version on trial among them.
pub struct Trial {
    pub active: Arc<Active>,
    pub(super) journal: Arc<Journal>,
}

impl Replay {
    /// Counts one input's two results.
    pub fn compare(&mut self, input: impl FnOnce() -> Value, live: Value, candidate: Value) {
        self.inputs += 1;
        if live != candidate {
            self.changed += 1;
            if self.differences.len() < SHOWN_DIFFERENCES {
                self.differences.push(Difference { input: input(), live, candidate });
            }
        }
    }
}

impl ReplayTotals {
    fn add(&mut self, preview: &Preview) -> Value {
        self.rejected += u64::from(preview.rejection.is_some());
        self.failed += u64::from(!preview.trace.failures.is_empty());
        self.fuel += preview.trace.fuel();
        preview.result()
    }
}

impl Trial {
    /// What the tried version's hooks have done so far.
    pub fn totals(&self) -> ReplayTotals {
        let hooks = self.journal.totals();
        ReplayTotals {
            rejected: 0,
            failed: hooks.iter().map(|hook| hook.failures).sum(),
            fuel: hooks.iter().map(|hook| hook.fuel).sum(),
        }
    }
}

impl Catalog {
    /// What the live version would make of a payload.
    pub async fn preview(&self, team: Team, name: &str, payload: Submission) -> Result<Preview> {
        let installed = self.managed(team, name)?;
        let package = installed.deployment.live.package().clone();
        let plugin = self.plugins.trial(package, &installed.history.settings);
        Ok(Preview::run(&self.plugins.live(), &plugin, payload).await)
    }

    /// Compares an upload with the live version, on this node's recordings.
    pub async fn replay(&self, team: Team, name: &str, wasm: Bytes) -> Result<Replay> {
        let (packages, settings) = self.rivals(team, name, wasm).await?;
        let [live, candidate] = packages.map(|package| self.plugins.trial(package, &settings));
        let (active, mut replay) = (self.plugins.live(), Replay::default());
        for submission in self.plugins.recordings.of(name).iter().rev() {
            let run = |plugin| Preview::run(&active, plugin, Submission::clone(submission));
            let before = replay.live.add(&run(&live).await);
            let after = replay.candidate.add(&run(&candidate).await);
            let Submission { body, headers, query, now, .. } = &**submission;
            let input = || {
                let body = String::from_utf8_lossy(body);
                json!({"body": body, "headers": headers, "query": query, "received": Time(*now)})
            };
            replay.compare(input, before, after);
            // Short calls never wait, so without this a replay would hold its worker.
            tokio::task::yield_now().await;
        }
        Ok(replay)
    }

    /// The live version and an upload, each ready to read feeds with.
    pub async fn trials(&self, team: Team, name: &str, wasm: Bytes) -> Result<[Trial; 2]> {
        let (packages, settings) = self.rivals(team, name, wasm).await?;
        Ok(packages.map(|package| self.plugins.live_with(package, &settings)))
    }

    async fn rivals(
        &self,
        team: Team,
        name: &str,
        wasm: Bytes,
    ) -> Result<([Arc<Package>; 2], Settings)> {
        let installed = self.managed(team, name)?;
        let candidate = self.admit(wasm).await?;
        if candidate.manifest.name != name {
            let found = &candidate.manifest.name;
            return Err(Error::invalid(format!("the file is plugin `{found}`, not `{name}`")));
        }
        Ok(([installed.deployment.live.package().clone(), candidate], installed.history.settings))
    }
}
