//! Short status updates. A newer one replaces the older in home feeds.

use feedloom_sdk::input::{Audience, Id, Link, Time};
use feedloom_sdk::topics::Keywords;
use feedloom_sdk::{Action, Publish, Result, Submission, json, reject};
use serde::Deserialize;

feedloom_sdk::plugin! {
    hooks: [normalize],
    templates: ["web.html", "desktop.html", "mobile.json", "text.txt"],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `actor` and `text`")]
struct Status {
    actor: Id,
    text: String,
    url: Option<Link>,
    id: Option<Id>,
    time: Option<Time>,
    expires: Option<Time>,
    audience: Option<Audience>,
}

#[derive(Deserialize)]
struct Settings {
    max_chars: usize,
    keywords: Keywords,
}

fn normalize(submission: &Submission) -> Result<Vec<Action>> {
    submission.allow_query(&[])?;
    let Settings { max_chars, keywords } = submission.settings()?;
    let status: Status = submission.json()?;
    let text = status.text.trim();
    match text.chars().count() {
        0 => reject!("`text` is empty"),
        chars if chars > max_chars => {
            reject!("`text` has {chars} characters, over the limit of {max_chars}")
        }
        _ => {}
    }
    let update = Publish::new(status.actor, "status.update")
        .data(json!({"text": text, "url": status.url}))
        .foreign_id(status.id.map(|Id(id)| format!("status:{id}")))
        .time(status.time.map(i64::from))
        .expires(status.expires.map(i64::from))
        .audience(status.audience.map(Into::into))
        .topics(keywords.topics::<&str>([], text))
        .replace("status");
    Ok(vec![update.into()])
}
