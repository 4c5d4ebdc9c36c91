//! Which version of each plugin serves whom.

use std::{collections::HashMap, path::Path, sync::Arc};

use arc_swap::ArcSwap;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use xxhash_rust::xxh3::xxh3_64;

use super::{Active, Journal, Package, PackageError, Plugin, Recordings, Settings, Trial};
use crate::model::BUILT_IN;
use crate::sandbox::{Code, CodeCache, Compiler};

const STANDARD_PLUGINS: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/standard_plugins.rs"));
/// What metrics call a plugin that is only being tried. No plugin can have this name.
const TRIAL: &str = "(trial)";
const TEMPLATE_ENGINE: &[u8] = include_bytes!("../../wasm/templates.wasm");

/// The versions of one plugin that take traffic.
#[derive(Clone)]
pub struct Deployment {
    pub live: Arc<Plugin>,
    /// A version on trial, and the percentage of users that it serves.
    pub canary: Option<(Arc<Plugin>, u8)>,
}

impl Deployment {
    /// The live version, then any canary.
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        [&self.live].into_iter().chain(self.canary.as_ref().map(|(canary, _)| canary))
    }
}

/// This node's plugins.
pub struct Plugins {
    pub recordings: Recordings,
    /// For uploaded code.
    cache: CodeCache,
    /// Uploads compile one at a time, so that they take one core at most.
    admissions: Semaphore,
    template_engine: Arc<Code>,
    standard: Vec<Arc<Package>>,
    journals: Mutex<HashMap<String, Arc<Journal>>>,
    /// Shared by all dry runs, so that they never take a live plugin's turn.
    trials: Arc<Journal>,
    snapshot: ArcSwap<Snapshot>,
}

struct Snapshot {
    live: Arc<Active>,
    /// By rising percentage. Each set has every canary of at least that percentage.
    canaries: Vec<(u8, Arc<Active>)>,
}

impl Plugins {
    /// The standard plugins, with their default settings. Nothing is compiled yet.
    pub fn new(code_cache: &Path) -> Result<Self, PackageError> {
        let cache = CodeCache::new(code_cache);
        let template_engine = Code::new(Bytes::from_static(TEMPLATE_ENGINE), &cache);
        let read = |wasm| Package::read(Bytes::from_static(wasm), &cache).map(Arc::new);
        let standard = STANDARD_PLUGINS.iter().copied().map(read).collect::<Result<_, _>>()?;
        let snapshot = ArcSwap::from_pointee(Snapshot::new(&[], &template_engine));
        let (journals, recordings) = Default::default();
        let (admissions, trials) = (Semaphore::new(1), Arc::new(Journal::new(TRIAL)));
        let plugins = Self {
            recordings,
            cache,
            admissions,
            template_engine,
            standard,
            journals,
            trials,
            snapshot,
        };
        let defaults = plugins.standard.iter().map(|package| Deployment {
            live: plugins.plugin(package.clone(), BUILT_IN, &Settings::new()),
            canary: None,
        });
        plugins.activate(&defaults.collect::<Vec<_>>());
        Ok(plugins)
    }

    /// Compiles uploads in a child process.
    pub fn with_compiler(self, compiler: Compiler) -> Self {
        Self { cache: self.cache.with_compiler(compiler), ..self }
    }

    /// Inspects and compiles an upload, and parses its templates.
    pub async fn admit(&self, wasm: Bytes) -> Result<Arc<Package>, PackageError> {
        let package = Arc::new(Package::read(wasm, &self.cache)?);
        let _turn = self.admissions.acquire().await;
        self.trial(package.clone(), &Settings::new()).prepare().await?;
        Ok(package)
    }

    /// A package to call in a dry run.
    pub fn trial(&self, package: Arc<Package>, settings: &Settings) -> Arc<Plugin> {
        let journal = self.trials.clone();
        Arc::new(Plugin::new(package, u32::MAX, settings, &self.template_engine, journal))
    }

