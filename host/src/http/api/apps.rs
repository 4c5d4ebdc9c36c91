//! Apps and their keys.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::{hash_key, new_key};
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::http::{Routes, Services};
use crate::model::{self, AppId, AppSettings, Error, Result, Scope, Time, json};
use crate::store::{CreateApp, IssueKey, Once, RevokeKey, UpdateApp, Written};

const DEFAULT_OVERLAP_SECONDS: u32 = 86_400;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_app, list_apps))
        .routes(routes!(get_app, update_app))
        .routes(routes!(rotate_key))
        .routes(routes!(revoke_key))
}

#[derive(Serialize, ToSchema)]
struct App {
    id: String,
    #[serde(flatten)]
    settings: AppSettings,
    /// The keys that are in force.
    keys: Vec<Key>,
    /// A new secret key. It is shown this once, and not to a retry: issue another if it was lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Key {
    id: String,
    created: Time,
    expires: Option<Time>,
}

#[derive(Serialize, ToSchema)]
struct Apps {
    items: Vec<App>,
}

/// An app by its id or, failing that, its name.
pub(super) fn find_app(services: &Services, text: &str) -> Result<Arc<model::App>> {
    let directory = services.access.directory();
    let by_id = text.parse().ok().and_then(|id| directory.apps.get(&AppId(id)));
    let found = by_id.or_else(|| directory.apps.values().find(|app| app.settings.name == text));
    found.filter(|app| app.id != AppId::ADMIN).cloned().ok_or_else(model::App::not_found)
}

fn describe(services: &Services, app: &model::App, key: Option<String>) -> App {
    let (directory, now) = (services.access.directory(), Time::now());
    let keys = directory
        .keys
        .iter()
        .filter(|key| key.app == app.id && key.expires.is_none_or(|end| now < end));
    let keys =
        keys.map(|key| Key { id: key.id.to_string(), created: key.created, expires: key.expires });
    App { id: app.id.to_string(), settings: app.settings.clone(), keys: keys.collect(), key }
}

/// Create an app, with its first key
#[utoipa::path(post, path = "/v1/apps", tag = "apps", request_body = AppSettings,
    responses((status = 201, description = "The app and, this once, its key", body = App)))]
async fn create_app(call: Call, payload: Payload) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let key = new_key();
    let create = CreateApp {
        by: call.caller.app.id,
        settings: payload.json()?,
        key_hash: hash_key(&key).into(),
    };
    let Written { position, output } =
        call.store.write_once(create, payload.idempotency(&call.caller)?).await?;
    let (id, key) = match output {
        Once::Done((id, _)) => (id.0.into(), Some(key)),
        Once::Replayed(receipt) => (receipt.first().copied().unwrap_or(0), None),
    };
    let app = describe(&call, &*find_app(&call, &id.to_string())?, key);
    Ok(Reply::json(&app).status(StatusCode::CREATED).at(position))
}

/// List the apps
#[utoipa::path(get, path = "/v1/apps", tag = "apps", responses((status = 200, description = "Every app", body = Apps)))]
async fn list_apps(call: Call) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let directory = call.access.directory();
    let mut apps: Vec<_> = directory.apps.values().filter(|app| app.id != AppId::ADMIN).collect();
    apps.sort_by_key(|app| app.id);
    Ok(Reply::json(&Apps {
        items: apps.into_iter().map(|app| describe(&call, app, None)).collect(),
    }))
}

/// Read an app
#[utoipa::path(get, path = "/v1/apps/{id}", tag = "apps", params(("id" = String, Path, description = "Its id or its name")),
    responses((status = 200, description = "The app", body = App)))]
async fn get_app(call: Call, Segments(id): Segments<String>) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    Ok(Reply::json(&describe(&call, &*find_app(&call, &id)?, None)))
}

/// Change, suspend or restore an app
#[utoipa::path(patch, path = "/v1/apps/{id}", tag = "apps", params(("id" = String, Path, description = "Its id or its name")),
    request_body(content = Object, description = "A JSON merge patch of its settings", example = json!({"suspended": true})),
    responses((status = 200, description = "As it now is", body = App)))]
async fn update_app(call: Call, Segments(id): Segments<String>, payload: Payload) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let patch = json::compact_object(&payload.json::<Box<RawValue>>()?)
        .map_err(|error| error.at("the body"))?;
    let written = call
        .store
        .write(UpdateApp { by: call.caller.app.id, app: find_app(&call, &id)?.id, patch })
        .await?;
    Ok(Reply::json(&describe(&call, &written.output, None)).at(written.position))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    /// For how many more seconds the app's other keys work.
    #[schema(default = 86400)]
    overlap: Option<u32>,
}

/// Issue a new key, and let the old ones expire
#[utoipa::path(post, path = "/v1/apps/{id}/keys", tag = "apps", params(("id" = String, Path, description = "Its id or its name")),
    request_body = Option<Rotation>, responses((status = 201, description = "The app and, this once, the key", body = App)))]
async fn rotate_key(call: Call, Segments(id): Segments<String>, payload: Payload) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let overlap = payload.json_or_default::<Rotation>()?.overlap.unwrap_or(DEFAULT_OVERLAP_SECONDS);
    let (app, key) = (find_app(&call, &id)?, new_key());
    let overlap = Duration::from_secs(overlap.into());
    let issue =
        IssueKey { by: call.caller.app.id, app: app.id, key_hash: hash_key(&key).into(), overlap };
    let Written { position, output } =
        call.store.write_once(issue, payload.idempotency(&call.caller)?).await?;
    let key = matches!(output, Once::Done(_)).then_some(key);
    Ok(Reply::json(&describe(&call, &app, key)).status(StatusCode::CREATED).at(position))
}

/// Revoke a key at once, with every token that it minted
#[utoipa::path(delete, path = "/v1/apps/{id}/keys/{key}", tag = "apps",
    params(("id" = String, Path, description = "Its id or its name"), ("key" = String, Path, description = "The key's id")),
    responses((status = 204, description = "The key no longer works")))]
async fn revoke_key(call: Call, Segments((id, key)): Segments<(String, String)>) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let key = key
        .parse()
        .map_err(|_| Error::not_found("this app has no such key; use its id, not the secret"))?;
    Ok(call
        .store
        .write(RevokeKey { by: call.caller.app.id, app: find_app(&call, &id)?.id, key })
        .await?
        .into())
}
