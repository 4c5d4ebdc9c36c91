//! Payloads in a business's own format.

use std::collections::BTreeMap;

use utoipa_axum::routes;

use super::activities::submit_many;
use super::activity_json::Activities;
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::Result;
use crate::publish::{Ingest, Submission};

/// Every query parameter goes to the plugin.
pub(super) type AnyParameters = BTreeMap<String, String>;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(ingest_payload))
}

/// Submit a payload through a plugin
///
/// The plugin gets the body, the query parameters and the headers that its manifest names.
/// If it rejects the payload, the answer is 422 with its reason.
#[utoipa::path(post, path = "/v1/ingest/{plugin}", tag = "activities",
    params(
        ("plugin" = String, Path, example = "status"),
        ("to" = Option<String>, Query, description = "Audience terms, separated by commas, that cap the audience"),
        ("actor" = Option<String>, Query, description = "For payloads that name no actor"),
    ),
    request_body(content = Object, example = json!({"actor": "ann", "text": "Out walking"})),
    responses((status = 200, description = "What it published, which may be nothing", body = Activities)))]
async fn ingest_payload(
    call: Call<AnyParameters>,
    Segments(plugin): Segments<String>,
    payload: Payload,
) -> Result<Reply> {
    let submission =
        call.publisher.normalize(&call.caller, ingest_of(plugin, &call, &payload)).await?;
    submit_many(&call, Submission { idempotency: payload.idempotency(&call.caller)?, ..submission })
        .await
}

pub(super) fn ingest_of(plugin: String, call: &Call<AnyParameters>, payload: &Payload) -> Ingest {
    Ingest {
        plugin,
        body: payload.bytes.to_vec(),
        headers: payload.headers(),
        query: call.parameters.clone(),
    }
}
