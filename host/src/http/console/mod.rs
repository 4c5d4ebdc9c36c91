//! The operator's console. Its pages call the API in process, with the rights of the key that
//! logged in, so it can do nothing that the key could not.

mod apps;
mod inspector;
mod login;
mod operator;
mod playground;
mod plugins;

use std::sync::Arc;

use askama::Template;
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};

use super::Services;
use super::html::{Document, HTML, assets, render};
use super::problem::status_of;
use crate::model::Error;
use operator::{Api, Frame, Operator};

type Outcome<T = Response> = Result<T, Failure>;

pub fn routes(api: Router) -> Router<Arc<Services>> {
    Router::new()
        .route("/console", get(show_overview))
        .route("/console/", get(Redirect::to("/console")))
        .route("/console/metrics", get(get_metrics))
        .route("/console/login", get(login::show).post(login::log_in))
        .route("/console/logout", post(login::log_out))
        .route("/console/plugins", get(plugins::list))
        .route("/console/plugins/{name}", get(plugins::show).post(plugins::change))
        .route("/console/playground", get(playground::show).post(playground::run))
        .route("/console/apps", get(apps::list).post(apps::create))
        .route("/console/apps/{id}", post(apps::change))
        .route("/console/inspector", get(inspector::show))
        .layer(Extension(Api(api)))
        .merge(assets!["console/console.css", "console/charts.js"])
}

#[derive(Template)]
#[template(path = "console/overview.html")]
struct Overview {
    frame: Frame,
}

async fn show_overview(operator: Operator) -> Outcome {
    match operator.frame("Overview") {
        frame if frame.is_admin => page(&Overview { frame }),
        _ => Ok(Redirect::to("/console/plugins").into_response()),
    }
}

async fn get_metrics(operator: Operator) -> Outcome {
    let metrics = operator.send("GET", "/metrics", HeaderMap::new(), String::new()).await?;
    Ok(([(CACHE_CONTROL, "no-store")], metrics.text()).into_response())
}

fn page(template: &impl Template) -> Outcome {
    page_with(StatusCode::OK, template)
}

fn page_with(status: StatusCode, template: &impl Template) -> Outcome {
    Ok(Document::new(HTML, "no-store", render(template)?).with_status(status))
}

/// A refusal, as a page.
#[derive(Template)]
#[template(path = "console/failure.html")]
pub struct Failure {
    status: StatusCode,
    detail: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { status: status_of(error.code), detail: error.detail }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        if self.status == StatusCode::UNAUTHORIZED {
            return Redirect::to("/console/login").into_response();
        }
        page_with(self.status, &self).unwrap_or_else(|failure| failure.status.into_response())
    }
}

/// Such as `12`, `3.4k` or `56.0M`.
fn compact(number: &u64) -> String {
    let scales = [(1e12, 'T'), (1e9, 'G'), (1e6, 'M'), (1e3, 'k')];
    match scales.into_iter().find(|(scale, _)| *number as f64 >= *scale) {
        Some((scale, letter)) => format!("{:.1}{letter}", *number as f64 / scale),
        None => number.to_string(),
    }
}

/// A time to the second.
fn moment(time: &crate::model::Time) -> String {
    format!("{:.19} UTC", time.to_string().replace('T', " "))
}