    /// The live plugins with `package` in place of its namesake, which gets a journal of its own.
    pub(super) fn live_with(&self, package: Arc<Package>, settings: &Settings) -> Trial {
        let journal = Arc::new(Journal::new(TRIAL));
        let tried =
            Plugin::new(package, u32::MAX, settings, &self.template_engine, journal.clone());
        let live = self.live();
        let plugins = live.plugins().cloned().chain([Arc::new(tried)]);
        Trial { active: Arc::new(Active::new(plugins, &self.template_engine)), journal }
    }

    /// The plugins that serve this reader or submitter: always the same ones,
    /// on every node, until a deployment changes.
    pub fn active(&self, subject: impl AsRef<[u8]>) -> Arc<Active> {
        let snapshot = self.snapshot.load();
        if snapshot.canaries.is_empty() {
            return snapshot.live.clone();
        }
        let bucket = (xxh3_64(subject.as_ref()) % 100) as u8;
        let canary = snapshot.canaries.iter().find(|(percent, _)| bucket < *percent);
        canary.map_or(&snapshot.live, |(_, active)| active).clone()
    }

    /// Whether it matters who submits to this plugin.
    pub fn has_canary(&self, name: &str) -> bool {
        let snapshot = self.snapshot.load();
        let version = |active: &Active| active.plugin(name).map(|plugin| plugin.version());
        snapshot.canaries.first().is_some_and(|(_, all)| version(all) != version(&snapshot.live))
    }

    /// The live version of each plugin, without any canary.
    pub fn live(&self) -> Arc<Active> {
        self.snapshot.load().live.clone()
    }

    /// Compiles all that serves, canaries too, so that no request has to wait for it.
    pub fn warm(&self) -> impl Future<Output = ()> + use<> {
        let snapshot = self.snapshot.load_full();
        async move {
            snapshot.live.warm().await;
            if let Some((_, with_every_canary)) = snapshot.canaries.first() {
                with_every_canary.warm().await;
            }
        }
    }

    /// Replaces every plugin at once. Requests under way finish with the old ones.
    pub fn activate(&self, deployments: &[Deployment]) {
        self.snapshot.store(Arc::new(Snapshot::new(deployments, &self.template_engine)));
    }

    /// The plugins that this binary carries.
    pub fn standard(&self) -> &[Arc<Package>] {
        &self.standard
    }

    pub fn code_cache(&self) -> &CodeCache {
        &self.cache
    }

    /// A package as a callable plugin, which serves nobody until it is activated.
    pub fn plugin(&self, package: Arc<Package>, version: u32, settings: &Settings) -> Arc<Plugin> {
        let journal = self.journal(&package.manifest.name);
        Arc::new(Plugin::new(package, version, settings, &self.template_engine, journal))
    }

    /// Drops the recorded submissions that may concern an erased user, and every log line, as
    /// any may quote them.
    pub fn forget_user(&self, user: crate::model::UserId) {
        self.recordings.forget_user(user);
        self.journals.lock().values().for_each(|journal| journal.forget_logs());
    }

    /// The logs and totals of the plugin of this name.
    pub fn journal(&self, name: &str) -> Arc<Journal> {
        let mut journals = self.journals.lock();
        journals.entry(name.to_owned()).or_insert_with(|| Arc::new(Journal::new(name))).clone()
    }
}

impl Snapshot {
    fn new(deployments: &[Deployment], template_engine: &Arc<Code>) -> Self {
        let with_canaries_from = |least: u8| {
            let plugins = deployments.iter().map(|deployment| match &deployment.canary {
                Some((canary, percent)) if *percent >= least => canary.clone(),
                _ => deployment.live.clone(),
            });
            Arc::new(Active::new(plugins, template_engine))
        };
        let canaries = deployments.iter().filter_map(|deployment| deployment.canary.as_ref());
        let mut percents: Vec<u8> = canaries.map(|(_, percent)| *percent).collect();
        percents.sort_unstable();
        percents.dedup();
        Self {
            live: with_canaries_from(u8::MAX),
            canaries: percents.into_iter().map(|it| (it, with_canaries_from(it))).collect(),
        }
    }
}
