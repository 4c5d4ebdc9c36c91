//! Profiles.

use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{Error, Profile, Result, Scope, UserId, UserName};
use crate::store::{PutProfile, UserCounts};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_user, put_profile))
}

#[derive(Serialize, ToSchema)]
struct User {
    id: UserName,
    #[serde(flatten)]
    profile: Profile,
    counts: Totals,
}

#[derive(Serialize, ToSchema)]
struct Totals {
    followers: u64,
    following: u64,
    activities: u64,
}

/// Read a user's profile and counts
#[utoipa::path(get, path = "/v1/users/{id}", tag = "users", params(("id" = UserName, Path)),
    responses((status = 200, description = "The user", body = User)))]
async fn get_user(call: Call, Segments(name): Segments<UserName>) -> Result<Reply> {
    call.caller.require(Scope::Read)?;
    describe(&call, name).await
}

/// Set a user's profile
#[utoipa::path(put, path = "/v1/users/{id}", tag = "users", params(("id" = UserName, Path)), request_body = Profile,
    responses((status = 200, description = "The user", body = User)))]
async fn put_profile(
    call: Call,
    Segments(name): Segments<UserName>,
    payload: Payload,
) -> Result<Reply> {
    call.may_act(Scope::Graph, &name).await?;
    let profile = payload.json::<Profile>()?.checked()?;
    let written = call.store.write(PutProfile { user: name.clone(), profile }).await?;
    Ok(describe(&call, name).await?.at(written.position))
}

async fn describe(call: &Call, name: UserName) -> Result<Reply> {
    let id = call.store.user_id(&name).await?;
    if id == UserId::UNKNOWN {
        return Err(Error::not_found(format!(
            "no activity, relation or profile has mentioned `{name}`"
        )));
    }
    let UserCounts { followers, following, activities, .. } = call.signals.user_counts(id).await?;
    let profile = call.graph.card(id).await?.parse_profile()?;
    Ok(Reply::json(&User {
        id: name,
        profile,
        counts: Totals { followers, following, activities },
    }))
}
