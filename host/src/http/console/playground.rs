//! A payload in, its activities and every template out. Nothing is stored.

use askama::Template;
use axum::http::{HeaderMap, HeaderName};

use super::operator::{Fields, Frame, Operator, Submitted};
use super::plugins::{Listing, pretty};
use super::{Outcome, compact, page};
use crate::http::html::segment;
use crate::model::{Error, Result};
use crate::plugins::{Hook, PluginSummary, Preview};

const SAMPLE: &str = r#"{"actor": "ann", "text": "Out walking on the #ridge"}"#;

#[derive(Template)]
#[template(path = "console/playground.html")]
struct Playground<'a> {
    frame: Frame,
    plugins: Vec<String>,
    chosen: &'a str,
    payload: &'a str,
    form: &'a Fields,
    preview: Option<Preview>,
}

pub async fn show(operator: Operator) -> Outcome {
    let (chosen, payload) = match operator.query.get("plugin") {
        "" | "status" => ("status", SAMPLE),
        chosen => (chosen, ""),
    };
    let (frame, plugins) = (operator.frame("Playground"), choices(&operator).await?);
    page(&Playground { frame, plugins, chosen, payload, form: &Fields::default(), preview: None })
}

pub async fn run(Submitted(operator, form): Submitted) -> Outcome {
    let preview = try_payload(&operator, &form).await.unwrap_or_else(|failure| Preview {
        rejection: Some(failure.detail),
        ..Preview::default()
    });
    page(&Playground {
        frame: operator.frame("Playground"),
        plugins: choices(&operator).await?,
        chosen: form.get("plugin"),
        payload: form.get("payload"),
        form: &form,
        preview: Some(preview),
    })
}

/// The plugins that take payloads, among those that the operator manages.
async fn choices(operator: &Operator) -> Outcome<Vec<String>> {
    let Listing { items, .. } = operator.get("/v1/plugins").await?;
    let is_choice = |it: &PluginSummary| it.totals.is_some() && it.hooks.contains(&Hook::Normalize);
    Ok(items.into_iter().filter(is_choice).map(|plugin| plugin.name).collect())
}

async fn try_payload(operator: &Operator, form: &Fields) -> Outcome<Preview> {
    let typed = form_urlencoded::parse(form.get("query").trim().trim_start_matches('?').as_bytes());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(typed).finish();
    let path = format!("/v1/plugins/{}/preview?{query}", segment(form.get("plugin")));
    let headers = parse_headers(form.get("headers"))?;
    operator.send("POST", &path, headers, form.get("payload").to_owned()).await?.json()
}

fn parse_headers(text: &str) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let added = line.split_once(':').and_then(|(name, value)| {
            let name: HeaderName = name.trim().parse().ok()?;
            headers.try_append(name, value.trim().parse().ok()?).ok()
        });
        added.ok_or_else(|| {
            Error::invalid(format!("write the header {line:.60} as `Name: value`"))
        })?;
    }
    Ok(headers)
}
