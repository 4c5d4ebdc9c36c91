//! The routes under `/v1`. A handler is a verb and a noun, with its types beside it.

mod activities;
mod activity_json;
mod admin;
mod apps;
mod comments;
mod explain;
mod export;
mod feeds;
mod grants;
mod hot;
mod import;
mod inbox;
mod ingest;
mod lists;
mod plugin_trials;
mod plugins;
mod reactions;
mod relation_pages;
mod relations;
mod stream;
mod users;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::IntoParams;

pub(super) use reactions::counts_of;

use super::Routes;
use crate::model::{Card, Error, Result, UserName, limits};

pub fn routes() -> Routes {
    [
        activities::routes(),
        ingest::routes(),
        feeds::routes(),
        hot::routes(),
        explain::routes(),
        reactions::routes(),
        comments::routes(),
        inbox::routes(),
        stream::routes(),
        users::routes(),
        relations::routes(),
        relation_pages::routes(),
        lists::routes(),
        grants::routes(),
        plugins::routes(),
        plugin_trials::routes(),
        apps::routes(),
        webhooks::routes(),
        import::routes(),
        export::routes(),
        admin::routes(),
    ]
    .into_iter()
    .fold(Routes::new(), Routes::merge)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct AsViewer {
    /// Who is reading. By default a token's user, or else an anonymous reader.
    viewer: Option<UserName>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Paging {
    #[param(minimum = 1, maximum = 100, default = 30)]
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

fn page_limit(limit: Option<usize>) -> Result<usize> {
    match limit.unwrap_or(limits::DEFAULT_PAGE_ITEMS) {
        0 => Err(Error::invalid("`limit` must be from 1 to 100")),
        limit if limit > limits::PAGE_ITEMS => {
            Err(Error::over_limit("`limit`", limit, limits::PAGE_ITEMS))
        }
        limit => Ok(limit),
    }
}

/// A page's `users`: the profiles of those who have one.
fn profiles<'a>(cards: impl IntoIterator<Item = &'a Arc<Card>>) -> BTreeMap<&'a str, &'a RawValue> {
    let profile = |card: &'a Arc<Card>| {
        Some((&*card.name, serde_json::from_str(card.profile.as_deref()?).ok()?))
    };
    cards.into_iter().filter_map(profile).collect()
}
