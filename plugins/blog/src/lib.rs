//! Blog posts. The feed keeps a summary and a link, not the whole post.

use feedloom_sdk::input::{Audience, Id, Link, Time};
use feedloom_sdk::topics::Keywords;
use feedloom_sdk::{Action, Publish, Result, Submission, json, reject, text};
use serde::Deserialize;

feedloom_sdk::plugin! {
    hooks: [normalize],
    templates: ["web.html", "desktop.html", "mobile.json", "text.txt"],
}

const TITLE_CHARS: usize = 300;
const WORDS_PER_MINUTE: usize = 230;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `actor`, `title` and `body` or `html`")]
struct Post {
    actor: Id,
    title: String,
    body: Option<String>,
    html: Option<String>,
    summary: Option<String>,
    url: Option<Link>,
    image: Option<Link>,
    id: Option<Id>,
    categories: Option<Vec<String>>,
    time: Option<Time>,
    audience: Option<Audience>,
}

#[derive(Deserialize)]
struct Settings {
    summary_chars: usize,
    weight: f64,
    keywords: Keywords,
}

fn normalize(submission: &Submission) -> Result<Vec<Action>> {
    submission.allow_query(&[])?;
    let settings: Settings = submission.settings()?;
    let post: Post = submission.json()?;
    let Some(title) = text::non_blank(text::summary(&post.title, TITLE_CHARS)) else {
        reject!("`title` is empty");
    };
    let body = match (post.body, post.html) {
        (Some(_), Some(_)) => reject!("give the post as `body` (plain text) or `html`, not both"),
        (_, Some(html)) => text::from_html(&html),
        (body, None) => body.unwrap_or_default(),
    };
    let summary = post.summary.as_deref().and_then(text::non_blank).unwrap_or(&body);
    let minutes = body.split_whitespace().count().div_ceil(WORDS_PER_MINUTE);
    let words = format!("{title}\n{}\n{body}", post.summary.as_deref().unwrap_or_default());
    let id = post.id.as_ref().map(|id| &id.0).or(post.url.as_ref().map(|url| &url.0));

    let activity = Publish::new(post.actor, "blog.post")
        .data(json!({
            "title": title,
            "text": text::non_blank(text::truncate(summary, settings.summary_chars)),
            "url": post.url,
            "image": post.image,
            "minutes": (minutes > 0).then_some(minutes),
        }))
        .foreign_id(id.map(|id| format!("blog:{id}")))
        .time(post.time.map(i64::from))
        .audience(post.audience.map(Into::into))
        .topics(settings.keywords.topics(post.categories.unwrap_or_default(), &words))
        .weight(settings.weight);
    Ok(vec![activity.into()])
}
