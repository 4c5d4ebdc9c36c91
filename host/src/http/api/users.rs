//! Profiles, and erasure.

use std::time::Duration;

use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{Error, Position, Profile, Result, Scope, UserId, UserName};
use crate::store::{Erase, PutProfile, UserCounts};

const ERASURE_WAIT: Duration = Duration::from_secs(10);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_user, put_profile, erase_user))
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

/// Erase a user
///
/// All that is theirs is hidden at once, then removed from every store and cache. It cannot be
/// undone, so it takes the key of a first-party app, or of the app whose own source this is.
#[utoipa::path(delete, path = "/v1/users/{id}", tag = "users", params(("id" = UserName, Path)), responses(
    (status = 204, description = "Erased, or there is no such user"),
    (status = 202, description = "Hidden; the removal goes on, and survives a restart"),
))]
async fn erase_user(call: Call, Segments(name): Segments<UserName>) -> Result<Reply> {
    let caller = &call.caller;
    caller.require(Scope::Graph).and(caller.require(Scope::Publish))?;
    if !(caller.is_first_party() || caller.user().is_none() && caller.app.owns(&name)) {
        return Err(Error::forbidden(
            "erasing a user takes the key of a first-party app, or of the app whose source it is",
        ));
    }
    let written = call.store.write(Erase { by: caller.app.id, user: name }).await?;
    let Some(user) = written.output else { return Ok(written.into()) };
    let erased = async {
        loop {
            let next = Position(call.recent.applied().0 + 1);
            if !call.access.standing().erasing.contains(&user) && next > written.position {
                // The commit that ended it may be only partly applied as yet.
                let last = call.store.last_mark().await?.position;
                call.recent.reached(last).await;
                return Result::<()>::Ok(());
            }
            call.recent.reached(next).await;
        }
    };
    let erased = call.stopping.run_until_cancelled(tokio::time::timeout(ERASURE_WAIT, erased));
    let status = match erased.await {
        Some(Ok(Ok(()))) => StatusCode::NO_CONTENT,
        _ => StatusCode::ACCEPTED,
    };
    Ok(Reply::no_content().status(status).at(call.recent.applied().max(written.position)))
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
