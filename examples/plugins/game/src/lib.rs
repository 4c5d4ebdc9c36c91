//! A business plugin: everyone sees a win, but only players see invitations.

use feedloom_sdk::{Action, Kept, Publish, Result, Submission, Window, input::Id, json};
use serde::Deserialize;

feedloom_sdk::plugin! { hooks: [normalize, filter], templates: ["web.html", "text.txt"] }

const HOUR_MS: i64 = 3_600_000;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase", deny_unknown_fields)]
enum Event {
    Invite { player: Id, table: String },
    Win { player: Id, score: u32 },
}

#[derive(Deserialize)]
struct Settings {
    app: String,
}

fn normalize(submission: &Submission) -> Result<Vec<Action>> {
    submission.allow_query(&[])?;
    let activity = match submission.json()? {
        Event::Invite { player, table } => Publish::new(player, "game.invite")
            .data(json!({"text": format!("There is a seat at {table}.")}))
            .expires(submission.now() + HOUR_MS)
            .replace("invite"),
        Event::Win { player, score } => Publish::new(player, "game.win")
            .data(json!({"text": format!("{score} points"), "score": score})),
    };
    Ok(vec![activity.into()])
}

/// Runs in every view, on this plugin's own kinds.
fn filter(window: &Window) -> Result<Kept> {
    let Settings { app } = window.settings()?;
    let plays = window.reader().is_some_and(|reader| reader.apps.contains(&app));
    Ok(window.keep(|candidate| plays || candidate.is_own() || candidate.kind() != "game.invite"))
}
