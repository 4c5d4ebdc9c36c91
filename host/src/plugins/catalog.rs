//! Keeps this node's plugins equal to what SQL says is deployed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use arc_swap::ArcSwap;
use bytes::Bytes;
use parking_lot::Mutex;

use super::{Deployment, Package, Plugin, Plugins};
use crate::model::{Change, Code, Commit, Error, History, Result, Version};
use crate::store::{Histories, Store};

/// A plugin that has a live version, enabled or not.
#[derive(Clone)]
pub struct Installed {
    pub history: History,
    pub deployment: Deployment,
}

/// The deployed plugins. Every change goes through SQL and the change log, so
/// all nodes follow it.
pub struct Catalog {
    pub(super) store: Store,
    pub(super) plugins: Arc<Plugins>,
    /// What the binary carries, by name.
    pub(super) built_in: Arc<BTreeMap<String, Version>>,
    installed: ArcSwap<BTreeMap<String, Installed>>,
    /// Uploads that are in use, by digest, so that none is read or compiled twice.
    packages: Mutex<HashMap<String, Weak<Package>>>,
}

impl Catalog {
    /// Activates what is deployed. Code is compiled in the background.
    pub async fn open(store: &Store, plugins: &Arc<Plugins>) -> Result<Self> {
        let (store, plugins) = (store.clone(), plugins.clone());
        let version = |it: &Arc<Package>| (it.manifest.name.clone(), it.version());
        let built_in = Arc::new(plugins.standard().iter().map(version).collect());
        let (installed, packages) = Default::default();
        let catalog = Self { store, plugins, built_in, installed, packages };
        catalog.reload().await?;
        Ok(catalog)
    }

    /// Every plugin, by name.
    pub fn installed(&self) -> Arc<BTreeMap<String, Installed>> {
        self.installed.load_full()
    }

    pub fn find(&self, name: &str) -> Result<Installed> {
        self.installed.load().get(name).cloned().ok_or_else(|| no_such_plugin(name))
    }

    pub async fn apply(&self, commit: &Commit) -> Result<()> {
        if commit.changes.iter().any(|change| matches!(change, Change::Plugin { .. })) {
            Box::pin(self.reload()).await?;
        }
        Ok(())
    }

    /// Reads the histories again, and switches to them at once. It waits for no
    /// compiler: a call to new code does, so that no request sees the old.
    async fn reload(&self) -> Result<()> {
        let before = self.installed();
        let mut installed = BTreeMap::new();
        let histories = with_built_in(self.store.plugin_histories().await?, &self.built_in);
        for (name, history) in histories {
            let (earlier, mut canary) = (before.get(&name), None);
            let Some(number) = history.live() else { continue };
            let Some(live) = self.load(&name, &history, number, earlier).await? else { continue };
            if let Some(trial) = history.canary {
                let plugin = self.load(&name, &history, trial.version, earlier).await?;
                canary = plugin.map(|plugin| (plugin, trial.percent));
            }
            installed.insert(name, Installed { history, deployment: Deployment { live, canary } });
        }
        for (name, old) in before.iter() {
            if installed.get(name).is_none_or(|new| new.history.owner != old.history.owner) {
                self.plugins.recordings.forget_plugin(name);
                self.plugins.journal(name).forget_logs();
            }
        }
        let enabled = installed.values().filter(|plugin| plugin.history.enabled);
        self.plugins.activate(&enabled.map(|it| it.deployment.clone()).collect::<Vec<_>>());
        self.installed.store(Arc::new(installed));
        tokio::spawn(self.plugins.warm());
        Ok(())
    }

    /// One version with the present settings. One that is unchanged keeps its
    /// parsed templates and its health. `None` if this binary no longer carries it.
    async fn load(
        &self,
        name: &str,
        history: &History,
        number: u32,
        earlier: Option<&Installed>,
    ) -> Result<Option<Arc<Plugin>>> {
        let unchanged = earlier
            .filter(|earlier| earlier.history.settings == history.settings)
            .and_then(|it| it.deployment.plugins().find(|plugin| plugin.version() == number));
        if let Some(plugin) = unchanged {
            return Ok(Some(plugin.clone()));
        }
        let package = match history.version(number) {
            Some(version) => Some(self.upload(name, &version.digest).await?),
            None => self.plugins.standard().iter().find(|it| it.manifest.name == name).cloned(),
        };
        Ok(package.map(|package| self.plugins.plugin(package, number, &history.settings)))
    }

    async fn upload(&self, name: &str, digest: &str) -> Result<Arc<Package>> {
        if let Some(package) = self.packages.lock().get(digest).and_then(Weak::upgrade) {
            return Ok(package);
        }
        let wasm = self.store.plugin_code(digest).await?;
        let wasm = wasm.ok_or_else(|| Error::new(Code::Unavailable, "the plugins are changing"))?;
        let package = Package::read(wasm.into(), self.plugins.code_cache())
            .map_err(|cause| Error::internal(format!("plugin `{name}` cannot be read: {cause}")))?;
        Ok(self.remember(Arc::new(package)))
    }

    /// Checks and compiles an upload, which serves nobody yet.
    pub async fn admit(&self, wasm: Bytes) -> Result<Arc<Package>> {
        Ok(self.remember(self.plugins.admit(wasm).await?))
    }

    fn remember(&self, package: Arc<Package>) -> Arc<Package> {
        let mut packages = self.packages.lock();
        packages.retain(|_, package| package.strong_count() > 0);
        packages.insert(package.digest().to_owned(), Arc::downgrade(&package));
        package
    }
}

pub(super) fn with_built_in(
    mut histories: Histories,
    built_in: &BTreeMap<String, Version>,
) -> Histories {
    for name in built_in.keys() {
        histories.entry(name.clone()).or_insert_with(History::built_in);
    }
    histories
}

pub(super) fn no_such_plugin(name: &str) -> Error {
    Error::not_found(format!("there is no plugin `{name:.60}`"))
}
