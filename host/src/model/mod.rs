//! The words of the domain and the rules that need no I/O.

mod activity;
mod app;
mod audience;
mod change;
mod counts;
mod error;
mod ids;
pub mod json;
mod kind;
pub mod limits;
mod plugin;
mod profile;
mod reader;
mod record;
mod relation;
mod submission;
mod text;
mod time;
mod visibility;

pub use activity::{Activity, Content};
pub use app::{App, AppSettings, Scope};
pub use audience::{Audience, Term};
pub use change::{ActivityChange, Change, Commit, Happened, Mark};
pub use counts::{Counts, ReactionKind};
pub use error::{Code, Error, Result};
pub use ids::{ActivityId, AppId, Key, Outbox, Position, Stamp, UserId, next_in_region};
pub use kind::{Kind, plugin_of};
pub use plugin::{BUILT_IN, Canary, Format, History, Settings, Version};
pub use profile::{Card, Posting, Profile};
pub use reader::Reader;
pub use record::{Details, Entry, Merge, MergeMode, Record, topic_bit};
pub use relation::{Relation, RelationKind, RelationState};
pub use submission::{Action, DataEdit, Draft, MergeEdit, Patch, Target};
pub use text::{UserName, check_text};
pub use time::Time;
pub use visibility::{Hidden, Standing, Verdict, in_home, may_see};
