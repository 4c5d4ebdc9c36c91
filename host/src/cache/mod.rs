//! Read-through caching that stays exact while changes flow.

mod freshness;
mod loader;
mod paged;
mod recent;
mod shared;
mod shelf;

pub use freshness::Freshness;
pub use loader::{Cache, Loader};
pub use paged::{PAGE_SLOTS, Paged};
pub use recent::Recent;
pub use shared::Shared;
pub use shelf::{Cached, Place, preload_bytes};
