//! Changing follows, blocks and mutes.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::RelationKind::{self, Block, Follow, Mute};
use crate::model::{Error, Result, Scope, Time, UserName, limits};
use crate::store::{Edge, EdgeChange, Once, Relate, Related, Written};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(follow_user, unfollow_user))
        .routes(routes!(approve_follower, remove_follower))
        .routes(routes!(block_user, unblock_user))
        .routes(routes!(mute_user, unmute_user))
        .routes(routes!(follow_batch))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Pair {
    id: UserName,
    target: UserName,
}

impl Pair {
    fn edge(self, kind: RelationKind, change: EdgeChange) -> Edge {
        Edge { subject: self.id, object: self.target, kind, label: String::new(), change }
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct FollowDetails {
    /// When it began; by default now.
    time: Option<Time>,
    /// How close the two are. Ranked views favour the close.
    #[schema(minimum = 0, maximum = 1)]
    closeness: Option<f64>,
}

impl FollowDetails {
    fn change(self) -> Result<EdgeChange> {
        if self.closeness.is_some_and(|closeness| !(0.0..=1.0).contains(&closeness)) {
            return Err(Error::invalid("`closeness` must be from 0 to 1"));
        }
        Ok(EdgeChange::Add { time: self.time, closeness: self.closeness })
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Dated {
    /// When it began; by default now.
    time: Option<Time>,
}

impl Dated {
    pub(super) fn change(payload: &Payload) -> Result<EdgeChange> {
        Ok(EdgeChange::Add { time: payload.json_or_default::<Self>()?.time, closeness: None })
    }
}

/// Changes one relation in the name of its subject.
pub(super) async fn relate(call: &Call, edge: Edge) -> Result<Reply> {
    call.may_act(Scope::Graph, &edge.subject).await?;
    write(call, edge).await
}

async fn write(call: &Call, edge: Edge) -> Result<Reply> {
    let relate = Relate {
        edges: vec![edge],
        needs_approval: !call.caller.is_first_party(),
        skip_blocked: false,
        imported: false,
    };
    let written = call.store.write(relate).await?;
    let waits = written.output.contains(&Related::Requested);
    Ok(Reply::from(written).status(if waits {
        StatusCode::ACCEPTED
    } else {
        StatusCode::NO_CONTENT
    }))
}

/// Follow a user
#[utoipa::path(put, path = "/v1/users/{id}/following/{target}", tag = "relations", params(Pair),
    request_body = Option<FollowDetails>, responses(
        (status = 204, description = "The user follows the target"),
        (status = 202, description = "The target is protected, and must approve"),
    ))]
async fn follow_user(
    call: Call,
    Segments(pair): Segments<Pair>,
    payload: Payload,
) -> Result<Reply> {
    relate(&call, pair.edge(Follow, payload.json_or_default::<FollowDetails>()?.change()?)).await
}

/// Stop following a user, or withdraw a request
#[utoipa::path(delete, path = "/v1/users/{id}/following/{target}", tag = "relations", params(Pair),
    responses((status = 204, description = "The user does not follow the target")))]
async fn unfollow_user(call: Call, Segments(pair): Segments<Pair>) -> Result<Reply> {
    relate(&call, pair.edge(Follow, EdgeChange::Remove)).await
}

/// Approve a follow request
#[utoipa::path(put, path = "/v1/users/{id}/followers/{target}", tag = "relations", params(Pair),
    responses((status = 204, description = "The target follows the user")))]
async fn approve_follower(call: Call, Segments(pair): Segments<Pair>) -> Result<Reply> {
    change_follower(&call, pair, EdgeChange::Approve).await
}

/// Remove a follower, or decline their request
#[utoipa::path(delete, path = "/v1/users/{id}/followers/{target}", tag = "relations", params(Pair),
    responses((status = 204, description = "The target does not follow the user")))]
async fn remove_follower(call: Call, Segments(pair): Segments<Pair>) -> Result<Reply> {
    change_follower(&call, pair, EdgeChange::Remove).await
}

async fn change_follower(
    call: &Call,
    Pair { id, target }: Pair,
    change: EdgeChange,
) -> Result<Reply> {
    call.may_act(Scope::Graph, &id).await?;
    write(call, Pair { id: target, target: id }.edge(Follow, change)).await
}

