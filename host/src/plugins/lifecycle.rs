//! Deploying, changing and rolling back plugins: who may, and what must hold afterwards.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;

use super::{
    Catalog, Deployment, FALLBACK_PLUGIN, Installed, Package, Settings,
    catalog::{no_such_plugin, with_built_in},
};
use crate::model::{AppId, BUILT_IN, Code, Error, History, Result, Time, Version};
use crate::store::{EditPlugin, Histories, Idempotency, Once, Written};

const DEFAULT_VIEW: &str = "latest";
const PLUGINS_PER_TEAM: usize = 100;

/// Who is asking. An admin may change any plugin; a team, only its own.
#[derive(Clone, Copy)]
pub struct Team {
    pub app: AppId,
    pub is_admin: bool,
}

impl Team {
    pub fn manages(self, history: &History) -> bool {
        self.is_admin || self.app == history.owner
    }

    fn require(self, name: &str, history: &History) -> Result<()> {
        match self.manages(history) {
            true => Ok(()),
            false => Err(Error::forbidden(format!("plugin `{name}` belongs to another team"))),
        }
    }
}

/// A change to a plugin that has been deployed.
pub enum Step {
    Deploy {
        version: Version,
        canary_percent: Option<u8>,
    },
    /// Only an admin may be allowed to give an `owner`.
    Update {
        enabled: Option<bool>,
        live: Option<u32>,
        owner: Option<AppId>,
    },
    Configure(Settings),
    Resize {
        canary_percent: u8,
    },
    Promote,
    RollBack,
    /// Rolls one version back, unless its probation is over or it is gone.
    Withdraw {
        version: u32,
        reason: String,
    },
    Remove,
}

impl Catalog {
    /// A plugin that `team` manages.
    pub fn managed(&self, team: Team, name: &str) -> Result<Installed> {
        let installed = self.find(name)?;
        team.require(name, &installed.history).map(|()| installed)
    }

    /// Stores an upload and makes it live, or a canary. Gives its name, and
    /// whether anything changed.
    pub async fn deploy(
        &self,
        team: Team,
        wasm: Bytes,
        canary_percent: Option<u8>,
        key: Option<Idempotency>,
    ) -> Result<Written<(String, bool)>> {
        let package = self.admit(wasm).await?;
        let name = package.manifest.name.clone();
        let step = Step::Deploy { version: package.version(), canary_percent };
        Ok(self.write(team, &name, step, Some(&package), key).await?.map(|changed| (name, changed)))
    }

    /// Takes a step, and gives whether anything changed.
    pub async fn change(
        &self,
        team: Team,
        name: &str,
        step: Step,
        key: Option<Idempotency>,
    ) -> Result<Written<bool>> {
        if let Step::Configure(settings) = &step {
            let Deployment { live, canary } = self.managed(team, name)?.deployment;
            // A canary may bring new settings.
            let newest = canary.map_or(live, |(canary, _)| canary);
            newest.manifest().check_settings(settings).map_err(Error::invalid)?;
        }
        self.write(team, name, step, None, key).await
    }

    /// Rolls back each version on probation that fails too often on this node.
    pub async fn roll_back_failing(&self) -> Result<()> {
        for (name, Installed { history, deployment }) in self.installed().iter() {
            for plugin in deployment.plugins() {
                let version = plugin.version();
                let Some(hook) = plugin.health.failing_hook() else { continue };
                if !history.is_on_probation(version, Time::now()) {
                    continue;
                }
                let reason = format!("over a tenth of its `{hook}` calls failed");
                tracing::warn!(plugin = name, version, "rolling back: {reason}");
                let host = Team { app: AppId::ADMIN, is_admin: true };
                self.change(host, name, Step::Withdraw { version, reason }, None).await?;
            }
        }
        Ok(())
    }

    async fn write(
        &self,
        team: Team,
        name: &str,
        step: Step,
        package: Option<&Arc<Package>>,
        key: Option<Idempotency>,
    ) -> Result<Written<bool>> {
        let (action, built_in, own_name) = (step.action(), self.built_in.clone(), name.to_owned());
        let decide = move |histories, now| {
            let histories = with_built_in(histories, &built_in);
            State { name: &own_name, histories, built_in: &built_in }.decide(team, &step, now)
        };
        let code = package.map(|package| (package.digest().to_owned(), package.wasm().clone()));
        let edit = EditPlugin { by: team.app, action, name: name.into(), code, decide };
        Ok(self.store.write_once(edit, key).await?.map(|once| match once {
            Once::Done(changed) => changed,
            Once::Replayed(receipt) => receipt == [1],
        }))
    }
}

