//! Which version of each plugin serves whom.

use std::{collections::HashMap, path::Path, sync::Arc};

use arc_swap::ArcSwap;
use bytes::Bytes;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Active, Journal, Package, PackageError, Plugin, Settings};
use crate::sandbox::{Code, CodeCache};

const STANDARD_PLUGINS: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/standard_plugins.rs"));
const TEMPLATE_ENGINE: &[u8] = include_bytes!("../../wasm/templates.wasm");

/// The versions of one plugin that take traffic.
#[derive(Clone)]
pub struct Deployment {
    pub live: Arc<Plugin>,
    /// A version on trial, and the percentage of users that it serves.
    pub canary: Option<(Arc<Plugin>, u8)>,
}

/// This node's plugins.
pub struct Plugins {
    cache: CodeCache,
    template_engine: Arc<Code>,
    standard: Vec<Arc<Package>>,
    journals: Mutex<HashMap<String, Arc<Journal>>>,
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
        let journals = Mutex::default();
        let plugins = Self { cache, template_engine, standard, journals, snapshot };
        let defaults = plugins.standard.iter().map(|package| Deployment {
            live: plugins.plugin(package.clone(), 1, &Settings::new()),
            canary: None,
        });
        plugins.activate(&defaults.collect::<Vec<_>>());
        Ok(plugins)
    }

    /// The plugins that serve this reader or submitter: always the same ones,
    /// on every node, until a deployment changes.
    pub fn active(&self, subject: &str) -> Arc<Active> {
        let snapshot = self.snapshot.load();
        if snapshot.canaries.is_empty() {
            return snapshot.live.clone();
        }
        let bucket = (xxh3_64(subject.as_bytes()) % 100) as u8;
        let canary = snapshot.canaries.iter().find(|(percent, _)| bucket < *percent);
        canary.map_or(&snapshot.live, |(_, active)| active).clone()
    }

    /// The live version of each plugin, without any canary.
    pub fn live(&self) -> Arc<Active> {
        self.snapshot.load().live.clone()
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
