//! Feedloom's host: fan-out, caching and persistence around sandboxed plugins.
//!
//! Each module imports only from the groups below its own.

pub mod cli;

pub mod node;

pub mod http;

pub mod inbox;
pub mod live;

pub mod feed;
pub mod publish;

pub mod access;
pub mod graph;
pub mod index;
pub mod plugins;
pub mod signals;

pub mod cache;
pub mod sandbox;

pub mod redis;
pub mod store;

pub mod config;
pub mod model;
