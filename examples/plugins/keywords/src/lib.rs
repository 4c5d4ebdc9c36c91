//! A view that reads content, settings and the reader's profile to drop muted words.

use feedloom_sdk::{Kept, Result, Value, Window, topics::has_phrase};
use serde::Deserialize;

feedloom_sdk::plugin! { hooks: [filter] }

#[derive(Deserialize)]
struct Settings {
    muted: Vec<String>,
}

fn filter(window: &Window) -> Result<Kept> {
    let Settings { muted } = window.settings()?;
    let profile = window.profile();
    let own =
        profile["data"]["muted_words"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let muted: Vec<String> =
        muted.iter().map(String::as_str).chain(own).map(str::to_lowercase).collect();

    Ok(window.keep(|candidate| {
        let data: Value = candidate.data().unwrap_or_default();
        let words = ["title", "text"].map(|field| data[field].as_str().unwrap_or_default());
        let words = words.join("\n").to_lowercase();
        !muted.iter().any(|phrase| has_phrase(&words, phrase))
    }))
}
