//! Deploying plugins, and moving between their versions.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::apps::find_app;
use crate::access::Caller;
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{AppId, Error, Result, Scope, limits};
use crate::plugins::{PluginSummary, Settings, Step, Team};

/// A `.wasm` file.
pub(super) type Upload = Payload<{ limits::PLUGIN_BYTES }>;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(deploy_plugin, list_plugins))
        .routes(routes!(get_plugin, update_plugin, remove_plugin))
        .routes(routes!(put_plugin_settings))
        .routes(routes!(resize_canary))
        .routes(routes!(promote_canary))
        .routes(routes!(roll_back_plugin))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Named {
    /// The plugin's name.
    #[param(example = "status")]
    pub name: String,
}

impl Caller {
    pub(in crate::http) fn team(&self) -> Result<Team> {
        let is_admin = self.has(Scope::Admin);
        if !is_admin {
            self.require(Scope::Plugins)?;
        }
        Ok(Team { app: self.app.id, is_admin })
    }
}

/// Takes a step, and answers with the plugin as it then is.
async fn change(call: &Call, name: &str, step: Step, payload: &Payload) -> Result<Reply> {
    let (team, key) = (call.caller.team()?, payload.idempotency(&call.caller)?);
    let written = call.catalog.change(team, name, step, key).await?;
    Ok(Reply::json(&call.catalog.summary(team, name)?).at(written.position))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Deploying {
    /// Give the new version this percentage of users, in place of all.
    #[param(minimum = 1, maximum = 100)]
    canary: Option<u8>,
}

/// Deploy a plugin
///
/// The file is checked, compiled, stored and activated on every node. Its manifest names it.
#[utoipa::path(post, path = "/v1/plugins", tag = "plugins", params(Deploying),
    request_body(content_type = "application/wasm", description = "The `.wasm` file"),
    responses((status = 201, description = "The plugin, with this version serving", body = PluginSummary),
        (status = 200, description = "This version was serving already", body = PluginSummary)))]
async fn deploy_plugin(call: Call<Deploying>, upload: Upload) -> Result<Reply> {
    let (team, key) = (call.caller.team()?, upload.idempotency(&call.caller)?);
    let written = call.catalog.deploy(team, upload.bytes, call.parameters.canary, key).await?;
    let (name, changed) = written.output;
    let status = if changed { StatusCode::CREATED } else { StatusCode::OK };
    Ok(Reply::json(&call.catalog.summary(team, &name)?).status(status).at(written.position))
}

#[derive(Serialize, ToSchema)]
struct Plugins<'a> {
    items: Vec<PluginSummary>,
    /// What a page's `view` may be.
    views: Vec<&'a str>,
    /// What a page's `template` may be.
    templates: Vec<&'a str>,
}

/// List the plugins, with their versions and views
#[utoipa::path(get, path = "/v1/plugins", tag = "plugins",
    responses((status = 200, description = "Every plugin", body = Plugins)))]
async fn list_plugins(call: Call) -> Result<Reply> {
    let (items, live) = (call.catalog.summaries(call.caller.team()?), call.plugins.live());
    Ok(Reply::json(&Plugins { items, views: live.view_names(), templates: live.template_names() }))
}

/// Read a plugin
#[utoipa::path(get, path = "/v1/plugins/{name}", tag = "plugins", params(Named),
    responses((status = 200, description = "The plugin", body = PluginSummary)))]
async fn get_plugin(call: Call, Segments(Named { name }): Segments<Named>) -> Result<Reply> {
    Ok(Reply::json(&call.catalog.summary(call.caller.team()?, &name)?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PluginPatch {
    /// While false, it takes no submissions and its activities read by the fallback template.
    enabled: Option<bool>,
    /// The number of the version to make live. It ends any canary.
    live: Option<u32>,
    /// The id or name of the app to hand it to. Only an admin may.
    owner: Option<String>,
}

/// Disable or enable a plugin, make a version live, or hand it over
#[utoipa::path(patch, path = "/v1/plugins/{name}", tag = "plugins", params(Named), request_body = PluginPatch,
    responses((status = 200, description = "As it now is", body = PluginSummary)))]
async fn update_plugin(
    call: Call,
    Segments(Named { name }): Segments<Named>,
    payload: Payload,
) -> Result<Reply> {
    call.caller.team()?;
    let PluginPatch { enabled, live, owner } = payload.json()?;
    if owner.is_some() {
        call.caller.require(Scope::Admin)?;
    }
    let find = |app: String| match &*app {
        "0" | "admin" => Ok(AppId::ADMIN),
        app => find_app(&call, app)
            .map(|app| app.id)
            .map_err(|_| Error::invalid("`owner` names no app")),
    };
    let owner = owner.map(find).transpose()?;
    change(&call, &name, Step::Update { enabled, live, owner }, &payload).await
}

/// Remove a plugin's code and settings
///
/// Its activities still read, by the fallback template, and its name stays its team's.
#[utoipa::path(delete, path = "/v1/plugins/{name}", tag = "plugins", params(Named),
    responses((status = 204, description = "It is removed")))]
async fn remove_plugin(call: Call, Segments(Named { name }): Segments<Named>) -> Result<Reply> {
    Ok(call.catalog.change(call.caller.team()?, &name, Step::Remove, None).await?.into())
}

/// Replace the operator's settings for a plugin
#[utoipa::path(put, path = "/v1/plugins/{name}/settings", tag = "plugins", params(Named),
    request_body(content = Object, description = "Values in place of the manifest's defaults", example = json!({})),
    responses((status = 200, description = "As it now is", body = PluginSummary)))]
async fn put_plugin_settings(
    call: Call,
    Segments(Named { name }): Segments<Named>,
    payload: Payload<{ limits::PLUGIN_SETTINGS_BYTES }>,
) -> Result<Reply> {
    let team = call.caller.team()?;
    let step = Step::Configure(payload.json::<Settings>()?);
    let written = call.catalog.change(team, &name, step, None).await?;
    Ok(Reply::json(&call.catalog.summary(team, &name)?).at(written.position))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CanaryShare {
    #[schema(minimum = 1, maximum = 100, example = 50)]
    percent: u8,
}

/// Change the percentage of users that the canary serves
#[utoipa::path(put, path = "/v1/plugins/{name}/canary", tag = "plugins", params(Named), request_body = CanaryShare,
    responses((status = 200, description = "As it now is", body = PluginSummary)))]
async fn resize_canary(
    call: Call,
    Segments(Named { name }): Segments<Named>,
    payload: Payload,
) -> Result<Reply> {
    call.caller.team()?;
    let step = Step::Resize { canary_percent: payload.json::<CanaryShare>()?.percent };
    change(&call, &name, step, &payload).await
}

/// Make the canary live
#[utoipa::path(post, path = "/v1/plugins/{name}/promote", tag = "plugins", params(Named),
    responses((status = 200, description = "As it now is", body = PluginSummary)))]
async fn promote_canary(
    call: Call,
    Segments(Named { name }): Segments<Named>,
    payload: Payload,
) -> Result<Reply> {
    change(&call, &name, Step::Promote, &payload).await
}

/// End the canary, or else return to the version before the live one
#[utoipa::path(post, path = "/v1/plugins/{name}/rollback", tag = "plugins", params(Named),
    responses((status = 200, description = "As it now is", body = PluginSummary)))]
async fn roll_back_plugin(
    call: Call,
    Segments(Named { name }): Segments<Named>,
    payload: Payload,
) -> Result<Reply> {
    change(&call, &name, Step::RollBack, &payload).await
}
