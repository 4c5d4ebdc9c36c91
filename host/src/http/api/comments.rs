//! Comments on an activity.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{page_limit, profiles};
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{Comment, CommentBody, Error, Profile, Result, ShownComment, Stamp, UserName};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(add_comment, list_comments)).routes(routes!(delete_comment))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewComment {
    /// The author. By default a token's user.
    user: Option<UserName>,
    /// Plain text. With `data`, it may take 16 KiB.
    #[schema(example = "Lovely light.")]
    text: String,
    /// Any JSON object, returned as given.
    #[schema(value_type = Option<Object>)]
    data: Option<Box<RawValue>>,
}

/// Comment on an activity
///
/// The author must be able to see it.
#[utoipa::path(post, path = "/v1/activities/{id}/comments", tag = "comments", params(("id" = String, Path)),
    request_body = NewComment, responses((status = 201, description = "Added", body = ShownComment)))]
async fn add_comment(
    call: Call,
    Segments(id): Segments<String>,
    payload: Payload,
) -> Result<Reply> {
    let NewComment { user, text, data } = payload.json()?;
    let user = user.or_else(|| call.caller.user().cloned());
    let user = user.ok_or_else(|| Error::invalid("`user` is missing; name the author"))?;
    let body = CommentBody::new(text, data.as_deref())?;
    let idempotency = payload.idempotency(&call.caller)?;
    let written =
        call.publisher.comment(&call.caller, id.parse()?, user.clone(), body, idempotency).await?;
    let reply = Reply::json(&written.output.shown_by(&user));
    Ok(reply.status(StatusCode::CREATED).at(written.position))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct CommentPaging {
    #[param(minimum = 1, maximum = 100, default = 30)]
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
    /// Who is reading. By default a token's user, or else an anonymous reader.
    viewer: Option<UserName>,
}

#[derive(Serialize, ToSchema)]
struct CommentPage<'a> {
    items: Vec<ShownComment>,
    /// The profiles of those on this page who have one.
    #[schema(value_type = BTreeMap<String, Profile>)]
    users: BTreeMap<&'a str, &'a RawValue>,
    #[schema(required)]
    next: Option<String>,
}

/// List an activity's comments, oldest first
#[utoipa::path(get, path = "/v1/activities/{id}/comments", tag = "comments",
    params(("id" = String, Path), CommentPaging),
    responses((status = 200, description = "One page", body = CommentPage)))]
async fn list_comments(call: Call<CommentPaging>, Segments(id): Segments<String>) -> Result<Reply> {
    let CommentPaging { limit, cursor, viewer } = &call.parameters;
    let viewer = call.viewer(viewer.as_ref()).await?;
    let page = call.comments(&viewer, id.parse()?, cursor.as_deref(), page_limit(*limit)?).await?;
    let authors: Vec<_> = page.items.iter().map(|comment| comment.author).collect();
    let cards = call.graph.cards(&authors).await?;
    let items = page
        .items
        .into_iter()
        .zip(&cards)
        .filter(|(_, card)| !card.name.is_empty())
        .map(|(comment, card)| comment.shown_by(&card.name));
    let (items, users) = (items.collect(), profiles(&cards));
    Ok(Reply::json(&CommentPage { items, users, next: page.next }))
}

/// Delete a comment
///
/// Its author may, and so may the activity's actor.
#[utoipa::path(delete, path = "/v1/activities/{id}/comments/{comment}", tag = "comments",
    params(("id" = String, Path), ("comment" = String, Path)),
    responses((status = 204, description = "Deleted, now or before")))]
async fn delete_comment(
    call: Call,
    Segments((id, comment)): Segments<(String, String)>,
) -> Result<Reply> {
    let comment = comment.parse().map(Stamp).map_err(|_| Comment::not_found())?;
    Ok(call.publisher.delete_comment(&call.caller, id.parse()?, comment).await?.into())
}
