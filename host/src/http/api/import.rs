//! Moving data in. Each row has its own outcome, and none raises a live event or a notification.

use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::activity_json::NewActivity;
use super::relations::NewFollow;
use crate::http::Routes;
use crate::http::call::Call;
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{Error, Imported, Result, RowOutcome, Scope, Sieve, json, limits};
use crate::store::{Relate, Related};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(import_follows)).routes(routes!(import_activities))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rows {
    items: Vec<Box<RawValue>>,
}

impl Rows {
    fn of(payload: &Payload, limit: usize) -> Result<Vec<Box<RawValue>>> {
        match payload.json::<Self>()?.items {
            rows if rows.len() > limit => Err(Error::over_limit("`items`", rows.len(), limit)),
            rows => Ok(rows),
        }
    }
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes rows that are parsed one by one")]
struct FollowRows {
    #[schema(max_items = 10000)]
    items: Vec<NewFollow>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes rows that are parsed one by one")]
struct ActivityRows {
    #[schema(max_items = 5000)]
    items: Vec<NewActivity>,
}

/// Import up to 10,000 follows
///
/// A bad row is rejected by itself. Sending rows again changes nothing.
#[utoipa::path(post, path = "/v1/import/follows", tag = "import and export", request_body = FollowRows,
    responses((status = 200, description = "One outcome per row", body = Imported)))]
async fn import_follows(call: Call, payload: Payload) -> Result<Reply> {
    allow_import(&call, Scope::Graph)?;
    let (mut sieve, mut edges) = (Sieve::default(), Vec::new());
    for row in Rows::of(&payload, limits::BATCH_FOLLOWS)? {
        let edge = async { json::parse::<NewFollow>(row.get().as_bytes())?.edge(&call).await };
        edges.extend(sieve.sift(edge.await)?);
    }
    let _turn = call.limiter.turn(&call.caller, edges.len()).await;
    let needs_approval = !call.caller.is_first_party();
    let relate = Relate { edges, needs_approval, skip_blocked: true, imported: true };
    let written = call.store.write(relate).await?;
    let items = sieve.join(written.output.into_iter().map(|related| match related {
        Related::Changed => RowOutcome::Added,
        Related::Existing => RowOutcome::Existing,
        Related::Requested => RowOutcome::Requested,
        Related::Own => RowOutcome::Own,
        Related::Blocked => RowOutcome::Blocked,
    }));
    Ok(Reply::json(&Imported { items }).at(written.position))
}

/// Import up to 5,000 activities
///
/// A bad row is rejected by itself. Rows with a `foreign_id` are safe to send again. `refers_to`
/// may be a `foreign_id` without its `actor`, which means the oldest that has it.
#[utoipa::path(post, path = "/v1/import/activities", tag = "import and export", request_body = ActivityRows,
    responses((status = 200, description = "One outcome per row", body = Imported)))]
async fn import_activities(call: Call, payload: Payload) -> Result<Reply> {
    allow_import(&call, Scope::Publish)?;
    let draft = |row: &RawValue| json::parse::<NewActivity>(row.get().as_bytes())?.into_history();
    let drafts = Rows::of(&payload, limits::IMPORT_ROWS)?.iter().map(|row| draft(row)).collect();
    let written = call.publisher.import(&call.caller, drafts).await?;
    Ok(Reply::json(&Imported { items: written.output }).at(written.position))
}

fn allow_import(call: &Call, scope: Scope) -> Result<()> {
    if call.caller.user().is_some() {
        return Err(Error::forbidden("importing takes an app's key, not a user token"));
    }
    call.caller.require(scope)
}
