//! Feedloom's host: fan-out, caching and persistence around sandboxed plugins.

pub mod config;
pub mod model;
pub mod plugins;
pub mod sandbox;
pub mod store;
pub mod access;
pub mod cache;
pub mod graph;
pub mod index;
pub mod signals;
