//! Export and restore, as JSON Lines in which users and apps go by name.
//!
//! Most tables are described once, in [`tables`], for export, restore and erasure alike. Users,
//! apps, plugins and activities have a file each, as their rows need more than renaming.

mod activities;
mod apps;
mod effects;
mod export;
mod ids;
mod line;
mod profiles;
mod restore;
mod table;
mod tables;
#[cfg(test)]
mod tests;

pub use export::EXPORTS_OF_USERS;
pub use line::ExportHeader;
pub use restore::Restore;
pub(super) use tables::all_tables;
