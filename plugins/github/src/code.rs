//! Pushes, branches and tags.

use feedloom_sdk::{Result, json, text};

use crate::payload::{Commit, Payload, actor, repository_time, required, short};
use crate::story::{MINOR, News, Story};

const LISTED_COMMITS: usize = 5;
const SUBJECT_CHARS: usize = 120;

pub fn push(payload: &Payload) -> Result<News<'_>> {
    let full_name = required(&payload.r#ref, "ref")?;
    let commits = required(&payload.commits, "commits")?;
    let (sort, name) = match full_name.strip_prefix("refs/tags/") {
        Some(tag) => ("tag", tag),
        None => ("branch", full_name.strip_prefix("refs/heads/").unwrap_or(full_name)),
    };
    let time = repository_time(&payload.repository.pushed_at);
    if payload.deleted || (payload.created && commits.is_empty()) {
        let verb = if payload.deleted { "deleted" } else { "created" };
        return Ok(Story { time, ..changed_ref(payload, verb, sort, name) }.tell());
    }

    let pushed = if payload.forced { "force-pushed" } else { "pushed" };
    let what = match commits.len() {
        0 => String::new(),
        1 => " a commit".into(),
        count => format!(" {count} commits"),
    };
    let (before, after) =
        (required(&payload.before, "before")?, required(&payload.after, "after")?);
    let place = format!("{}:{full_name}", payload.repository.id);
    let listed = |commit: &Commit| {
        let title = text::summary(subject(commit), SUBJECT_CHARS);
        json!({"id": short(&commit.id), "title": title, "url": commit.url})
    };
    let sender = actor(&payload.sender);
    let story = Story {
        kind: "push",
        id: format!("{place}:{before}:{after}"),
        time,
        verb: format!("{pushed}{what} to {name} in"),
        title: commits.last().map_or(name, subject),
        markdown: commits.last().map(|commit| commit.message.as_str()),
        url: required(&payload.compare, "compare")?.0.clone(),
        commits: Some(commits.iter().rev().take(LISTED_COMMITS).map(listed).collect()),
        group: Some(format!("{place}:{sender}")),
        actor: sender,
        ..Story::default()
    };
    Ok(story.tell())
}

pub fn created_ref(payload: &Payload) -> Result<News<'_>> {
    ref_event(payload, "created")
}

pub fn deleted_ref(payload: &Payload) -> Result<News<'_>> {
    ref_event(payload, "deleted")
}

fn ref_event<'a>(payload: &'a Payload, verb: &str) -> Result<News<'a>> {
    let (sort, name) = (required(&payload.ref_type, "ref_type")?, required(&payload.r#ref, "ref")?);
    Ok(changed_ref(payload, verb, sort, name).tell())
}

/// GitHub reports this both as a push and as `create` or `delete`; one id makes them one activity.
fn changed_ref<'a>(payload: &Payload, verb: &str, sort: &str, name: &'a str) -> Story<'a> {
    let home = &payload.repository.html_url.0;
    let path = name.replace('%', "%25").replace('#', "%23");
    Story {
        actor: actor(&payload.sender),
        kind: "ref",
        id: format!("{}:{verb}:{sort}:{name}", payload.repository.id),
        verb: format!("{verb} a {sort} in"),
        title: name,
        url: if verb == "created" { format!("{home}/tree/{path}") } else { home.clone() },
        weight: Some(MINOR),
        ..Story::default()
    }
}

fn subject(commit: &Commit) -> &str {
    commit.message.lines().next().unwrap_or_default()
}