impl Step {
    fn action(&self) -> &'static str {
        match self {
            Self::Deploy { .. } => "plugin.deploy",
            Self::Update { .. } => "plugin.update",
            Self::Configure(_) => "plugin.settings",
            Self::Resize { .. } => "plugin.canary",
            Self::Promote => "plugin.promote",
            Self::RollBack => "plugin.rollback",
            Self::Withdraw { .. } => "plugin.automatic_rollback",
            Self::Remove => "plugin.remove",
        }
    }
}

/// All plugins, as the transaction that changes the one named sees them.
struct State<'a> {
    name: &'a str,
    histories: Histories,
    built_in: &'a BTreeMap<String, Version>,
}

impl State<'_> {
    /// The new history, or `None` if the step changes nothing.
    fn decide(&self, team: Team, step: &Step, now: Time) -> Result<Option<History>> {
        let old = self.histories.get(self.name);
        let mut new = match (old, step) {
            (Some(old), Step::Deploy { .. } | Step::Update { .. }) => old.clone(),
            (Some(old), _) if old.live().is_some() => old.clone(),
            (None, Step::Deploy { .. }) => self.first_history(team)?,
            _ => return Err(no_such_plugin(self.name)),
        };
        team.require(self.name, &new)?;
        self.take(step, &mut new, now)?;
        if old == Some(&new) {
            return Ok(None);
        }
        self.check_fallback(&new)?;
        self.check_names(&new)?;
        Ok(Some(new))
    }

    fn first_history(&self, team: Team) -> Result<History> {
        let owned = self.histories.values().filter(|other| other.owner == team.app).count();
        if owned >= PLUGINS_PER_TEAM && !team.is_admin {
            return Err(Error::over_limit("one team's plugins", owned + 1, PLUGINS_PER_TEAM));
        }
        Ok(History::new(team.app))
    }

    fn take(&self, step: &Step, history: &mut History, now: Time) -> Result<()> {
        match step {
            Step::Deploy { version, canary_percent } => {
                let number = history.add(version, now);
                match canary_percent {
                    Some(percent) => history.start_canary(number, *percent)?,
                    None => history.make_live(number, now),
                }
            }
            Step::Update { enabled, live, owner } => {
                if let Some(number) = *live {
                    let unknown =
                        || Error::invalid(format!("`live`: there is no version {number}"));
                    self.version(self.name, history, number).ok_or_else(unknown)?;
                    history.make_live(number, now);
                }
                history.live().ok_or_else(|| no_such_plugin(self.name))?;
                history.enabled = enabled.unwrap_or(history.enabled);
                history.owner = owner.unwrap_or(history.owner);
            }
            Step::Configure(settings) => history.settings = settings.clone(),
            Step::Resize { canary_percent } => {
                history.start_canary(history.require_canary()?.version, *canary_percent)?;
            }
            Step::Promote => history.make_live(history.require_canary()?.version, now),
            Step::RollBack => history.roll_back("rolled back on request")?,
            Step::Withdraw { version, reason } if history.is_on_probation(*version, now) => {
                history.withdraw(*version, reason)?;
            }
            Step::Withdraw { .. } => {}
            Step::Remove => history.remove(),
        }
        Ok(())
    }

    fn version<'a>(&'a self, name: &str, history: &'a History, number: u32) -> Option<&'a Version> {
        if number == BUILT_IN { self.built_in.get(name) } else { history.version(number) }
    }

    fn serving<'a>(&'a self, name: &str, history: &'a History) -> Vec<&'a Version> {
        history.serving().filter_map(|number| self.version(name, history, number)).collect()
    }

    /// Every feed depends on the fallback plugin's default view.
    fn check_fallback(&self, new: &History) -> Result<()> {
        let serving = self.serving(self.name, new);
        let has_view = |version: &&Version| version.views.iter().any(|view| view == DEFAULT_VIEW);
        let serves = new.enabled && !serving.is_empty() && serving.iter().all(has_view);
        if self.name == FALLBACK_PLUGIN && !serves {
            let detail = format!(
                "`{FALLBACK_PLUGIN}` serves the default view, so it can only be replaced, by a \
                 version that has `{DEFAULT_VIEW}`"
            );
            return Err(Error::new(Code::Conflict, detail));
        }
        Ok(())
    }

    /// A view has one plugin, and a template's name has one format.
    fn check_names(&self, new: &History) -> Result<()> {
        let ours = self.serving(self.name, new);
        for (other, history) in self.histories.iter().filter(|(other, _)| *other != self.name) {
            for theirs in self.serving(other, history) {
                if let Some(clash) = ours.iter().find_map(|ours| ours.clash_with(theirs)) {
                    let detail = format!("plugin `{other}` already has {clash}; rename yours");
                    return Err(Error::new(Code::Conflict, detail));
                }
            }
        }
        Ok(())
    }
}
