//! Feedloom's host: fan-out, caching and persistence around sandboxed plugins.

pub mod plugins;
pub mod sandbox;
