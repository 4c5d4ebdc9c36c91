//! The routes under `/v1`. A handler is a verb and a noun, with its types beside it.

mod activities;
mod activity_json;
mod admin;
mod apps;
mod explain;
mod feeds;
mod grants;
mod ingest;
mod lists;
mod plugin_trials;
mod plugins;
mod reactions;
mod relation_pages;
mod relations;
mod users;

use serde::Deserialize;
use utoipa::IntoParams;

use super::Routes;
use crate::model::{Error, Result, UserName, limits};

pub fn routes() -> Routes {
    [
        activities::routes(),
        ingest::routes(),
        feeds::routes(),
        explain::routes(),
        reactions::routes(),
        users::routes(),
        relations::routes(),
        relation_pages::routes(),
        lists::routes(),
        grants::routes(),
        plugins::routes(),
        plugin_trials::routes(),
        apps::routes(),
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
