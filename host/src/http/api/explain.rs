//! Explanations of a home, for operators.

use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::page_limit;
use crate::feed::{Explanation, Query};
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::reply::Reply;
use crate::model::{Result, Scope, UserName};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(explain_home))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Question {
    /// The id of the activity to explain.
    activity: String,
    #[param(default = "latest")]
    view: Option<String>,
    /// The size of the pages that the reader turns.
    #[param(minimum = 1, maximum = 100, default = 30)]
    limit: Option<usize>,
}

/// Explain, stage by stage, where an activity is in a home or why it is missing
#[utoipa::path(get, path = "/v1/users/{id}/home/explain", tag = "operations", params(("id" = UserName, Path), Question),
    responses((status = 200, description = "The explanation", body = Explanation)))]
async fn explain_home(call: Call<Question>, Segments(user): Segments<UserName>) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let Question { activity, view, limit } = &call.parameters;
    let query = Query { view: view.clone(), limit: page_limit(*limit)?, ..Query::default() };
    let viewer = call.feeds.viewer(Some(&user)).await?;
    Ok(Reply::json(&call.explain(&viewer, activity.parse()?, &query).await?))
}
