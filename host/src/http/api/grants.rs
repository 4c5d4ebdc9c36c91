//! What users allow apps to do, and the tokens that stand for users.

use std::time::Duration;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::apps::find_app;
use crate::access::MAX_TOKEN_LIFETIME;
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{Error, Result, Scope, Time, UserName};
use crate::store::Grant;

const DEFAULT_TOKEN_SECONDS: u64 = 3_600;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_grants))
        .routes(routes!(give_grant, revoke_grant))
        .routes(routes!(mint_token))
}

#[derive(Serialize, ToSchema)]
struct Grants {
    items: Vec<Granted>,
}

#[derive(Serialize, ToSchema)]
struct Granted {
    /// The app's id.
    app: String,
    name: String,
    scopes: Vec<Scope>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewGrant {
    /// Among `publish` (the default), `read` and `graph`.
    scopes: Option<Vec<Scope>>,
}

/// Grants are for the user and first-party apps alone, or an app could widen its own.
async fn may_manage_grants(call: &Call, scope: Scope, user: &UserName) -> Result<()> {
    if !call.caller.app.settings.first_party {
        return Err(Error::forbidden(
            "only a first-party app, or a user token that one minted, may manage grants",
        ));
    }
    call.may_act(scope, user).await
}

/// List what a user has granted
#[utoipa::path(get, path = "/v1/users/{id}/grants", tag = "apps", params(("id" = UserName, Path)),
    responses((status = 200, description = "Every grant", body = Grants)))]
async fn list_grants(call: Call, Segments(user): Segments<UserName>) -> Result<Reply> {
    may_manage_grants(&call, Scope::Read, &user).await?;
    let (reader, directory) = (call.graph.reader_named(&user).await?, call.access.directory());
    let items = reader.grants.chunk_by(|one, other| one.0 == other.0).filter_map(|of_one| {
        let app = directory.apps.get(&of_one.first()?.0)?;
        let scopes = of_one.iter().map(|(_, scope)| *scope).collect();
        Some(Granted { app: app.id.to_string(), name: app.settings.name.clone(), scopes })
    });
    Ok(Reply::json(&Grants { items: items.collect() }))
}

/// Let an app act for a user
#[utoipa::path(put, path = "/v1/users/{id}/grants/{app}", tag = "apps",
    params(("id" = UserName, Path), ("app" = String, Path, description = "Its id or its name")),
    request_body = Option<NewGrant>, responses((status = 204, description = "The app has exactly these scopes")))]
async fn give_grant(
    call: Call,
    Segments((user, app)): Segments<(UserName, String)>,
    payload: Payload,
) -> Result<Reply> {
    may_manage_grants(&call, Scope::Graph, &user).await?;
    let scopes = payload.json_or_default::<NewGrant>()?.scopes.unwrap_or(vec![Scope::Publish]);
    for scope in &scopes {
        if !Scope::OF_USERS.contains(scope) {
            return Err(Error::invalid("`scopes` of a grant are among publish, read and graph"));
        }
        call.caller.require(*scope)?;
    }
    Ok(call.store.write(Grant { user, app: find_app(&call, &app)?.id, scopes }).await?.into())
}

/// Revoke a user's grant to an app
#[utoipa::path(delete, path = "/v1/users/{id}/grants/{app}", tag = "apps",
    params(("id" = UserName, Path), ("app" = String, Path, description = "Its id or its name")),
    responses((status = 204, description = "The app has no grant")))]
async fn revoke_grant(
    call: Call,
    Segments((user, app)): Segments<(UserName, String)>,
) -> Result<Reply> {
    may_manage_grants(&call, Scope::Graph, &user).await?;
    Ok(call
        .store
        .write(Grant { user, app: find_app(&call, &app)?.id, scopes: Vec::new() })
        .await?
        .into())
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    /// By default, all that the app may do for this user.
    scopes: Option<Vec<Scope>>,
    /// Its lifetime in seconds.
    #[schema(minimum = 1, maximum = 86400, default = 3600)]
    expires_in: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Token {
    token: String,
    expires: Time,
}

/// Mint a token that is good for one user only
///
/// It ends when it expires, when the key that minted it is revoked, or with the user's grant.
#[utoipa::path(post, path = "/v1/users/{id}/tokens", tag = "apps", params(("id" = UserName, Path)),
    request_body = Option<NewToken>, responses((status = 201, description = "The token", body = Token)))]
async fn mint_token(
    call: Call,
    Segments(user): Segments<UserName>,
    payload: Payload,
) -> Result<Reply> {
    let NewToken { scopes, expires_in } = payload.json_or_default()?;
    let lifetime = Duration::from_secs(expires_in.unwrap_or(DEFAULT_TOKEN_SECONDS));
    if lifetime.is_zero() || lifetime > MAX_TOKEN_LIFETIME {
        return Err(Error::invalid("`expires_in` must be from 1 to 86400 seconds"));
    }
    let (token, expires) = call.access.mint_token(&call.caller, user, scopes, lifetime).await?;
    Ok(Reply::json(&Token { token, expires }).status(StatusCode::CREATED))
}
