//! One consistent set of plugins, as a request sees it from start to end.

use std::{collections::BTreeMap, sync::Arc};

use xxhash_rust::xxh3::Xxh3;

use super::{
    FALLBACK_PLUGIN, Format, Hook, Plugin, Rendered, ViewHooks,
    render::{STANDARD_TEMPLATES, placeholder},
};
use crate::sandbox::{Code, Fault};

/// A way to read a feed: one plugin's filter, merge and rank rules.
pub struct View {
    pub plugin: Arc<Plugin>,
    pub hooks: ViewHooks,
}

/// One version of each enabled plugin.
pub struct Active {
    plugins: BTreeMap<String, Arc<Plugin>>,
    views: BTreeMap<String, View>,
    templates: BTreeMap<String, Format>,
    businesses: Vec<Arc<Plugin>>,
    template_engine: Arc<Code>,
    revision: u64,
}

impl Active {
    pub(super) fn new(
        plugins: impl Iterator<Item = Arc<Plugin>>,
        template_engine: &Arc<Code>,
    ) -> Self {
        let plugins: BTreeMap<_, _> = plugins.map(|it| (it.name().to_owned(), it)).collect();
        let mut views = BTreeMap::new();
        let mut templates: BTreeMap<_, _> =
            STANDARD_TEMPLATES.iter().map(|(name, format)| (name.to_string(), *format)).collect();
        let mut businesses = Vec::new();
        let mut revision = Xxh3::new();
        revision.update(template_engine.digest().as_bytes());
        for plugin in plugins.values() {
            let manifest = plugin.manifest();
            for (name, &hooks) in &manifest.views {
                views.entry(name.clone()).or_insert(View { plugin: plugin.clone(), hooks });
            }
            for (name, format) in &plugin.package().templates {
                templates.entry(name.clone()).or_insert(*format);
            }
            if manifest.business.filter || manifest.business.rank {
                businesses.push(plugin.clone());
            }
            revision.update(plugin.package().digest().as_bytes());
            revision.update(plugin.settings().as_bytes());
        }
        let (template_engine, revision) = (template_engine.clone(), revision.digest());
        Self { plugins, views, templates, businesses, template_engine, revision }
    }

    pub fn plugin(&self, name: &str) -> Option<&Arc<Plugin>> {
        self.plugins.get(name)
    }

    /// Every plugin, by name.
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        self.plugins.values()
    }

    /// The plugin that a kind is named after, even if this version no longer declares it.
    pub fn owner_of(&self, kind: &str) -> Option<&Arc<Plugin>> {
        self.plugin(kind.split_once('.')?.0)
    }

    /// The plugins that filter or score their own kinds in every view.
    pub fn businesses(&self) -> &[Arc<Plugin>] {
        &self.businesses
    }

    pub fn view(&self, name: &str) -> Option<&View> {
        self.views.get(name)
    }

    pub fn view_names(&self) -> Vec<&str> {
        self.views.keys().map(String::as_str).collect()
    }

    pub fn template(&self, name: &str) -> Option<Format> {
        self.templates.get(name).copied()
    }

    pub fn templates(&self) -> impl Iterator<Item = (&str, Format)> {
        self.templates.iter().map(|(name, format)| (name.as_str(), *format))
    }

    pub fn template_names(&self) -> Vec<&str> {
        self.templates.keys().map(String::as_str).collect()
    }

    /// A hash of every plugin's code and settings, equal on every node.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Compiles everything, starting with what every page needs.
    pub(super) async fn warm(&self) {
        let fallback = self.plugin(FALLBACK_PLUGIN).map(|plugin| &plugin.package().code);
        let others = self.plugins().map(|plugin| &plugin.package().code);
        for code in fallback.into_iter().chain([&self.template_engine]).chain(others) {
            if let Err(fault) = code.prepare().await {
                tracing::error!(module = code.digest(), "a plugin is unusable: {fault}");
            }
        }
    }

    /// [`Self::render_item`]'s text.
    pub async fn render(&self, template: &str, kind: &str, context: &str) -> String {
        self.render_item(template, kind, context).await.text
    }

    /// Renders one item with its kind's template, or else with the fallback.
    /// The output is always safe and valid in the template's format.
    pub async fn render_item(&self, template: &str, kind: &str, context: &str) -> Rendered {
        let format = self.template(template).unwrap_or(Format::Text);
        let owner = self.owner_of(kind).filter(|owner| owner.name() != FALLBACK_PLUGIN);
        let fallback = self.plugin(FALLBACK_PLUGIN);
        let standard = STANDARD_TEMPLATES.iter().find(|(_, standard)| *standard == format);
        let stand_in = standard.map_or(template, |(name, _)| name);

        let mut settled = true;
        let attempts = [(owner, template), (fallback, template)];
        let last = (stand_in != template).then_some((fallback, stand_in));
        for (plugin, name) in attempts.into_iter().chain(last) {
            let Some(plugin) = plugin else { continue };
            let Some(outcome) = plugin.try_render(name, format, context).await else { continue };
            match plugin.settle(Hook::Render, outcome) {
                Ok(text) => return Rendered { text, settled },
                Err(failure) => settled &= !matches!(failure.fault, Fault::Busy | Fault::Load(_)),
            }
        }
        Rendered { text: placeholder(format).to_owned(), settled }
    }
}
