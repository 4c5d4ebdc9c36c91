//! Public pages, for anonymous visitors and search engines.

mod cache;
mod entry;
mod pages;
mod snapshot;
mod syndication;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::CACHE_CONTROL;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

pub use cache::PageCache;

use super::Services;
use super::api::counts_of;
use super::call::{parse_query, wait_for_position};
use super::html::assets;
use crate::feed::{Period, consistently};
use crate::model::{ActivityId, Key, Result, Time, UserName};
use snapshot::Format;

pub fn routes() -> Router<Arc<Services>> {
    let pages = ["/", "/u/{id}", "/u/{id}/feed.atom", "/u/{id}/feed.json", "/a/{id}"];
    let rest = assets!["site/site.css", "site/site.js"].route("/counts", get(get_counts));
    pages.into_iter().fold(rest, |router, path| router.route(path, get(get_page)))
}

/// What a page's address asks for.
enum Address {
    Hot(Period),
    User { name: UserName, format: Format, before: Option<Key> },
    Activity(ActivityId),
}

impl Address {
    /// `key` is a path, with at most the one parameter that [`parameter_of`] keeps.
    fn parse(key: &str) -> Option<Self> {
        let (path, query) = key.split_once('?').unwrap_or((key, ""));
        let value = query.split_once('=').map(|(_, value)| value);
        let user = |id: &str, format| {
            let name = percent_decode_str(id).decode_utf8().ok()?.parse().ok()?;
            let before = match value {
                Some(value) => {
                    let (time, id) = value.split_once('_')?;
                    let time = Time::from_millis(time.parse().ok()?).ok()?;
                    Some(Key { time, id: id.parse().ok()? })
                }
                None => None,
            };
            Some(Self::User { name, format, before })
        };
        match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            [""] if value.is_none() => Some(Self::Hot(Period::default())),
            [""] => Period::ALL.into_iter().find(|it| Some(it.name()) == value).map(Self::Hot),
            ["a", id] => id.parse().ok().map(Self::Activity),
            ["u", id] => user(id, Format::Html),
            ["u", id, "feed.atom"] => user(id, Format::Atom),
            ["u", id, "feed.json"] => user(id, Format::JsonFeed),
            _ => None,
        }
    }
}

/// Links gather tracking parameters. They are ignored, so that all visitors share one copy.
fn parameter_of(request: &Parts) -> Option<&str> {
    let query = request.uri.query()?;
    let name = match request.uri.path() {
        "/" => "period=",
        path if path.starts_with("/u/") => "before=",
        _ => return None,
    };
    query.split('&').find(|pair| pair.starts_with(name))
}

async fn get_page(State(services): State<Arc<Services>>, request: Request) -> Result<Response> {
    let (request, services) = (request.into_parts().0, &*services);
    wait_for_position(&request.headers, services).await?;
    let path = request.uri.path();
    let with_parameter = parameter_of(&request).map(|parameter| format!("{path}?{parameter}"));
    let key = with_parameter.as_deref().unwrap_or(path);
    let build = || consistently(|| pages::build(services, Address::parse(key)));
    Ok(services.pages.get(services, key, build).await?.answer(&request.headers))
}

#[derive(Deserialize)]
struct Counted {
    ids: String,
}

/// `/v1/counts` as an anonymous reader gets it.
async fn get_counts(State(services): State<Arc<Services>>, request: Parts) -> Result<Response> {
    wait_for_position(&request.headers, &services).await?;
    let Counted { ids } = parse_query(request.uri.query().unwrap_or_default())?;
    let counts = counts_of(&services, &services.viewer(None).await?, &ids).await?;
    Ok(([(CACHE_CONTROL, "public, max-age=0, s-maxage=1")], counts).into_response())
}
