//! A ranked view for a reader who has been away: one item for each person, the closest first.

use feedloom_sdk::{Kept, Merged, Result, Scores, Window};
use serde::Deserialize;

feedloom_sdk::plugin! { hooks: [filter, merge, rank] }

#[derive(Deserialize)]
struct Settings {
    days: f32,
}

fn filter(window: &Window) -> Result<Kept> {
    let Settings { days } = window.settings()?;
    Ok(window.keep(|post| !post.is_own() && !post.is_share() && post.age_hours() < days * 24.0))
}

fn merge(window: &Window) -> Result<Merged> {
    Ok(window.group_by(|post| Some(post.actor)))
}

/// A group scores as its best member.
fn rank(window: &Window) -> Result<Scores> {
    Ok(window.score(|post| {
        100.0 * post.closeness + 10.0 * post.affinity + post.engagement.max(0.0).sqrt()
    }))
}
