//! Plugins: their versions, canaries, settings, cost and logs.

use askama::Template;
use serde::Deserialize;
use serde_json::json;

use super::operator::{Frame, Operator, Submitted};
use super::{Outcome, compact, moment, page};
use crate::http::call::Segments;
use crate::http::html::segment;
use crate::model::{Error, json};
use crate::plugins::{HookTotals, LogEntry, PluginSummary};

const SHOWN_LOG_ENTRIES: usize = 100;

/// `GET /v1/plugins`.
#[derive(Deserialize)]
pub struct Listing {
    pub items: Vec<PluginSummary>,
    pub views: Vec<String>,
}

#[derive(Template)]
#[template(path = "console/plugins.html")]
struct List {
    frame: Frame,
    plugins: Vec<PluginSummary>,
}

#[derive(Template)]
#[template(path = "console/plugin.html")]
struct Detail {
    frame: Frame,
    plugin: PluginSummary,
    /// Newest first.
    logs: Vec<LogEntry>,
}

#[derive(Deserialize)]
struct Logs {
    items: Vec<LogEntry>,
}

pub async fn list(operator: Operator) -> Outcome {
    let Listing { items, .. } = operator.get("/v1/plugins").await?;
    page(&List { frame: operator.frame("Plugins"), plugins: items })
}

pub async fn show(operator: Operator, Segments(name): Segments<String>) -> Outcome {
    let path = format!("/v1/plugins/{}", segment(&name));
    let plugin: PluginSummary = operator.get(&path).await?;
    let logs = match plugin.totals {
        Some(_) => operator.get::<Logs>(&format!("{path}/logs")).await?.items,
        None => Vec::new(),
    };
    let logs = logs.into_iter().rev().take(SHOWN_LOG_ENTRIES).collect();
    page(&Detail { frame: operator.frame("Plugins"), plugin, logs })
}

pub async fn change(
    Segments(name): Segments<String>,
    Submitted(operator, form): Submitted,
) -> Outcome {
    let number = |field| {
        let number = form.get(field).trim().parse::<u32>();
        number.map_err(|_| Error::invalid(format!("`{field}` must be a whole number")))
    };
    let (method, below, body) = match form.get("action") {
        "promote" => ("POST", "/promote", json!({})),
        "rollback" => ("POST", "/rollback", json!({})),
        "canary" => ("PUT", "/canary", json!({"percent": number("percent")?})),
        "activate" => ("PATCH", "", json!({"live": number("version")?})),
        "enable" => ("PATCH", "", json!({"enabled": true})),
        "disable" => ("PATCH", "", json!({"enabled": false})),
        "settings" => ("PUT", "/settings", json::parse(form.get("settings").as_bytes())?),
        _ => return Err(Error::invalid("there is no such action").into()),
    };
    let name = segment(&name);
    let answer = operator.write(method, &format!("/v1/plugins/{name}{below}"), body).await?;
    Ok(answer.redirect(&format!("/console/plugins/{name}")))
}

impl PluginSummary {
    fn all_hooks(&self) -> [String; 3] {
        let sum = |part: fn(&HookTotals) -> u64| match &self.totals {
            Some(totals) => compact(&totals.iter().map(part).sum()),
            None => "–".to_owned(),
        };
        [sum(|hook| hook.calls), sum(|hook| hook.failures), sum(|hook| hook.fuel)]
    }
}

impl HookTotals {
    fn fuel_per_call(&self) -> String {
        compact(&(self.fuel / self.calls.max(1)))
    }

    fn time_per_call(&self) -> String {
        format!("{:.1?}", std::time::Duration::from_nanos(self.nanoseconds / self.calls.max(1)))
    }
}

pub fn pretty(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default()
}
