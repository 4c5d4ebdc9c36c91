//! What a plugin has logged, and what it would do: dry runs and replays.

use feedloom_proto::Submission;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::feeds::comma_list;
use super::ingest::{AnyParameters, ingest_of};
use super::plugins::{Named, Upload};
use crate::feed::{Item, Query, Source, consistently};
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::http::{Routes, Services};
use crate::model::{Code, Error, Result, Scope, Time, UserName};
use crate::plugins::{LogEntry, Preview, Replay, Trial};
use crate::publish::Ingest;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_plugin_logs))
        .routes(routes!(preview_payload))
        .routes(routes!(replay_plugin))
}

#[derive(Serialize, ToSchema)]
struct PluginLogs {
    /// Oldest first.
    items: Vec<LogEntry>,
}

/// Read a plugin's latest log lines and failures on this node
///
/// Those of read hooks and templates may quote readers' feeds, so only an admin gets them.
#[utoipa::path(get, path = "/v1/plugins/{name}/logs", tag = "plugins", params(Named),
    responses((status = 200, description = "Up to 500 of `normalize`, and 500 of the rest", body = PluginLogs)))]
async fn get_plugin_logs(call: Call, Segments(Named { name }): Segments<Named>) -> Result<Reply> {
    Ok(Reply::json(&PluginLogs { items: call.catalog.logs(call.caller.team()?, &name)? }))
}

/// See what a payload would become, in every template
///
/// It takes what an ingest takes, and stores nothing.
#[utoipa::path(post, path = "/v1/plugins/{name}/preview", tag = "plugins", params(Named),
    request_body(content = Object, example = json!({"actor": "ann", "text": "Out walking"})),
    responses((status = 200, description = "Its actions, or why it is rejected", body = Preview)))]
async fn preview_payload(
    call: Call<AnyParameters>,
    Segments(Named { name }): Segments<Named>,
    payload: Payload,
) -> Result<Reply> {
    let team = call.caller.team()?;
    let Ingest { plugin, body, headers, query } = ingest_of(name, &call, &payload);
    let submission = Submission { body, headers, query, now: Time::now().0, ..Default::default() };
    Ok(Reply::json(&call.catalog.preview(team, &plugin, submission).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Replaying {
    /// Compare these users' first pages, separated by commas, in place of submissions. For admins only.
    readers: Option<String>,
    /// The view that they read.
    #[param(default = "latest")]
    view: Option<String>,
}

/// Run a new version beside the live one, on this node's recent submissions
#[utoipa::path(post, path = "/v1/plugins/{name}/replay", tag = "plugins", params(Named, Replaying),
    request_body(content_type = "application/wasm", description = "The `.wasm` file"),
    responses((status = 200, description = "What would change, and at what cost", body = Replay)))]
async fn replay_plugin(
    call: Call<Replaying>,
    Segments(Named { name }): Segments<Named>,
    upload: Upload,
) -> Result<Reply> {
    let (team, Replaying { readers, view }) = (call.caller.team()?, &call.parameters);
    if readers.is_none() && view.is_none() {
        return Ok(Reply::json(&call.catalog.replay(team, &name, upload.bytes).await?));
    }
    call.caller.require(Scope::Admin)?;
    let readers = readers.as_deref().ok_or_else(|| Error::invalid("`view` needs `readers`"))?;
    let [live, candidate] = call.catalog.trials(team, &name, upload.bytes).await?;
    let (query, mut replay) = (Query { view: view.clone(), ..Query::default() }, Replay::default());
    for reader in comma_list("readers", Some(readers))? {
        let (user, now) = (reader.parse()?, Time::now());
        let before = first_page(&call, &user, &query, &live, now).await?;
        let after = first_page(&call, &user, &query, &candidate, now).await?;
        replay.compare(|| json!({"reader": reader}), before, after);
    }
    (replay.live, replay.candidate) = (live.totals(), candidate.totals());
    Ok(Reply::json(&replay))
}

/// The ids of each item's members, or why there is no page.
async fn first_page(
    services: &Services,
    user: &UserName,
    query: &Query,
    trial: &Trial,
    now: Time,
) -> Result<Value> {
    let mut viewer = services.viewer(Some(user)).await?;
    (viewer.plugins, viewer.now) = (trial.active.clone(), now);
    match consistently(|| services.page(&viewer, &Source::Home, query)).await {
        Ok(page) => {
            let ids = |item: &Item| {
                item.members().map(|member| member.id().to_string()).collect::<Vec<_>>().join(" ")
            };
            Ok(json!({"items": page.items.iter().map(ids).collect::<Vec<_>>()}))
        }
        Err(error) if matches!(error.code, Code::PluginFailed | Code::Invalid) => {
            Ok(json!({"error": error.detail}))
        }
        Err(error) => Err(error),
    }
}
