//! Issues, pull requests, discussions, and what people say in them.

use feedloom_sdk::Result;

use crate::payload::{Comment, Payload, Thread, actor, required, short};
use crate::story::{News, Story};

pub fn issue(payload: &Payload) -> Result<News<'_>> {
    Ok(thread(payload, required(&payload.issue, "issue")?, "issue", "an issue"))
}

pub fn pull_request(payload: &Payload) -> Result<News<'_>> {
    let pull_request = required(&payload.pull_request, "pull_request")?;
    Ok(thread(payload, pull_request, "pull_request", "a pull request"))
}

pub fn discussion(payload: &Payload) -> Result<News<'_>> {
    Ok(thread(payload, required(&payload.discussion, "discussion")?, "discussion", "a discussion"))
}

/// The opening is its author's activity, whoever edits it. Closing and
/// reopening are the sender's.
fn thread<'a>(payload: &Payload, thread: &'a Thread, kind: &'static str, noun: &str) -> News<'a> {
    let opened = || Story {
        actor: actor(&thread.user),
        kind,
        id: thread.id.to_string(),
        time: Some(thread.created_at.0),
        verb: format!("opened {noun} in"),
        markdown: thread.body.as_deref(),
        url: thread.html_url.0.clone(),
        state: (thread.draft == Some(true)).then_some("draft"),
        ..about(thread)
    };
    let changed = |by: String, state: &'static str| {
        let closed_at = thread.closed_at.filter(|_| state != "reopened");
        let time = closed_at.unwrap_or(thread.updated_at).0;
        Story {
            actor: by,
            id: format!("{}:{state}:{time}", thread.id),
            time: Some(time),
            verb: format!("{state} {noun} in"),
            state: Some(state),
            ..opened()
        }
    };
    let sender = actor(&payload.sender);
    match payload.action.as_str() {
        "opened" | "created" | "edited" | "labeled" | "unlabeled" | "ready_for_review"
        | "converted_to_draft" => opened().tell(),
        "closed" if thread.merged == Some(true) => changed(sender, "merged").tell(),
        "closed" => changed(sender, "closed").tell(),
        "reopened" => changed(sender, "reopened").tell(),
        // The new repository announces a transferred thread as opened, if it may.
        "deleted" | "transferred" => {
            let mut news = opened().retract();
            // The payload does not say who last closed or reopened it; these two are likeliest.
            let mut likely = vec![actor(&thread.user), sender];
            likely.dedup();
            for by in likely {
                let states = ["closed", "reopened"];
                news.retracted.extend(states.map(|state| changed(by.clone(), state).name()));
            }
            news
        }
        _ => News::default(),
    }
}

pub fn comment(payload: &Payload) -> Result<News<'_>> {
    let comment = required(&payload.comment, "comment")?;
    // Each sort of comment has its own run of ids.
    let (sort, subject) = match (&payload.issue, &payload.pull_request, &payload.discussion) {
        (Some(issue), ..) => ("issue", about(issue)),
        (_, Some(pull_request), _) => ("pull_request", about(pull_request)),
        (.., Some(discussion)) => ("discussion", about(discussion)),
        _ => {
            let title = short(required(&comment.commit_id, "issue")?);
            ("commit", Story { title, ..Story::default() })
        }
    };
    let story = Story {
        kind: "comment",
        id: format!("{sort}:{}", comment.id),
        verb: "commented in".into(),
        ..said(comment, subject)
    };
    Ok(match payload.action.as_str() {
        "created" | "edited" => story.tell(),
        "deleted" => story.retract(),
        _ => News::default(),
    })
}

pub fn review(payload: &Payload) -> Result<News<'_>> {
    let review = required(&payload.review, "review")?;
    let verb = match review.state.as_deref().unwrap_or_default().to_ascii_lowercase().as_str() {
        "approved" => "approved a pull request in",
        "changes_requested" => "requested changes in",
        // Only its author can see a pending review.
        "pending" => return Ok(News::default()),
        _ => "reviewed a pull request in",
    };
    let story = Story {
        kind: "review",
        id: review.id.to_string(),
        verb: verb.into(),
        ..said(review, about(required(&payload.pull_request, "pull_request")?))
    };
    Ok(match payload.action.as_str() {
        "submitted" | "edited" => story.tell(),
        "dismissed" => story.retract(),
        _ => News::default(),
    })
}

fn about(thread: &Thread) -> Story<'_> {
    Story {
        title: &thread.title,
        number: Some(thread.number),
        labels: thread.labels.iter().flatten().map(|label| label.name.as_str()).collect(),
        ..Story::default()
    }
}

fn said<'a>(comment: &'a Comment, subject: Story<'a>) -> Story<'a> {
    Story {
        actor: actor(&comment.user),
        time: comment.created_at.or(comment.submitted_at).map(i64::from),
        markdown: comment.body.as_deref(),
        url: comment.html_url.0.clone(),
        ..subject
    }
}
