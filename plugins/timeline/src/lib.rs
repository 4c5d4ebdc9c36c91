//! The standard views, and the templates that present kinds without their own.

mod diversity;
mod mobile;
mod ranking;

use feedloom_sdk::{Merged, Result, Window};
use mobile::filter;
use ranking::rank;

feedloom_sdk::plugin! {
    hooks: [filter, merge, rank],
    templates: ["web.html", "desktop.html", "mobile.json", "text.txt"],
}

/// Every view groups what asks to be grouped.
fn merge(window: &Window) -> Result<Merged> {
    Ok(window.group_by(|candidate| (candidate.merge_key != 0).then_some(candidate.merge_key)))
}
