//! Reactions, their counts, and hiding.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::activities::act;
use super::feeds::comma_list;
use crate::feed::{Feeds, Viewer};
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::model::{Action, Result, Scope, Target, UserName};
use crate::store::Hide;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(add_reaction, remove_reaction))
        .routes(routes!(get_counts))
        .routes(routes!(hide_activity, unhide_activity))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Reaction {
    id: String,
    #[param(example = "like")]
    kind: String,
    user: UserName,
}

impl Reaction {
    fn action(self, undo: bool) -> Result<Action> {
        Ok(Action::React {
            target: Target::Id(self.id.parse()?),
            user: self.user,
            kind: self.kind.parse()?,
            undo,
            time: None,
        })
    }
}

/// React to an activity
///
/// A user has one reaction of each kind. `up` and `down` exclude each other.
#[utoipa::path(put, path = "/v1/activities/{id}/reactions/{kind}/{user}", tag = "reactions", params(Reaction),
    responses((status = 204, description = "The user has this reaction")))]
async fn add_reaction(call: Call, Segments(reaction): Segments<Reaction>) -> Result<Reply> {
    act(&call, reaction.action(false)?).await
}

/// Take a reaction back
#[utoipa::path(delete, path = "/v1/activities/{id}/reactions/{kind}/{user}", tag = "reactions", params(Reaction),
    responses((status = 204, description = "The user does not have this reaction")))]
async fn remove_reaction(call: Call, Segments(reaction): Segments<Reaction>) -> Result<Reply> {
    act(&call, reaction.action(true)?).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Counted {
    /// Up to 100 activity ids, separated by commas.
    ids: String,
    /// Who is reading. By default a token's user, or else an anonymous reader.
    viewer: Option<UserName>,
}

#[derive(Serialize, ToSchema)]
struct CountsByActivity {
    /// For each activity that the viewer may see, its totals by kind.
    #[schema(example = json!({"4096": {"like": 2}}))]
    items: BTreeMap<String, BTreeMap<String, u64>>,
    /// The viewer's own reactions, if they have any.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(required = false)]
    reactions: BTreeMap<String, Vec<String>>,
}

/// Read the counts of some activities
#[utoipa::path(get, path = "/v1/counts", tag = "reactions", params(Counted),
    responses((status = 200, description = "The counts", body = CountsByActivity)))]
async fn get_counts(call: Call<Counted>) -> Result<Reply> {
    let viewer = call.viewer(call.parameters.viewer.as_ref()).await?;
    counts_of(&call, &viewer, &call.parameters.ids).await
}

pub async fn counts_of(feeds: &Feeds, viewer: &Viewer, ids: &str) -> Result<Reply> {
    let ids = comma_list("ids", Some(ids))?;
    let ids: Vec<_> = ids.iter().filter_map(|id| id.parse().ok()).collect();
    let visible = feeds.visible(viewer, &ids).await?;
    let mut counts = CountsByActivity { items: BTreeMap::new(), reactions: BTreeMap::new() };
    for record in visible.iter().map(|candidate| &candidate.record) {
        let totals = record.counts().iter().map(|(kind, total)| (kind.to_owned(), total));
        counts.items.insert(record.id().to_string(), totals.collect());
    }
    let ids: Vec<_> = visible.iter().map(|candidate| candidate.record.id()).collect();
    for (id, kind) in feeds.signals.reactions(viewer.reader.id, &ids).await? {
        counts.reactions.entry(id.to_string()).or_default().push(kind.to_string());
    }
    Ok(Reply::json(&counts))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Feedback {
    /// Also rank what is like it lower.
    #[serde(default)]
    less_like_this: bool,
}

/// Hide an activity from a user's home
#[utoipa::path(put, path = "/v1/users/{id}/hidden/{activity}", tag = "reactions",
    params(("id" = UserName, Path), ("activity" = String, Path)), request_body = Option<Feedback>,
    responses((status = 204, description = "It is hidden")))]
async fn hide_activity(
    call: Call,
    Segments((reader, id)): Segments<(UserName, String)>,
    payload: Payload,
) -> Result<Reply> {
    call.may_act(Scope::Graph, &reader).await?;
    let Feedback { less_like_this } = payload.json_or_default()?;
    let activity =
        call.visible_one(&call.feeds.viewer(Some(&reader)).await?, id.parse()?).await?.record.id();
    Ok(call.store.write(Hide { reader, activity, hidden: true, less_like_this }).await?.into())
}

/// Show a hidden activity again
#[utoipa::path(delete, path = "/v1/users/{id}/hidden/{activity}", tag = "reactions",
    params(("id" = UserName, Path), ("activity" = String, Path)),
    responses((status = 204, description = "It is not hidden")))]
async fn unhide_activity(
    call: Call,
    Segments((reader, id)): Segments<(UserName, String)>,
) -> Result<Reply> {
    call.may_act(Scope::Graph, &reader).await?;
    Ok(call
        .store
        .write(Hide { reader, activity: id.parse()?, hidden: false, less_like_this: false })
        .await?
        .into())
}
