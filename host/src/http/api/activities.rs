//! Publishing, reading, editing and deleting single activities.

use axum::http::StatusCode;
use feedloom_proto as proto;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::AsViewer;
use super::activity_json::{Activities, Activity, ActivityPatch, NewActivity};
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{Action, Draft, Error, Result, Target, UserName};
use crate::publish::{Submission, activities_in};
use crate::store::{Outcome, Written};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(publish_activity, find_activity, delete_named_activity))
        .routes(routes!(publish_batch))
        .routes(routes!(get_activity, edit_activity, delete_activity))
        .routes(routes!(detach_activity))
}

/// Publish an activity, or update one by its `foreign_id`
#[utoipa::path(post, path = "/v1/activities", tag = "activities", request_body = NewActivity, responses(
    (status = 201, description = "Published", body = Activity),
    (status = 200, description = "Updated", body = Activity),
))]
async fn publish_activity(call: Call, payload: Payload) -> Result<Reply> {
    let draft: Draft = match payload.is_protobuf() {
        true => payload.protobuf::<proto::Activity>()?.try_into()?,
        false => payload.json::<NewActivity>()?.try_into()?,
    };
    let idempotency = payload.idempotency(&call.caller)?;
    submit_one(&call, Submission { idempotency, ..Action::Publish(Box::new(draft)).into() }).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewActivities {
    #[schema(max_items = 1000)]
    items: Vec<NewActivity>,
}

/// Publish up to 1,000 activities, all or none
///
/// One whose `foreign_id` was deleted is left out.
#[utoipa::path(post, path = "/v1/activities/batch", tag = "activities", request_body = NewActivities,
    responses((status = 200, description = "Published", body = Activities)))]
async fn publish_batch(call: Call, payload: Payload) -> Result<Reply> {
    let actions = match payload.is_protobuf() {
        true => publish_each(payload.protobuf::<proto::Activities>()?.items)?,
        false => publish_each(payload.json::<NewActivities>()?.items)?,
    };
    let idempotency = payload.idempotency(&call.caller)?;
    submit_many(&call, Submission { actions, lenient: true, idempotency, ..Submission::default() })
        .await
}

fn publish_each(items: Vec<impl TryInto<Draft, Error = Error>>) -> Result<Vec<Action>> {
    let drafts = items.into_iter().map(TryInto::try_into).enumerate();
    let publish = |(index, draft): (usize, Result<Draft>)| {
        Ok(Action::Publish(Box::new(draft.map_err(|error| error.at(format!("items[{index}]")))?)))
    };
    drafts.map(publish).collect()
}

async fn submit_one(call: &Call, submission: Submission) -> Result<Reply> {
    let Written { position, output } = call.publisher.submit(&call.caller, submission).await?;
    let status = match output.first() {
        Some(Outcome::Skipped(cause)) => return Err(cause.clone()),
        Some(Outcome::Created(_)) => StatusCode::CREATED,
        _ => StatusCode::OK,
    };
    let body =
        call.encode_written(&activities_in(output), call.form).await?.pop().unwrap_or_default();
    Ok(Reply::encoded(call.form, body).status(status).at(position))
}

pub(super) async fn submit_many<P: Sync>(call: &Call<P>, submission: Submission) -> Result<Reply> {
    let Written { position, output } = call.publisher.submit(&call.caller, submission).await?;
    let activities = call.encode_written(&activities_in(output), call.form).await?;
    Ok(Reply::encoded(call.form, call.form.list(&activities)).at(position))
}

pub(super) async fn act<P: Sync>(call: &Call<P>, action: Action) -> Result<Reply> {
    Ok(call.publisher.submit(&call.caller, action.into()).await?.into())
}

/// Read an activity
///
/// One that the viewer may not see is a 404.
#[utoipa::path(get, path = "/v1/activities/{id}", tag = "activities", params(("id" = String, Path), AsViewer),
    responses((status = 200, description = "The activity", body = Activity)))]
async fn get_activity(call: Call<AsViewer>, Segments(id): Segments<String>) -> Result<Reply> {
    let viewer = call.viewer(call.parameters.viewer.as_ref()).await?;
    Ok(Reply::encoded(call.form, call.read_one(&viewer, id.parse()?, call.form).await?))
}

/// Edit an activity
#[utoipa::path(patch, path = "/v1/activities/{id}", tag = "activities", params(("id" = String, Path)),
    request_body = ActivityPatch, responses((status = 200, description = "As it now is", body = Activity)))]
async fn edit_activity(
    call: Call,
    Segments(id): Segments<String>,
    payload: Payload,
) -> Result<Reply> {
    let patch = payload.json::<ActivityPatch>()?.try_into()?;
    submit_one(&call, Action::Edit(Target::Id(id.parse()?), Box::new(patch)).into()).await
}

/// Delete an activity
#[utoipa::path(delete, path = "/v1/activities/{id}", tag = "activities", params(("id" = String, Path)),
    responses((status = 204, description = "Deleted, now or before")))]
async fn delete_activity(call: Call, Segments(id): Segments<String>) -> Result<Reply> {
    act(&call, Action::Delete(Target::Id(id.parse()?))).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Named {
    actor: UserName,
    foreign_id: String,
    /// Who is reading. By default a token's user, or else an anonymous reader.
    viewer: Option<UserName>,
}

impl Named {
    fn target(&self) -> Result<Target> {
        Target::foreign(Some(self.actor.clone()), self.foreign_id.clone())
    }
}

/// Read an activity by your own id for it
#[utoipa::path(get, path = "/v1/activities", tag = "activities", params(Named),
    responses((status = 200, description = "The activity", body = Activity)))]
async fn find_activity(call: Call<Named>) -> Result<Reply> {
    let viewer = call.viewer(call.parameters.viewer.as_ref()).await?;
    let id = call.publisher.resolve(&call.caller, &call.parameters.target()?).await?;
    let id = id.ok_or_else(Error::no_such_activity)?;
    Ok(Reply::encoded(call.form, call.read_one(&viewer, id, call.form).await?))
}

/// Delete an activity by your own id for it
#[utoipa::path(delete, path = "/v1/activities", tag = "activities", params(Named),
    responses((status = 204, description = "Deleted, now or before")))]
async fn delete_named_activity(call: Call<Named>) -> Result<Reply> {
    act(&call, Action::Delete(call.parameters.target()?)).await
}

/// Take an activity that was posted onto a user off their feed
#[utoipa::path(delete, path = "/v1/users/{id}/activities/{activity}", tag = "activities",
    params(("id" = UserName, Path), ("activity" = String, Path)),
    responses((status = 204, description = "It is not posted onto this user")))]
async fn detach_activity(
    call: Call,
    Segments((feed, id)): Segments<(UserName, String)>,
) -> Result<Reply> {
    act(&call, Action::Detach(Target::Id(id.parse()?), feed)).await
}
