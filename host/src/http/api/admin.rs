//! Operating one node.

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Paging, page_limit};
use crate::config::BACKUP_SCRATCH;
use crate::feed::{open_cursor, seal_cursor};
use crate::http::Routes;
use crate::http::call::Call;
use crate::http::reply::Reply;
use crate::model::{Error, Result, Scope, Time};
use crate::store::Act;

const CHUNK_BYTES: usize = 1 << 20;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(flush_index))
        .routes(routes!(drop_caches))
        .routes(routes!(pause_fanout, resume_fanout))
        .routes(routes!(download_backup))
        .routes(routes!(list_audit_log))
}

/// Allows an administrative act, and records it.
async fn audited<P: Sync>(call: &Call<P>, action: &'static str) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    call.store
        .write(Act { by: call.caller.app.id, action, subject: "this node".to_owned() })
        .await?;
    Ok(Reply::no_content())
}

/// Wait for fan-out, then write the index files
#[utoipa::path(post, path = "/v1/admin/flush", tag = "operations", responses((status = 204, description = "Written")))]
async fn flush_index(call: Call) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    // A task of its own, as a flush must not be cancelled with the request.
    let flushing = tokio::spawn(async move {
        call.index.fanned_out(call.recent.applied()).await;
        call.index.flush().await;
    });
    flushing.await.map_err(Error::internal)?;
    Ok(Reply::no_content())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Dropping {
    /// The tier that readers are moved to; by default `warm`.
    #[param(inline)]
    readers: Option<Tier>,
}

#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Tier {
    Warm,
    Cold,
}

/// Empty this node's caches
///
/// No answer changes; the next reads are slower.
#[utoipa::path(post, path = "/v1/admin/caches/drop", tag = "operations", params(Dropping),
    responses((status = 204, description = "Emptied")))]
async fn drop_caches(call: Call<Dropping>) -> Result<Reply> {
    let reply = audited(&call, "caches.drop").await?;
    call.index.drop_timelines(call.parameters.readers != Some(Tier::Cold));
    call.caches().iter().for_each(|cache| cache.clear());
    call.store.forget_names();
    Ok(reply)
}

/// Pause fan-out on this node
///
/// Reads stay right. `Feedloom-After` times out, and publishers get 429 once the lag is at its limit.
#[utoipa::path(put, path = "/v1/admin/fanout/pause", tag = "operations", responses((status = 204, description = "Paused")))]
async fn pause_fanout(call: Call) -> Result<Reply> {
    audited(&call, "fanout.pause").await.inspect(|_| call.index.pause_fanout(true))
}

/// Resume fan-out on this node
#[utoipa::path(delete, path = "/v1/admin/fanout/pause", tag = "operations", responses((status = 204, description = "Running")))]
async fn resume_fanout(call: Call) -> Result<Reply> {
    audited(&call, "fanout.resume").await.inspect(|_| call.index.pause_fanout(false))
}

/// Download a consistent copy of the embedded database
#[utoipa::path(get, path = "/v1/admin/backup", tag = "operations",
    responses((status = 200, description = "A SQLite file", content_type = "application/vnd.sqlite3")))]
async fn download_backup(call: Call) -> Result<Response> {
    audited(&call, "backup").await?;
    let scratch = tempfile::TempDir::with_prefix_in(BACKUP_SCRATCH, &call.settings.data)
        .map_err(Error::internal)?;
    let path = scratch.path().join("copy.db");
    call.store.back_up(&path).await?;
    let file = tokio::fs::File::open(&path).await.map_err(Error::internal)?;
    let length = file.metadata().await.map_err(Error::internal)?.len();
    let chunks = futures_util::stream::try_unfold((file, scratch), |(mut file, scratch)| async {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let read = file.read_buf(&mut chunk).await?;
        std::io::Result::Ok((read > 0).then(|| (Bytes::from(chunk), (file, scratch))))
    });
    let headers = [
        (CONTENT_TYPE, "application/vnd.sqlite3".to_owned()),
        (CONTENT_LENGTH, length.to_string()),
    ];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

#[derive(Serialize, ToSchema)]
struct AuditPage {
    items: Vec<AuditEntry>,
    #[schema(required)]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct AuditEntry {
    time: Time,
    /// The id of the app that acted; `0` is the admin key.
    app: String,
    #[schema(example = "app.create")]
    action: String,
    subject: String,
}

/// List administrative acts, newest first
#[utoipa::path(get, path = "/v1/admin/audit", tag = "operations", params(Paging),
    responses((status = 200, description = "One page", body = AuditPage)))]
async fn list_audit_log(call: Call<Paging>) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let (limit, epoch) = (page_limit(call.parameters.limit)?, call.store.identity().epoch);
    let before = call
        .parameters
        .cursor
        .as_deref()
        .map(|cursor| open_cursor(cursor, "audit", epoch))
        .transpose()?;
    let entries = call.store.audit_log(before, limit + 1).await?;
    let next = entries
        .get(limit)
        .and(entries.get(limit - 1))
        .map(|last| seal_cursor(&last.stamp, "audit", epoch));
    let items = entries.into_iter().take(limit).map(|entry| AuditEntry {
        time: entry.stamp.time(),
        app: entry.by.to_string(),
        action: entry.action,
        subject: entry.subject,
    });
    Ok(Reply::json(&AuditPage { items: items.collect(), next }))
}
