//! The site-wide hot list.

use axum::http::HeaderMap;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::feeds::{Page, comma_list};
use super::page_limit;
use crate::feed::{Period, Query, Selection};
use crate::http::Routes;
use crate::http::call::{Call, position_after};
use crate::http::reply::Reply;
use crate::model::{Result, UserName};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_hot))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct HotParameters {
    /// How old an activity may be; by default a `day`.
    #[param(inline)]
    period: Option<Period>,
    /// The plugin's rules that rank the candidates.
    #[param(default = "hot")]
    view: Option<String>,
    /// Adds `rendered` to each item.
    template: Option<String>,
    /// Only those candidates with one of these kinds, separated by commas.
    kind: Option<String>,
    /// Only those candidates with one of these topics, separated by commas.
    topic: Option<String>,
    #[param(minimum = 1, maximum = 100, default = 30)]
    limit: Option<usize>,
    /// A page's `next`. Keep the other parameters as they were.
    cursor: Option<String>,
    /// Whose blocks, mutes and reactions apply. By default a token's user, or else nobody's.
    viewer: Option<UserName>,
}

/// Read the site-wide hot list
///
/// The candidates are the period's 1,000 most engaging public activities. They are chosen anew at
/// least every 10 seconds, and judged and ranked at each read.
#[utoipa::path(get, path = "/v1/hot", tag = "feeds", params(HotParameters),
    responses((status = 200, description = "One page", body = Page)))]
async fn get_hot(call: Call<HotParameters>, headers: HeaderMap) -> Result<Reply> {
    let given = &call.parameters;
    let viewer = call.viewer(given.viewer.as_ref()).await?;
    let mut query = Query {
        view: given.view.clone(),
        template: given.template.clone(),
        selection: Selection {
            kinds: comma_list("kind", given.kind.as_deref())?,
            topics: comma_list("topic", given.topic.as_deref())?,
            ..Selection::default()
        },
        limit: page_limit(given.limit)?,
        cursor: given.cursor.clone(),
    };
    let (period, after) = (given.period.unwrap_or_default(), position_after(&headers)?);
    let source = call.hot(&viewer, period, after.unwrap_or_default(), &mut query).await?;
    Ok(Reply::encoded(call.form, call.read(&viewer, &source, &query, call.form).await?))
}