/// Block a user
///
/// Neither sees the other, and their follows end in both directions.
#[utoipa::path(put, path = "/v1/users/{id}/blocks/{target}", tag = "relations", params(Pair),
    request_body = Option<Dated>, responses((status = 204, description = "The user blocks the target")))]
async fn block_user(call: Call, Segments(pair): Segments<Pair>, payload: Payload) -> Result<Reply> {
    relate(&call, pair.edge(Block, Dated::change(&payload)?)).await
}

/// Unblock a user
#[utoipa::path(delete, path = "/v1/users/{id}/blocks/{target}", tag = "relations", params(Pair),
    responses((status = 204, description = "The user does not block the target")))]
async fn unblock_user(call: Call, Segments(pair): Segments<Pair>) -> Result<Reply> {
    relate(&call, pair.edge(Block, EdgeChange::Remove)).await
}

/// Mute a user
#[utoipa::path(put, path = "/v1/users/{id}/mutes/{target}", tag = "relations", params(Pair),
    request_body = Option<Dated>, responses((status = 204, description = "The user mutes the target")))]
async fn mute_user(call: Call, Segments(pair): Segments<Pair>, payload: Payload) -> Result<Reply> {
    relate(&call, pair.edge(Mute, Dated::change(&payload)?)).await
}

/// Unmute a user
#[utoipa::path(delete, path = "/v1/users/{id}/mutes/{target}", tag = "relations", params(Pair),
    responses((status = 204, description = "The user does not mute the target")))]
async fn unmute_user(call: Call, Segments(pair): Segments<Pair>) -> Result<Reply> {
    relate(&call, pair.edge(Mute, EdgeChange::Remove)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewFollows {
    #[schema(max_items = 10000)]
    items: Vec<NewFollow>,
    /// Skip a follow across a block. Otherwise it is a 409, and nothing is stored.
    #[serde(default)]
    skip_blocked: bool,
    /// These follows were made elsewhere, and notify nobody.
    #[serde(default)]
    imported: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewFollow {
    user: UserName,
    target: UserName,
    time: Option<Time>,
    #[schema(minimum = 0, maximum = 1)]
    closeness: Option<f64>,
}

impl NewFollow {
    /// The edge, if the caller may make it.
    pub(super) async fn edge(self, call: &Call) -> Result<Edge> {
        let Self { user, target, time, closeness } = self;
        call.may_act(Scope::Graph, &user).await?;
        Ok(Pair { id: user, target }.edge(Follow, FollowDetails { time, closeness }.change()?))
    }
}

/// How many follows had each outcome.
#[derive(Serialize, ToSchema)]
struct FollowTotals {
    added: i64,
    existing: i64,
    /// They await a protected user's approval.
    requested: i64,
    /// The user was the target, so nothing was done.
    own: i64,
    blocked: i64,
}

/// Add up to 10,000 follows, all or none
#[utoipa::path(post, path = "/v1/follows/batch", tag = "relations", request_body = NewFollows,
    responses((status = 200, description = "Stored", body = FollowTotals)))]
async fn follow_batch(call: Call, payload: Payload) -> Result<Reply> {
    call.caller.require(Scope::Graph)?;
    let NewFollows { items, skip_blocked, imported } = payload.json()?;
    if items.len() > limits::BATCH_FOLLOWS {
        return Err(Error::over_limit("follows in a batch", items.len(), limits::BATCH_FOLLOWS));
    }
    let mut edges = Vec::with_capacity(items.len());
    for (index, follow) in items.into_iter().enumerate() {
        edges.push(follow.edge(&call).await.map_err(|error| error.at(format!("items[{index}]")))?);
    }
    let _turn = call.limiter.turn(&call.caller, edges.len()).await;
    let relate =
        Relate { edges, needs_approval: !call.caller.is_first_party(), skip_blocked, imported };
    let Written { position, output } =
        call.store.write_once(relate, payload.idempotency(&call.caller)?).await?;
    let [added, existing, requested, own, blocked] = match output {
        Once::Done(outcomes) => Related::totals(&outcomes),
        Once::Replayed(totals) => totals.try_into().unwrap_or_default(),
    };
    Ok(Reply::json(&FollowTotals { added, existing, requested, own, blocked }).at(position))
}
