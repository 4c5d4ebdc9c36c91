//! Releases, stars and forks.

use feedloom_sdk::{Result, text};

use crate::payload::{Payload, actor, repository_time, required};
use crate::story::{MINOR, News, Story};

pub fn release(payload: &Payload) -> Result<News<'_>> {
    let release = required(&payload.release, "release")?;
    let story = Story {
        actor: actor(&release.author),
        kind: "release",
        id: release.id.to_string(),
        time: release.published_at.map(i64::from),
        verb: "published a release of".into(),
        title: release.name.as_deref().and_then(text::non_blank).unwrap_or(&release.tag_name),
        markdown: release.body.as_deref(),
        url: release.html_url.0.clone(),
        state: release.prerelease.then_some("pre-release"),
        weight: Some(2.0),
        ..Story::default()
    };
    Ok(match payload.action.as_str() {
        "deleted" | "unpublished" => story.retract(),
        // Only those who can push see a draft.
        _ if release.draft => News::default(),
        "created" | "published" | "prereleased" | "released" | "edited" => story.tell(),
        _ => News::default(),
    })
}

/// One star raises both `star` and `watch`; one id makes them one activity.
pub fn star(payload: &Payload) -> Result<News<'_>> {
    let story = Story {
        kind: "star",
        id: payload.repository.id.to_string(),
        time: payload.starred_at.map(i64::from),
        verb: "starred".into(),
        ..noticed(payload)
    };
    Ok(match payload.action.as_str() {
        "created" | "started" => story.tell(),
        "deleted" => story.retract(),
        _ => News::default(),
    })
}

pub fn fork(payload: &Payload) -> Result<News<'_>> {
    let fork = required(&payload.forkee, "forkee")?;
    if payload.repository.is_public() && !fork.is_public() {
        return Ok(News::default());
    }
    let story = Story {
        kind: "fork",
        id: fork.id.to_string(),
        time: repository_time(&fork.created_at),
        verb: "forked".into(),
        title: &fork.full_name,
        url: fork.html_url.0.clone(),
        ..noticed(payload)
    };
    Ok(story.tell())
}

/// Someone took notice of the repository. Many do, so these group.
fn noticed(payload: &Payload) -> Story<'_> {
    let repository = &payload.repository;
    Story {
        actor: actor(&payload.sender),
        title: &repository.full_name,
        markdown: repository.description.as_deref(),
        url: repository.html_url.0.clone(),
        group: Some(repository.id.to_string()),
        weight: Some(MINOR),
        ..Story::default()
    }
}
