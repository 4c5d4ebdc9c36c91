//! The installed plugins, and checked calls to their hooks and templates.
//!
//! Nothing that a plugin answers leaves this module unchecked.

mod active;
mod answers;
mod hook;
mod journal;
mod manifest;
mod package;
mod plugin;
mod registry;
mod render;
#[cfg(test)]
mod tests;

pub use active::{Active, View};
pub use hook::{Failure, Hook};
pub use journal::{HookTotals, Journal, LogEntry};
pub use manifest::{BusinessHooks, Manifest, ViewHooks};
pub use package::{Package, PackageError};
pub use plugin::{Plugin, Session};
pub use registry::{Deployment, Plugins};
pub use render::{Format, Rendered};

/// The plugin that has the default view and every kind's fallback templates.
pub const FALLBACK_PLUGIN: &str = "timeline";

/// A JSON object: a plugin's settings, or an operator's changes to them.
pub type Settings = serde_json::Map<String, serde_json::Value>;
