//! One version of a plugin with its settings, and calls to its hooks.

use std::sync::Arc;

use feedloom_proto::{Candidate, Normalized, Submission, Window};
use prost::Message;

use super::{
    Failure, Hook, Journal, Manifest, Package, PackageError, Settings, answers, health::Health,
    render::Renderer,
};
use crate::sandbox::{Code, Fault, Instance, Lane, Outcome, Program};

/// A package, ready to be called.
pub struct Plugin {
    package: Arc<Package>,
    version: u32,
    /// The manifest's defaults under the operator's changes, as JSON.
    settings: String,
    program: Program,
    pub(super) renderer: Renderer,
    pub(super) journal: Arc<Journal>,
    pub(super) health: Health,
    lanes: [Lane; Hook::ALL.len()],
}

impl Plugin {
    pub(super) fn new(
        package: Arc<Package>,
        version: u32,
        changes: &Settings,
        template_engine: &Arc<Code>,
        journal: Arc<Journal>,
    ) -> Self {
        let settings = serde_json::Value::Object(package.manifest.settings_with(changes));
        Self {
            program: Program { code: package.code.clone(), prelude: None },
            renderer: Renderer::new(template_engine, &package.files, &settings),
            settings: settings.to_string(),
            lanes: Hook::ALL.map(|hook| journal.new_lane(hook)),
            package,
            version,
            journal,
            health: Health::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.manifest().name
    }

    pub fn manifest(&self) -> &Manifest {
        &self.package.manifest
    }

    pub fn package(&self) -> &Arc<Package> {
        &self.package
    }

    /// The number that this server gave the package, or [`BUILT_IN`](crate::model::BUILT_IN).
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The settings that its hooks are given: a JSON object.
    pub fn settings(&self) -> &str {
        &self.settings
    }

    /// Compiles the module and parses its templates, which shows whether it can run at all.
    pub async fn prepare(&self) -> Result<(), PackageError> {
        self.package.code.prepare().await.map_err(|fault| match fault {
            Fault::Load(reason) => PackageError::Compile(reason),
            other => PackageError::Compile(other.to_string()),
        })?;
        if self.package.files.is_empty() {
            return Ok(());
        }
        self.renderer.check().await.map_err(PackageError::Template)
    }

    /// What a submission means. A plugin without the hook rejects every one.
    pub async fn normalize(&self, submission: Submission) -> Result<Normalized, Failure> {
        let outcome = self.try_normalize(submission).await;
        self.settle(Hook::Normalize, outcome)
    }

    /// `normalize` with its cost and logs, leaving no trace in the plugin's journal.
    pub async fn try_normalize(&self, mut submission: Submission) -> Outcome<Normalized> {
        if !self.package.hooks().contains(&Hook::Normalize) {
            let rejection = Some("this plugin has no `normalize` hook, so takes no input".into());
            let result = Ok(Normalized { actions: Vec::new(), rejection });
            return Outcome { result, ..Outcome::refused(Fault::Busy) };
        }
        submission.settings.clone_from(&self.settings);
        submission.headers.retain(|name, _| self.manifest().headers.contains(name));
        let outcome = self.call(&mut None, Hook::Normalize, submission.encode_to_vec()).await;
        outcome.and_then(|answer| answers::normalized(&answer, self.manifest()))
    }

    /// Starts one request's calls to the read hooks. It costs nothing until the first.
    pub fn session(self: &Arc<Self>) -> Session {
        Session { plugin: self.clone(), instance: None }
    }

    pub(super) fn lane(&self, hook: Hook) -> &Lane {
        &self.lanes[hook as usize]
    }

    async fn call(
        &self,
        instance: &mut Option<Instance>,
        hook: Hook,
        input: Vec<u8>,
    ) -> Outcome<Vec<u8>> {
        let budget = hook.budget(input.len(), self.manifest().memory_mib);
        self.program.call(instance, self.lane(hook), hook.export(), input, budget).await
    }

    /// Records a call that served real traffic.
    pub(super) fn settle<T>(&self, hook: Hook, outcome: Outcome<T>) -> Result<T, Failure> {
        self.journal.record(self.version, hook, &outcome);
        // A call that never ran says nothing about the version, and may be this node's fault.
        if !matches!(outcome.result, Err(Fault::Busy | Fault::Load(_))) {
            self.health.record(hook, outcome.result.is_err());
        }
        outcome.result.map_err(|fault| Failure { plugin: self.name().to_owned(), hook, fault })
    }
}

/// One request's instance of one plugin. Nothing in it reaches another request.
pub struct Session {
    plugin: Arc<Plugin>,
    instance: Option<Instance>,
}

impl Session {
    pub fn plugin(&self) -> &Arc<Plugin> {
        &self.plugin
    }

    /// The indexes of the candidates to keep: in range, distinct and ascending.
    pub async fn filter(&mut self, window: &mut Window) -> Result<Vec<u32>, Failure> {
        let outcome = self.try_filter(window).await;
        self.plugin.settle(Hook::Filter, outcome)
    }

    /// Disjoint groups of two or more candidates' indexes, each ascending.
    pub async fn merge(&mut self, window: &mut Window) -> Result<Vec<Vec<u32>>, Failure> {
        let outcome = self.try_merge(window).await;
        self.plugin.settle(Hook::Merge, outcome)
    }

    /// Exactly `expected` finite scores.
    pub async fn rank(
        &mut self,
        window: &mut Window,
        expected: usize,
    ) -> Result<Vec<f32>, Failure> {
        let outcome = self.try_rank(window, expected).await;
        self.plugin.settle(Hook::Rank, outcome)
    }

    /// `filter` with its cost and logs, leaving no trace in the plugin's journal.
    pub async fn try_filter(&mut self, window: &mut Window) -> Outcome<Vec<u32>> {
        self.ask(Hook::Filter, window, answers::kept).await
    }

    /// As [`Self::try_filter`], for `merge`.
    pub async fn try_merge(&mut self, window: &mut Window) -> Outcome<Vec<Vec<u32>>> {
        self.ask(Hook::Merge, window, answers::merged).await
    }

    /// As [`Self::try_filter`], for `rank`.
    pub async fn try_rank(&mut self, window: &mut Window, expected: usize) -> Outcome<Vec<f32>> {
        self.ask(Hook::Rank, window, |answer, _| answers::scores(answer, expected)).await
    }

    async fn ask<T>(
        &mut self,
        hook: Hook,
        window: &mut Window,
        read: impl FnOnce(&[u8], usize) -> Result<T, Fault>,
    ) -> Outcome<T> {
        window.settings.clone_from(&self.plugin.settings);
        let candidates = window.candidates.len() / Candidate::BYTES;
        let outcome = self.plugin.call(&mut self.instance, hook, window.encode_to_vec()).await;
        outcome.and_then(|answer| read(&answer, candidates))
    }
}
