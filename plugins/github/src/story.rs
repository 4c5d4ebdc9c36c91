//! What an event has to tell, whatever its type.

use feedloom_sdk::{Action, Audience, Publish, Value, json, text};

use crate::Settings;
use crate::payload::Repository;

const TITLE_CHARS: usize = 300;
/// Below the `mobile` view's threshold.
pub const MINOR: f64 = 0.5;

#[derive(Default)]
pub struct News<'a> {
    pub told: Option<Story<'a>>,
    /// The actor and foreign id of each activity to delete.
    pub retracted: Vec<(String, String)>,
}

/// Its id is the same for a redelivery, an edit and a deletion, so that the
/// first two update one activity and the last finds it.
#[derive(Default)]
pub struct Story<'a> {
    pub actor: String,
    pub kind: &'static str,
    pub id: String,
    pub time: Option<i64>,
    /// What stands between the actor and the repository: "opened an issue in".
    pub verb: String,
    pub title: &'a str,
    pub markdown: Option<&'a str>,
    pub url: String,
    pub number: Option<u64>,
    pub state: Option<&'a str>,
    pub labels: Vec<&'a str>,
    pub commits: Option<Vec<Value>>,
    pub group: Option<String>,
    pub weight: Option<f64>,
}

impl<'a> Story<'a> {
    pub fn tell(self) -> News<'a> {
        News { told: Some(self), retracted: vec![] }
    }

    pub fn retract(self) -> News<'a> {
        News { told: None, retracted: vec![self.name()] }
    }

    pub fn name(&self) -> (String, String) {
        (self.actor.clone(), format!("github:{}:{}", self.kind, self.id))
    }

    pub fn publish(self, repository: &Repository, to: Audience, settings: &Settings) -> Action {
        let (actor, foreign_id) = self.name();
        let body = without_comments(self.markdown.unwrap_or_default());
        let activity = Publish::new(actor, format!("github.{}", self.kind))
            .data(json!({
                "verb": self.verb,
                "repository": repository.full_name,
                "repository_url": repository.html_url,
                "title": text::summary(self.title, TITLE_CHARS),
                "text": text::non_blank(text::summary(&body, settings.summary_chars)),
                "url": self.url,
                "number": self.number,
                "state": self.state,
                "commits": self.commits,
            }))
            .foreign_id(foreign_id)
            .time(self.time)
            .audience(to)
            .topics(settings.keywords.topics(self.labels, &format!("{}\n{body}", self.title)))
            .weight(self.weight.unwrap_or(1.0));
        match self.group {
            Some(key) => activity.group(key).into(),
            None => activity.into(),
        }
    }
}

/// Issue templates are full of `<!-- hints -->`, which GitHub never shows.
fn without_comments(markdown: &str) -> String {
    let mut parts = markdown.split("<!--");
    let mut shown = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once("-->") {
            Some((_, after)) => shown.push_str(after),
            None => shown.extend(["<!--", part]),
        }
    }
    shown
}
