//! One plugin's versions, and the steps between them. This is what SQL stores.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AppId, Code, Error, Result, Time};

/// A JSON object: a plugin's settings, or an operator's changes to them.
pub type Settings = serde_json::Map<String, serde_json::Value>;

/// The number of the version that the binary carries. It is never stored, so
/// upgrading Feedloom upgrades every standard plugin that nobody has replaced.
pub const BUILT_IN: u32 = 0;
const KEPT_VERSIONS: usize = 50;
/// How long after going live a version is still rolled back by itself.
const PROBATION: Duration = Duration::from_secs(60 * 60);

/// What a template produces, which decides how it is escaped and checked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = TemplateFormat)]
pub enum Format {
    /// Escaped, then cleaned of anything that could run.
    Html,
    /// Escaped as the inside of a string, and checked to parse.
    Json,
    Text,
}

impl Format {
    pub fn from_extension(extension: &str) -> Option<Self> {
        [Self::Html, Self::Json, Self::Text].into_iter().find(|it| it.extension() == extension)
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Json => "json",
            Self::Text => "txt",
        }
    }
}

/// One immutable build of a plugin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = PluginVersion)]
pub struct Version {
    /// Given by the server, from 1. The version that Feedloom itself carries is 0.
    pub number: u32,
    /// What the manifest calls it.
    #[schema(example = "0.1.0")]
    pub version: String,
    pub description: String,
    /// The SHA-256 of the `.wasm` file.
    pub digest: String,
    /// Null for the built-in version.
    pub deployed: Option<Time>,
    pub kinds: Vec<String>,
    pub views: Vec<String>,
    pub templates: BTreeMap<String, Format>,
    /// Why it was rolled back, if it was.
    pub withdrawn: Option<String>,
}

impl Version {
    /// What this version has that cannot serve beside another plugin's.
    pub fn clash_with(&self, other: &Self) -> Option<String> {
        if let Some(view) = self.views.iter().find(|view| other.views.contains(view)) {
            return Some(format!("a view `{view}`"));
        }
        let (name, format) = other
            .templates
            .iter()
            .find(|(name, format)| self.templates.get(*name).is_some_and(|own| own != *format))?;
        Some(format!("a template `{name}.{}`", format.extension()))
    }
}

/// A version on trial with some users.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Canary {
    pub version: u32,
    pub percent: u8,
}

/// Everything that has been decided about one plugin name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Kept after a removal, so that no other team inherits the plugin's activities.
    pub owner: AppId,
    pub enabled: bool,
    pub settings: Settings,
    /// The uploaded versions, oldest first.
    pub versions: Vec<Version>,
    pub canary: Option<Canary>,
    /// The versions that went live and were not rolled back, the present one last.
    live: Vec<u32>,
    last_number: u32,
    probation_ends: Option<Time>,
}

impl History {
    /// A name with nothing deployed.
    pub fn new(owner: AppId) -> Self {
        let (settings, versions, canary, live, last_number, probation_ends) = Default::default();
        Self { owner, enabled: true, settings, versions, canary, live, last_number, probation_ends }
    }

    /// A standard plugin that nobody has touched.
    pub fn built_in() -> Self {
        Self { live: vec![BUILT_IN], ..Self::new(AppId::ADMIN) }
    }

    /// `None` once the plugin is removed.
    pub fn live(&self) -> Option<u32> {
        self.live.last().copied()
    }

    /// The live version and the canary.
    pub fn serving(&self) -> impl Iterator<Item = u32> + use<> {
        self.live().into_iter().chain(self.canary.map(|canary| canary.version))
    }

    /// One of the uploaded versions.
    pub fn version(&self, number: u32) -> Option<&Version> {
        self.versions.iter().find(|version| version.number == number)
    }

    /// Adds a version, unless it is here already, and returns the number that it has.
    pub fn add(&mut self, new: &Version, now: Time) -> u32 {
        if let Some(known) = self.versions.iter().find(|it| it.digest == new.digest) {
            return known.number;
        }
        if self.versions.len() >= KEPT_VERSIONS {
            let serving: Vec<_> = self.serving().collect();
            let oldest = self.versions.iter().position(|it| !serving.contains(&it.number));
            let dropped = oldest.map(|index| self.versions.remove(index).number);
            self.live.retain(|number| Some(*number) != dropped);
        }
        self.last_number += 1;
        self.versions.push(Version {
            number: self.last_number,
            deployed: Some(now),
            ..new.clone()
        });
        self.last_number
    }

    /// Gives a version all of the traffic, and ends any canary.
    pub fn make_live(&mut self, number: u32, now: Time) {
        self.canary = None;
        if self.live() != Some(number) {
            self.live.retain(|earlier| *earlier != number);
            self.live.push(number);
            self.probation_ends = (self.live.len() > 1).then(|| now.plus(PROBATION));
            self.set_withdrawn(number, None);
        }
    }

    pub fn start_canary(&mut self, version: u32, percent: u8) -> Result<()> {
        if !(1..=100).contains(&percent) {
            return Err(Error::invalid("a canary's percent must be from 1 to 100"));
        }
        match self.live() {
            None => Err(conflict("a canary needs a live version beside it; deploy without one")),
            Some(live) if live == version => Err(conflict("that version is live already")),
            Some(_) => {
                self.canary = Some(Canary { version, percent });
                self.set_withdrawn(version, None);
                Ok(())
            }
        }
    }

    pub fn require_canary(&self) -> Result<Canary> {
        self.canary.ok_or_else(|| conflict("the plugin has no canary; deploy with `?canary=`"))
    }

    /// Ends the canary, or else returns to the version before the live one.
    pub fn roll_back(&mut self, reason: &str) -> Result<()> {
        let number = self.serving().last().unwrap_or(BUILT_IN);
        self.withdraw(number, reason)
    }

    /// Takes a serving version out of service.
    pub fn withdraw(&mut self, number: u32, reason: &str) -> Result<()> {
        if self.canary.take_if(|canary| canary.version == number).is_none() {
            if self.live.len() < 2 {
                return Err(conflict("there is no earlier version to roll back to"));
            }
            self.live.pop();
            self.probation_ends = None;
            self.canary = self.canary.filter(|canary| Some(canary.version) != self.live());
        }
        self.set_withdrawn(number, Some(reason.to_owned()));
        Ok(())
    }

    /// Whether this version is new enough to be rolled back for failing.
    pub fn is_on_probation(&self, number: u32, now: Time) -> bool {
        self.canary.is_some_and(|canary| canary.version == number)
            || self.live() == Some(number) && self.probation_ends.is_some_and(|end| now < end)
    }

    /// Forgets the code and the settings. Numbers are never used again.
    pub fn remove(&mut self) {
        *self = Self { last_number: self.last_number, ..Self::new(self.owner) };
    }

    fn set_withdrawn(&mut self, number: u32, reason: Option<String>) {
        if let Some(version) = self.versions.iter_mut().find(|it| it.number == number) {
            version.withdrawn = reason;
        }
    }
}

/// What the audit log records. Settings may hold secrets, so it has none.
impl fmt::Display for History {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Some(live) = self.live() else { return formatter.write_str("removed") };
        write!(formatter, "version {live} is live")?;
        if let Some(Canary { version, percent }) = self.canary {
            write!(formatter, ", version {version} serves {percent}%")?;
        }
        let state = if self.enabled { "enabled" } else { "disabled" };
        write!(formatter, ", {state}, owned by app {}", self.owner)
    }
}

fn conflict(detail: impl Into<String>) -> Error {
    Error::new(Code::Conflict, detail)
}
