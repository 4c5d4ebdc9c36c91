//! The `mobile` view: `latest` without the minor things.

use feedloom_sdk::{Kept, Result, Window};
use serde::Deserialize;

#[derive(Deserialize)]
struct Settings {
    mobile_min_weight: f32,
    /// Kinds, or the names of plugins.
    mobile_skip: Vec<String>,
}

pub fn filter(window: &Window) -> Result<Kept> {
    let settings: Settings = window.settings()?;
    let skips = |kind: &&str| {
        let plugin = kind.split('.').next();
        settings.mobile_skip.iter().any(|skip| skip == kind || Some(skip.as_str()) == plugin)
    };
    let skipped: Vec<bool> = window.kinds().iter().map(skips).collect();
    Ok(window.keep(|candidate| {
        candidate.weight >= settings.mobile_min_weight
            && candidate.dislike < 0.5
            && skipped.get(usize::from(candidate.kind)) != Some(&true)
    }))
}
