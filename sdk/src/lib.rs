//! Write Feedloom plugins as plain Rust functions.
//!
//! A plugin is a `cdylib` crate with a `plugin.toml` beside its `Cargo.toml`.
//! It writes the hooks it needs and names them in [`plugin!`].
//!
//! | Hook | Signature | Decides |
//! |---|---|---|
//! | `normalize` | `fn(&Submission) -> Result<Vec<Action>>` | What a payload means |
//! | `filter` | `fn(&Window) -> Result<Kept>` | Which candidates stay |
//! | `merge` | `fn(&Window) -> Result<Merged>` | Which fold into one item |
//! | `rank` | `fn(&Window) -> Result<Scores>` | Which come first |
//!
//! ```
//! use feedloom_sdk::{Action, Publish, Result, Submission, input::Id, json, reject};
//!
//! #[derive(serde::Deserialize)]
//! #[serde(deny_unknown_fields)]
//! struct Run {
//!     actor: Id,
//!     km: f64,
//! }
//!
//! fn normalize(submission: &Submission) -> Result<Vec<Action>> {
//!     let run: Run = submission.json()?;
//!     if run.km <= 0.0 {
//!         reject!("`km` must be above 0");
//!     }
//!     let text = format!("Ran {} km", run.km);
//!     Ok(vec![Publish::new(run.actor, "running.run").data(json!({"text": text})).into()])
//! }
//! ```
//!
//! The same functions run natively, so `cargo test` works: see the `testing` module.

#![warn(missing_docs)]

mod action;
mod candidate;
mod error;
mod export;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
pub mod input;
pub mod log;
mod plugin;
mod submission;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod text;
pub mod topics;
mod window;

pub use action::{Publish, fit_foreign_id, foreign_name, react, retract, unreact};
pub use candidate::Candidate;
pub use error::{Error, Result};
#[doc(hidden)]
pub use export::{LAYOUTS, section};
pub use feedloom_proto::window::Role;
pub use feedloom_proto::{
    Action, Activity, Audience, Candidate as Record, ForeignName, Kept, Members, Merged, Reaction,
    Reader, Scores,
};
pub use plugin::{Normalize, Plugin, ReadHook};
pub use serde_json::{Value, json};
pub use submission::Submission;
pub use window::Window;
