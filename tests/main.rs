//! Black-box tests. Each starts the real binary and speaks to it as a user would.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod activities;
mod audiences;
mod backups;
mod cluster;
mod comments;
mod durability;
mod erasure;
mod export;
mod foreign_ids;
pub mod harness;

mod idempotency;
mod import_activities;
mod import_follows;
mod inbox;
mod index_files;
mod limits;
mod merging;
mod model;
mod paging;
mod personal_ranking;
mod platform;
pub mod plugins;
mod positions;
mod problems;
mod protobuf;
mod quick_start;
mod reactions;
mod relations;
mod selection;
mod serving;
mod shares;
mod slow_loads;
mod standard;
mod streams;
mod tiers;
mod users;
mod web;
