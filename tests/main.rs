//! Black-box tests. Each starts the real binary and speaks to it as a user would.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

pub mod harness;

mod personal_ranking;
pub mod plugins;
