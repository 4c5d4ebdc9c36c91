//! What a plugin says about itself in `plugin.toml`.

use std::{collections::BTreeMap, mem::discriminant};

use serde::Deserialize;

use super::{Hook, Settings};

const MAX_NAME_BYTES: usize = 40;
const MAX_LIST_ITEMS: usize = 100;
const MAX_WINDOW: usize = 1000;
const MAX_MEMORY_MIB: usize = 256;
pub(super) const DEFAULT_MEMORY_MIB: usize = 32;
/// These carry the caller's credentials.
const SECRET_HEADERS: [&str; 3] = ["authorization", "proxy-authorization", "cookie"];

/// A plugin's name, kinds, hooks and default settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    /// Verbs: the plugin's kinds without the `NAME.` prefix.
    #[serde(default)]
    pub kinds: Vec<String>,
    /// The request headers that `normalize` is given, in lower case.
    #[serde(default)]
    pub headers: Vec<String>,
    #[serde(default = "default_memory_mib")]
    pub memory_mib: usize,
    /// Its submissions list the newest first, so their actions are applied in reverse.
    #[serde(default)]
    pub newest_first: bool,
    #[serde(default)]
    pub business: BusinessHooks,
    #[serde(default)]
    pub views: BTreeMap<String, ViewHooks>,
    #[serde(default)]
    pub settings: Settings,
}

fn default_memory_mib() -> usize {
    DEFAULT_MEMORY_MIB
}

/// The read hooks that a business runs on its own kinds, in every view.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BusinessHooks {
    pub filter: bool,
    pub rank: bool,
    /// Its hooks are given each candidate's content.
    pub content: bool,
}

/// The read hooks that a view runs on a whole window.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ViewHooks {
    pub filter: bool,
    pub merge: bool,
    pub rank: bool,
    /// Its hooks are given each candidate's content.
    pub content: bool,
    /// `merge` is called even when no two merge keys match.
    pub merge_unkeyed: bool,
    /// How many candidates a window holds.
    pub window: usize,
}

impl Default for ViewHooks {
    fn default() -> Self {
        let (filter, merge, rank, content, merge_unkeyed) = Default::default();
        Self { filter, merge, rank, content, merge_unkeyed, window: 200 }
    }
}

impl Manifest {
    /// Reads and checks a manifest. The error names the field and the fix.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut manifest: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        manifest.headers.iter_mut().for_each(|header| header.make_ascii_lowercase());
        manifest.check()?;
        Ok(manifest)
    }

    fn check(&self) -> Result<(), String> {
        check_name("name", &self.name)?;
        let is_version = |c: char| c.is_ascii_alphanumeric() || ".+-_".contains(c);
        if !(1..=64).contains(&self.version.len()) || !self.version.chars().all(is_version) {
            return Err("`version` must be 1 to 64 letters, digits and `.+-_`, like 1.0.0".into());
        }
        if self.kinds.len().max(self.views.len()).max(self.headers.len()) > MAX_LIST_ITEMS {
            return Err(format!("`kinds`, `views` and `headers` may hold {MAX_LIST_ITEMS} each"));
        }
        self.kinds.iter().try_for_each(|verb| check_name("kind", verb))?;
        if let Some(header) = self.headers.iter().find(|h| SECRET_HEADERS.contains(&h.as_str())) {
            return Err(format!("header `{header}` holds credentials; remove it from `headers`"));
        }
        if !(1..=MAX_MEMORY_MIB).contains(&self.memory_mib) {
            return Err(format!("`memory_mib` must be 1 to {MAX_MEMORY_MIB}"));
        }
        for (name, view) in &self.views {
            check_name("view", name)?;
            if name == "inbox" {
                return Err("hooks know the inbox as view `inbox`; choose another name".into());
            }
            if !(1..=MAX_WINDOW).contains(&view.window) {
                return Err(format!("`views.{name}.window` must be 1 to {MAX_WINDOW}"));
            }
        }
        Ok(())
    }

    /// Whether `kind` is this plugin's name, a dot and one of its verbs.
    pub fn declares(&self, kind: &str) -> bool {
        kind.split_once('.').is_some_and(|(name, verb)| {
            name == self.name && self.kinds.iter().any(|declared| declared == verb)
        })
    }

    /// Refuses a setting that has no default of its type, as it is surely a slip.
    pub fn check_settings(&self, changes: &Settings) -> Result<(), String> {
        let Some((name, _)) = changes.iter().find(|(name, value)| !self.takes(name, value)) else {
            return Ok(());
        };
        Err(match self.settings.get(name) {
            Some(default) => format!("setting `{name}` must be of the same type as {default}"),
            None => {
                let known: Vec<_> = self.settings.keys().collect();
                format!("there is no setting `{name:.60}`; the plugin has {known:?}")
            }
        })
    }

    /// The defaults under an operator's changes, less those meant for another version.
    pub(super) fn settings_with(&self, changes: &Settings) -> Settings {
        let mut settings = self.settings.clone();
        settings
            .extend(changes.clone().into_iter().filter(|(name, value)| self.takes(name, value)));
        settings
    }

    fn takes(&self, name: &str, value: &serde_json::Value) -> bool {
        self.settings.get(name).is_some_and(|default| discriminant(default) == discriminant(value))
    }

    /// Whether the business or any view switches this read hook on.
    pub(super) fn uses(&self, hook: Hook) -> bool {
        let mut views = self.views.values();
        match hook {
            Hook::Filter => self.business.filter || views.any(|view| view.filter),
            Hook::Merge => views.any(|view| view.merge),
            Hook::Rank => self.business.rank || views.any(|view| view.rank),
            Hook::Normalize | Hook::Render => false,
        }
    }
}

/// The rule for the names of plugins, verbs, views and templates.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-';
    if name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(allowed)
    {
        return Ok(());
    }
    Err(format!(
        "{what} `{name:.60}` must start with a-z and have at most {MAX_NAME_BYTES} of a-z, 0-9, \
         `_` and `-`"
    ))
}
