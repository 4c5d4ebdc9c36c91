//! GitHub's webhooks, as activities of `github:LOGIN` on the feed `github:OWNER/REPO`.

mod code;
mod conversation;
mod payload;
mod repository;
mod story;

use std::borrow::Cow;

use feedloom_sdk::topics::Keywords;
use feedloom_sdk::{Action, Audience, Result, Submission, input, reject, retract};
use payload::{Payload, Repository};
use serde::Deserialize;
use story::News;

feedloom_sdk::plugin! {
    hooks: [normalize],
    templates: ["web.html", "desktop.html", "mobile.json", "text.txt"],
}

#[derive(Deserialize)]
struct Settings {
    private_audience: Vec<String>,
    summary_chars: usize,
    keywords: Keywords,
}

fn normalize(submission: &Submission) -> Result<Vec<Action>> {
    submission.allow_query(&[])?;
    let Some(event) = submission.header("x-github-event") else {
        reject!("the X-GitHub-Event header is missing: pass on the one that GitHub sent");
    };
    let read: fn(&Payload) -> Result<News> = match event.trim().to_ascii_lowercase().as_str() {
        "push" => code::push,
        "create" => code::created_ref,
        "delete" => code::deleted_ref,
        "issues" => conversation::issue,
        "pull_request" => conversation::pull_request,
        "discussion" => conversation::discussion,
        "pull_request_review" => conversation::review,
        "issue_comment"
        | "pull_request_review_comment"
        | "commit_comment"
        | "discussion_comment" => conversation::comment,
        "release" => repository::release,
        "star" | "watch" => repository::star,
        "fork" => repository::fork,
        _ => return Ok(vec![]),
    };
    let settings: Settings = submission.settings()?;
    let payload: Payload = input::parse_json(&json_of(submission.body()))?;
    let News { told, retracted } = read(&payload)?;

    let mut actions: Vec<Action> = retracted.into_iter().map(|(by, id)| retract(by, id)).collect();
    // A deletion reveals nothing, and may concern what was published while the repository was public.
    if payload.action == "deleted" {
        return Ok(actions);
    }
    let audience = audience(&payload.repository, &settings)?;
    actions.extend(told.map(|story| story.publish(&payload.repository, audience, &settings)));
    Ok(actions)
}

/// A webhook sends its JSON either bare or as the form field `payload`.
fn json_of(body: &[u8]) -> Cow<'_, [u8]> {
    match body.starts_with(b"payload=").then(|| form_urlencoded::parse(body).next()).flatten() {
        Some((_, json)) => json.into_owned().into_bytes().into(),
        None => body.into(),
    }
}

/// Anyone may follow a repository's feed, so a private one's events go there
/// only if the operator's terms say so.
fn audience(repository: &Repository, settings: &Settings) -> Result<Audience> {
    let name = &repository.full_name;
    let to = if repository.is_public() {
        vec!["public".into(), format!("feed:github:{name}")]
    } else if settings.private_audience.is_empty() {
        reject!("{name} is private: give its events an audience in the setting `private_audience`");
    } else {
        settings.private_audience.iter().map(|term| term.replace("{repository}", name)).collect()
    };
    Ok(Audience { to, except: vec![] })
}
