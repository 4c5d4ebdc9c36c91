//! Apps, their keys and their usage.

use askama::Template;
use axum::http::HeaderMap;
use serde::Deserialize;
use serde_json::json;

use super::operator::{Frame, Operator, Submitted};
use super::{Outcome, compact, moment, page};
use crate::http::call::Segments;
use crate::http::html::segment;
use crate::model::{Error, Scope, Time};

#[derive(Deserialize)]
struct Listing {
    items: Vec<App>,
}

#[derive(Deserialize)]
struct App {
    id: String,
    name: String,
    scopes: Vec<Scope>,
    first_party: bool,
    suspended: bool,
    keys: Vec<Key>,
    key: Option<String>,
}

#[derive(Deserialize)]
struct Key {
    id: String,
    created: Time,
    expires: Option<Time>,
}

#[derive(Template)]
#[template(path = "console/apps.html")]
struct Apps {
    frame: Frame,
    apps: Vec<App>,
    metrics: String,
    /// The app that was just given a key.
    issued: Option<App>,
}

impl Apps {
    fn requests(&self, app: &App) -> String {
        let series = format!("feedloom_app_requests_total{{app=\"{}\"}} ", app.id);
        let total = self.metrics.lines().find_map(|line| line.strip_prefix(&series)?.parse().ok());
        compact(&total.unwrap_or(0))
    }
}

pub async fn list(operator: Operator) -> Outcome {
    show(&operator, None).await
}

async fn show(operator: &Operator, issued: Option<App>) -> Outcome {
    let Listing { items } = operator.get("/v1/apps").await?;
    let metrics = operator.send("GET", "/metrics", HeaderMap::new(), String::new()).await?.text();
    page(&Apps { frame: operator.frame("Apps"), apps: items, metrics, issued })
}

pub async fn create(Submitted(operator, form): Submitted) -> Outcome {
    let is_ticked = |name| !form.get(name).is_empty();
    let plugins = form.get("given").split([',', ' ']).filter(|name| !name.is_empty());
    let app = json!({
        "name": form.get("name").trim(),
        "scopes": Vec::from_iter(Scope::ALL.into_iter().filter(|scope| is_ticked(scope.name()))),
        "first_party": is_ticked("first_party"),
        "prefix": Some(form.get("prefix").trim()).filter(|prefix| !prefix.is_empty()),
        "plugins": Vec::from_iter(plugins),
    });
    show(&operator, Some(operator.write("POST", "/v1/apps", app).await?.json()?)).await
}

pub async fn change(
    Segments(id): Segments<String>,
    Submitted(operator, form): Submitted,
) -> Outcome {
    let path = format!("/v1/apps/{}", segment(&id));
    let answer = match form.get("action") {
        action @ ("suspend" | "restore") => {
            operator.write("PATCH", &path, json!({"suspended": action == "suspend"})).await?
        }
        "revoke" => {
            let path = format!("{path}/keys/{}", segment(form.get("key")));
            operator.write("DELETE", &path, json!({})).await?
        }
        "rotate" => {
            let issued = operator.write("POST", &format!("{path}/keys"), json!({})).await?;
            return show(&operator, Some(issued.json()?)).await;
        }
        _ => return Err(Error::invalid("there is no such action").into()),
    };
    Ok(answer.redirect("/console/apps"))
}
