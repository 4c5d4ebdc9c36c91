//! The installed plugins, and checked calls to their hooks and templates.
//!
//! Nothing that a plugin answers leaves this module unchecked.

mod active;
mod answers;
mod catalog;
mod health;
mod hook;
mod journal;
mod lifecycle;
mod manifest;
mod package;
mod plugin;
mod preview;
mod recordings;
mod registry;
mod render;
mod replay;
mod summary;
#[cfg(test)]
mod tests;

pub use active::{Active, View};
pub use catalog::{Catalog, Installed};
pub use hook::{Failure, Hook};
pub use journal::{HookTotals, Journal, LogEntry};
pub use lifecycle::{Step, Team};
pub use manifest::{BusinessHooks, Manifest, ViewHooks, check_name};
pub use package::{Package, PackageError};
pub use plugin::{Plugin, Session};
pub use preview::{CallCost, Preview, PreviewedAction, Trace};
pub use recordings::{Recordings, Sample};
pub use registry::{Deployment, Plugins};
pub use render::Rendered;
pub use replay::{Difference, Replay, ReplayTotals, Trial};
pub use summary::PluginSummary;

pub use crate::model::{Format, Settings};

/// The plugin that has the default view and every kind's fallback templates.
pub const FALLBACK_PLUGIN: &str = "timeline";
