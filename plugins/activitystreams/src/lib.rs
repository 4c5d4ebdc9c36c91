//! W3C Activity Streams 2.0, as ActivityPub servers send it.
//!
//! The caller vouches for the document: nothing here checks a signature.

mod addressing;
mod collection;
mod content;
mod meaning;
mod node;
mod validity;

use feedloom_sdk::topics::Keywords;
use feedloom_sdk::{Action, Result, Submission, Value, input, reject};
use node::Node;
use serde::Deserialize;

feedloom_sdk::plugin! {
    hooks: [normalize],
    templates: ["web.html", "desktop.html", "mobile.json", "text.txt"],
}

#[derive(Deserialize)]
struct Settings {
    text_chars: usize,
    keywords: Keywords,
}

/// What comes with a document.
struct Request<'a> {
    /// Stands in where the document names no actor.
    actor: Option<&'a str>,
    /// Whether the caller gave `?to=`.
    has_audience: bool,
    settings: Settings,
}

fn normalize(submission: &Submission) -> Result<Vec<Action>> {
    submission.allow_query(&["actor"])?;
    let request = Request {
        actor: submission.query("actor"),
        has_audience: submission.query("to").is_some(),
        settings: submission.settings()?,
    };
    if request.actor.is_some_and(|actor| !input::is_id(actor)) {
        reject!("`?actor=` takes an id of 1 to 200 bytes without control characters");
    }
    let document: Value = submission.json()?;
    validity::check(&document)?;
    let document = Node(&document);
    if document.is_any(&node::COLLECTIONS) {
        collection::actions(document, &request)
    } else {
        meaning::actions(document, &request)
    }
}
