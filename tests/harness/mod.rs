//! What every black-box test needs. Begin a test module with `use crate::harness::*;`.
//!
//! ```ignore
//! let server = Server::builder().set("timeline-depth", 5).start();
//! server.follow("a", "b");
//! let id = server.say("b", "hello");
//! assert_eq!(server.home("a").with("limit", 1).ids(), [id]);
//! server.get("/v1/activities/0").problem(404, "activity");
//! ```

mod backend;
mod browser;
mod cli;
mod client;
mod clock;
mod events;
mod files;
mod pages;
mod process;
mod reply;
mod server;
mod values;
mod verbs;

pub use backend::{Database, Redis, clustered, free_port};
pub use browser::{Browser, ENTER, TAB};
pub use cli::{Cli, Finished, feedloom};
pub use client::{Client, Request, encode};
pub use clock::{
    PATIENCE, ago, from_now, in_parallel, now_ms, parse_time, spell_time, wait_for, wait_until,
};
pub use events::{Event, Events, Watch};
pub use files::{IndexDamage, code_cache, files_under, repository, say_skipped, shared_data};
pub use pages::{Feed, Page, member_ids};
pub use process::Process;
pub use reply::{Reply, string, strings};
pub use serde_json::{Value, json};
pub use server::{Server, ServerBuilder};
pub use values::{NOTHING, merged, reversed, sorted};
