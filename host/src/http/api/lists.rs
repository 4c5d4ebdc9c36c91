//! A user's lists, which audiences name as `list:NAME`.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Paging;
use super::relation_pages::{RelationPage, list_private, outward};
use super::relations::{Dated, relate};
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{RelationKind, Result, Scope, UserName, check_text, limits};
use crate::store::{Edge, EdgeChange, Listing};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_lists))
        .routes(routes!(list_members))
        .routes(routes!(add_member, remove_member))
}

#[derive(Serialize, ToSchema)]
struct Lists {
    items: Vec<List>,
}

#[derive(Serialize, ToSchema)]
struct List {
    name: String,
    members: u64,
}

/// List a user's lists
#[utoipa::path(get, path = "/v1/users/{id}/lists", tag = "relations", params(("id" = UserName, Path)),
    responses((status = 200, description = "Every list that has a member", body = Lists)))]
async fn list_lists(call: Call, Segments(user): Segments<UserName>) -> Result<Reply> {
    call.may_act(Scope::Read, &user).await?;
    let lists = call.store.lists(call.store.user_id(&user).await?).await?;
    Ok(Reply::json(&Lists {
        items: lists.into_iter().map(|(name, members)| List { name, members }).collect(),
    }))
}

/// List the members of a list
#[utoipa::path(get, path = "/v1/users/{id}/lists/{name}", tag = "relations",
    params(("id" = UserName, Path), ("name" = String, Path), Paging),
    responses((status = 200, description = "One page", body = RelationPage)))]
async fn list_members(
    call: Call<Paging>,
    Segments((user, name)): Segments<(UserName, String)>,
) -> Result<Reply> {
    list_private(&call, &user, Listing { label: checked(name)?, ..outward(RelationKind::List) })
        .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Membership {
    id: UserName,
    #[param(example = "family")]
    name: String,
    member: UserName,
}

impl Membership {
    fn edge(self, change: EdgeChange) -> Result<Edge> {
        Ok(Edge {
            subject: self.id,
            object: self.member,
            kind: RelationKind::List,
            label: checked(self.name)?,
            change,
        })
    }
}

fn checked(name: String) -> Result<String> {
    check_text("a list name", &name, limits::NAME_BYTES).map(|()| name)
}

/// Put a user on a list
#[utoipa::path(put, path = "/v1/users/{id}/lists/{name}/{member}", tag = "relations", params(Membership),
    request_body = Option<Dated>, responses((status = 204, description = "They are on the list")))]
async fn add_member(
    call: Call,
    Segments(membership): Segments<Membership>,
    payload: Payload,
) -> Result<Reply> {
    relate(&call, membership.edge(Dated::change(&payload)?)?).await
}

/// Take a user off a list
#[utoipa::path(delete, path = "/v1/users/{id}/lists/{name}/{member}", tag = "relations", params(Membership),
    responses((status = 204, description = "They are not on the list")))]
async fn remove_member(call: Call, Segments(membership): Segments<Membership>) -> Result<Reply> {
    relate(&call, membership.edge(EdgeChange::Remove)?).await
}
