//! The scores of `top` and `hot`.
//!
//! This runs for every ranked page, so it keeps to single Wasm instructions:
//! `exp`, `powf` and even `f32::max` would be library calls.

use feedloom_sdk::{Candidate, Result, Scores, Window};
use serde::Deserialize;

use crate::diversity;

/// `plugin.toml` says what each means.
#[derive(Deserialize)]
struct Settings {
    closeness: f32,
    affinity: f32,
    interest: f32,
    engagement: f32,
    popular: f32,
    dislike: f32,
    share: f32,
    stranger: f32,
    repeat: f32,
    half_life: f32,
    hot_half_life: f32,
}

pub fn rank(window: &Window) -> Result<Scores> {
    let mut settings: Settings = window.settings()?;
    settings.popular = at_least(settings.popular, 0.001);
    Ok(if window.view() == "hot" {
        let fading = Fading::new(settings.hot_half_life);
        diversity::rank(window, settings.repeat, |c| hot(c, &settings) / fading.after(c))
    } else {
        let fading = Fading::new(settings.half_life);
        diversity::rank(window, settings.repeat, |c| top(c, &settings) / fading.after(c))
    })
}

/// What it is worth to this reader. Engagement saturates, so that no crowd
/// outweighs someone close.
#[inline(always)]
fn top(candidate: &Candidate, settings: &Settings) -> f32 {
    let liked = at_least(candidate.engagement, 0.0);
    let appeal = 1.0
        + settings.closeness * candidate.closeness * candidate.closeness
        + settings.affinity * candidate.affinity
        + settings.interest * candidate.interest
        + settings.engagement * liked / (liked + settings.popular);
    let known = if candidate.is_followed() || candidate.is_own() { 1.0 } else { settings.stranger };
    let wanted = 1.0 - settings.dislike * candidate.dislike;
    appeal * known * wanted * candidate.weight * standing(candidate, settings)
}

/// What it is worth to anyone. Publishers choose their own weight, so it
/// counts for less than one reaction.
#[inline(always)]
fn hot(candidate: &Candidate, settings: &Settings) -> f32 {
    (at_least(candidate.engagement, 0.0) + 0.05 * candidate.weight) * standing(candidate, settings)
}

/// What both views make of the business's score, of sharing and of being voted down.
#[inline(always)]
fn standing(candidate: &Candidate, settings: &Settings) -> f32 {
    let mut standing = at_least(candidate.boost, 0.0);
    if candidate.is_share() {
        standing *= settings.share;
    }
    if candidate.engagement < 0.0 {
        standing *= settings.popular / (settings.popular - candidate.engagement);
    }
    standing
}

/// A divisor that is 2 at the half-life and grows with the square of age, so
/// that old activities keep their order where an exponential would reach zero.
struct Fading {
    per_hour: f32,
}

impl Fading {
    fn new(half_life_hours: f32) -> Self {
        Self { per_hour: (std::f32::consts::SQRT_2 - 1.0) / at_least(half_life_hours, 0.001) }
    }

    #[inline(always)]
    fn after(&self, candidate: &Candidate) -> f32 {
        let root = 1.0 + self.per_hour * candidate.age_hours();
        root * root
    }
}

#[inline(always)]
fn at_least(value: f32, floor: f32) -> f32 {
    if value > floor { value } else { floor }
}
