//! A user's home as they get it, and why an activity is or is not in it.

use askama::Template;
use indexmap::IndexMap;
use serde::Deserialize;

use super::operator::{Frame, Operator};
use super::plugins::Listing;
use super::{Failure, Outcome, page};
use crate::http::html::segment;
use crate::model::Error;

#[derive(Template)]
#[template(path = "console/inspector.html")]
struct Inspector<'a> {
    frame: Frame,
    views: Vec<String>,
    user: &'a str,
    view: &'a str,
    activity: &'a str,
    /// This page's address, without the activity and the cursor.
    path: String,
    cursor: String,
    home: Option<Home>,
    explanation: Option<Explanation>,
    problem: String,
}

#[derive(Deserialize)]
struct Home {
    items: Vec<Item>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    activity: Activity,
    rendered: String,
}

#[derive(Deserialize)]
struct Activity {
    id: String,
    kind: String,
}

#[derive(Deserialize)]
struct Explanation {
    position: Option<usize>,
    stages: Vec<Step>,
    signals: Option<IndexMap<String, Option<f32>>>,
}

#[derive(Deserialize)]
struct Step {
    stage: String,
    passed: bool,
    detail: String,
}

pub async fn show(operator: Operator) -> Outcome {
    let (frame, query) = (operator.frame("Inspector"), &operator.query);
    if !frame.is_admin {
        return Err(Error::forbidden("the inspector needs the `admin` scope").into());
    }
    let Listing { views, .. } = operator.get("/v1/plugins").await?;
    let (user, activity) = (query.get("user"), query.get("activity").trim());
    let view = Some(query.get("view")).filter(|view| !view.is_empty()).unwrap_or("latest");
    let cursor = match query.get("cursor") {
        "" => String::new(),
        cursor => format!("&cursor={}", segment(cursor)),
    };

    let (base, of_view) = (format!("/v1/users/{}/home", segment(user)), segment(view));
    let (mut home, mut explanation, mut problem) = (None, None, String::new());
    let mut note = |failure: Failure| problem = failure.detail;
    if !user.is_empty() {
        let path = format!("{base}?view={of_view}&template=web{cursor}");
        home = operator.get(&path).await.map_err(&mut note).ok();
        if !activity.is_empty() {
            let path = format!("{base}/explain?view={of_view}&activity={}", segment(activity));
            explanation = operator.get(&path).await.map_err(note).ok();
        }
    }
    let path = format!("/console/inspector?user={}&view={of_view}", segment(user));
    page(&Inspector {
        frame,
        views,
        user,
        view,
        activity,
        path,
        cursor,
        home,
        explanation,
        problem,
    })
}
