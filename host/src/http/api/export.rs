//! Moving data out, and back in.

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{Error, Imported, Result, Scope, UserName, limits};
use crate::store::{Act, ExportHeader, Restore};

const RESTORE_BYTES: usize = limits::EXPORT_LINE_BYTES + (1 << 20);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(export_everything))
        .routes(routes!(export_user))
        .routes(routes!(import_records))
}

/// Export everything
///
/// JSON Lines from one moment. It is whole only if its last line is `{"type":"end"}`.
#[utoipa::path(get, path = "/v1/export", tag = "import and export",
    responses((status = 200, description = "The export", content_type = "application/jsonl")))]
async fn export_everything(call: Call) -> Result<Response> {
    call.caller.require(Scope::Admin)?;
    let subject = "everything".to_owned();
    call.store.write(Act { by: call.caller.app.id, action: "export", subject }).await?;
    export(&call, None).await
}

/// Export what is one user's
///
/// It has what they gave to every app, so it takes a first-party key, or a token that one minted.
#[utoipa::path(get, path = "/v1/users/{id}/export", tag = "import and export", params(("id" = UserName, Path)),
    responses((status = 200, description = "The export", content_type = "application/jsonl")))]
async fn export_user(call: Call, Segments(name): Segments<UserName>) -> Result<Response> {
    call.may_act(Scope::Read, &name).await?;
    if !call.caller.app.settings.first_party {
        return Err(Error::forbidden("only a first-party app may export a user"));
    }
    export(&call, Some(name)).await
}

async fn export(call: &Call, user: Option<UserName>) -> Result<Response> {
    let mut chunks = call.store.export(user).await?;
    let chunks = futures_util::stream::poll_fn(move |context| chunks.poll_recv(context));
    Ok(([(CONTENT_TYPE, "application/jsonl")], Body::from_stream(chunks)).into_response())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Records {
    export: ExportHeader,
    /// Give activities new ids if this server has used theirs. Otherwise that is a 409.
    #[serde(default)]
    renumber: bool,
    /// The export's next lines, without its first and its last.
    #[schema(value_type = Vec<Object>, max_items = 5000)]
    items: Vec<Box<RawValue>>,
}

/// Restore up to 5,000 lines of an export
///
/// Send them in the export's order. What this server already has is left as it is.
#[utoipa::path(post, path = "/v1/import/records", tag = "import and export", request_body = Records,
    responses((status = 200, description = "One outcome per line", body = Imported)))]
async fn import_records(call: Call, payload: Payload<RESTORE_BYTES>) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let Records { export, renumber, items } = payload.json()?;
    if items.len() > limits::IMPORT_ROWS {
        return Err(Error::over_limit("`items`", items.len(), limits::IMPORT_ROWS));
    }
    call.index.admit(call.caller.app.id)?;
    let lines = items.iter().map(|line| line.get());
    let restore = Restore::new(&call.store, call.caller.app.id, (export, renumber), lines);
    let written = call.store.write(restore).await?;
    Ok(Reply::json(&Imported { items: written.output }).at(written.position))
}
