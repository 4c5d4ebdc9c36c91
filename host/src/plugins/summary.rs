//! What a team or an operator is told about plugins.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Catalog, Hook, HookTotals, Installed, LogEntry, Settings, Team};
use crate::model::{Canary, Result, Version};

/// A plugin, described by its live version.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Plugin)]
pub struct PluginSummary {
    pub name: String,
    pub description: String,
    /// The id of the app whose keys manage it. The admin key's is 0.
    pub owner: String,
    pub enabled: bool,
    /// The live version's number.
    pub live: u32,
    pub canary: Option<Canary>,
    /// Oldest first.
    pub versions: Vec<Version>,
    pub kinds: Vec<String>,
    pub views: Vec<String>,
    pub templates: Vec<String>,
    pub hooks: Vec<Hook>,
    /// The operator's settings. Null for another team's plugin, as are the next two.
    #[schema(value_type = Option<Object>)]
    pub settings: Option<Settings>,
    /// The manifest's settings.
    #[schema(value_type = Option<Object>)]
    pub defaults: Option<Settings>,
    /// What its hooks have cost on this node.
    pub totals: Option<Vec<HookTotals>>,
}

impl Catalog {
    pub fn summaries(&self, team: Team) -> Vec<PluginSummary> {
        self.installed().values().map(|installed| self.summarize(team, installed)).collect()
    }

    pub fn summary(&self, team: Team, name: &str) -> Result<PluginSummary> {
        Ok(self.summarize(team, &self.find(name)?))
    }

    /// This node's newest entries, oldest first. Only an admin gets those of read hooks.
    pub fn logs(&self, team: Team, name: &str) -> Result<Vec<LogEntry>> {
        Ok(self.managed(team, name)?.deployment.live.journal.logs(team.is_admin))
    }

    fn summarize(
        &self,
        team: Team,
        Installed { history, deployment }: &Installed,
    ) -> PluginSummary {
        let (live, manages) = (&deployment.live, team.manages(history));
        let Version { description, kinds, views, templates, .. } = live.package().version();
        let built_in = self.built_in.get(live.name());
        PluginSummary {
            name: live.name().to_owned(),
            description,
            owner: history.owner.to_string(),
            enabled: history.enabled,
            live: live.version(),
            canary: history.canary,
            versions: built_in.into_iter().chain(&history.versions).cloned().collect(),
            kinds,
            views,
            templates: templates.into_keys().collect(),
            hooks: live.package().hooks().to_vec(),
            settings: manages.then(|| history.settings.clone()),
            defaults: manages.then(|| live.manifest().settings.clone()),
            totals: manages.then(|| live.journal.totals()),
        }
    }
}
