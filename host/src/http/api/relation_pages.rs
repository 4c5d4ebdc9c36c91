//! Listing relations, newest first.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Paging, page_limit, profiles};
use crate::feed::{Viewer, open_cursor, seal_cursor};
use crate::http::call::{Call, Segments};
use crate::http::reply::Reply;
use crate::http::{Routes, Services};
use crate::model::RelationKind::{self, Block, Follow, Mute};
use crate::model::{Error, Profile, RelationState, Result, Scope, Time, UserId, UserName};
use crate::store::Listing;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_following))
        .routes(routes!(list_followers))
        .routes(routes!(list_requests))
        .routes(routes!(list_blocks))
        .routes(routes!(list_mutes))
}

#[derive(Serialize, ToSchema)]
pub(super) struct RelationPage<'a> {
    items: Vec<Related<'a>>,
    /// The profiles of those on this page who have one.
    #[schema(value_type = BTreeMap<String, Profile>)]
    users: BTreeMap<&'a str, &'a RawValue>,
    #[schema(required)]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Related<'a> {
    user: &'a str,
    time: Time,
    /// Shown only to the follower.
    #[serde(skip_serializing_if = "Option::is_none")]
    closeness: Option<f64>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ViewedPaging {
    #[param(minimum = 1, maximum = 100, default = 30)]
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
    /// Who is reading. By default a token's user, or else the user themselves if the key may read as them.
    viewer: Option<UserName>,
}

pub(super) fn outward(kind: RelationKind) -> Listing {
    Listing { kind, state: RelationState::Active, label: String::new(), inward: false }
}

/// List whom a user follows
#[utoipa::path(get, path = "/v1/users/{id}/following", tag = "relations", params(("id" = UserName, Path), ViewedPaging),
    responses((status = 200, description = "One page", body = RelationPage)))]
async fn list_following(
    call: Call<ViewedPaging>,
    Segments(user): Segments<UserName>,
) -> Result<Reply> {
    list_follows(&call, &user, outward(Follow)).await
}

/// List a user's followers
#[utoipa::path(get, path = "/v1/users/{id}/followers", tag = "relations", params(("id" = UserName, Path), ViewedPaging),
    responses((status = 200, description = "One page", body = RelationPage)))]
async fn list_followers(
    call: Call<ViewedPaging>,
    Segments(user): Segments<UserName>,
) -> Result<Reply> {
    list_follows(&call, &user, Listing { inward: true, ..outward(Follow) }).await
}

/// List the follow requests that await a user's approval
#[utoipa::path(get, path = "/v1/users/{id}/requests", tag = "relations", params(("id" = UserName, Path), Paging),
    responses((status = 200, description = "One page", body = RelationPage)))]
async fn list_requests(call: Call<Paging>, Segments(user): Segments<UserName>) -> Result<Reply> {
    list_private(
        &call,
        &user,
        Listing { inward: true, state: RelationState::Requested, ..outward(Follow) },
    )
    .await
}

/// List whom a user blocks
#[utoipa::path(get, path = "/v1/users/{id}/blocks", tag = "relations", params(("id" = UserName, Path), Paging),
    responses((status = 200, description = "One page", body = RelationPage)))]
async fn list_blocks(call: Call<Paging>, Segments(user): Segments<UserName>) -> Result<Reply> {
    list_private(&call, &user, outward(Block)).await
}

/// List whom a user mutes
#[utoipa::path(get, path = "/v1/users/{id}/mutes", tag = "relations", params(("id" = UserName, Path), Paging),
    responses((status = 200, description = "One page", body = RelationPage)))]
async fn list_mutes(call: Call<Paging>, Segments(user): Segments<UserName>) -> Result<Reply> {
    list_private(&call, &user, outward(Mute)).await
}

pub(super) async fn list_private(
    call: &Call<Paging>,
    user: &UserName,
    listing: Listing,
) -> Result<Reply> {
    call.may_act(Scope::Read, user).await?;
    list(call, call.store.user_id(user).await?, &listing, &call.parameters, None).await
}

async fn list_follows(
    call: &Call<ViewedPaging>,
    user: &UserName,
    listing: Listing,
) -> Result<Reply> {
    let ViewedPaging { limit, cursor, viewer } = &call.parameters;
    let as_owner = viewer.is_none() && call.may_act(Scope::Read, user).await.is_ok();
    let viewer = call.viewer(if as_owner { Some(user) } else { viewer.as_ref() }).await?;
    let owner = call.store.user_id(user).await?;
    if !sees_relations_of(&viewer, owner) {
        return Err(Error::forbidden(format!("this viewer may not see the relations of `{user}`")));
    }
    let outsider = Some(&viewer).filter(|viewer| !viewer.reader.is(owner));
    list(call, owner, &listing, &Paging { limit: *limit, cursor: cursor.clone() }, outsider).await
}

fn sees_relations_of(viewer: &Viewer, user: UserId) -> bool {
    let reader = &viewer.reader;
    !reader.is_blocked_with(user)
        && (!viewer.standing.protected.contains(&user) || reader.is(user) || reader.follows(user))
}

/// An `outsider` is shown only the relations that both sides let them see.
async fn list(
    services: &Services,
    owner: UserId,
    listing: &Listing,
    paging: &Paging,
    outsider: Option<&Viewer>,
) -> Result<Reply> {
    let (limit, epoch) = (page_limit(paging.limit)?, services.store.identity().epoch);
    let before = paging
        .cursor
        .as_deref()
        .map(|cursor| open_cursor(cursor, "relations", epoch))
        .transpose()?;
    let mut rows = services.store.relations(owner, listing, before, limit + 1).await?;
    let last = rows.get(limit).and(rows.get(limit - 1));
    let next = last.map(|last| seal_cursor(&(last.time, last.stamp), "relations", epoch));
    rows.truncate(limit);
    rows.retain(|row| outsider.is_none_or(|viewer| sees_relations_of(viewer, row.user)));

    let cards = services.graph.cards(&rows.iter().map(|row| row.user).collect::<Vec<_>>()).await?;
    let shows_closeness = outsider.is_none() && !listing.inward;
    let items =
        rows.iter().zip(&cards).filter(|(_, card)| !card.name.is_empty()).map(|(row, card)| {
            Related {
                user: &card.name,
                time: row.time,
                closeness: Some(row.closeness)
                    .filter(|closeness| shows_closeness && *closeness > 0.0),
            }
        });
    Ok(Reply::json(&RelationPage { items: items.collect(), users: profiles(&cards), next }))
}
