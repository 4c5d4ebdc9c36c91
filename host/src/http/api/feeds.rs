//! Pages of feeds.

use std::collections::BTreeMap;

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::activity_json::Activity;
use super::page_limit;
use crate::feed::{Query, Selection, Source, Viewer};
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::reply::Reply;
use crate::model::{Error, Profile, Result, Time, UserName, limits};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_home)).routes(routes!(get_user_activities))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PageParameters {
    /// A plugin's filter, merge and rank rules, such as `latest`, `top` or `mobile`.
    #[param(default = "latest")]
    view: Option<String>,
    /// Adds `rendered` to each item: `web` and `desktop` give HTML, `mobile` a JSON card, `text` plain text.
    template: Option<String>,
    /// Only these kinds, separated by commas.
    kind: Option<String>,
    /// Only activities with one of these topics, separated by commas.
    topic: Option<String>,
    /// Only this actor's activities.
    actor: Option<UserName>,
    /// Only activities at or after this time.
    since: Option<Time>,
    /// Only activities before this time.
    until: Option<Time>,
    #[param(minimum = 1, maximum = 100, default = 30)]
    limit: Option<usize>,
    /// A page's `next` or `newer`. Keep the other parameters as they were.
    cursor: Option<String>,
    /// Who is reading. By default a token's user, or else an anonymous reader. A home is read as its owner.
    viewer: Option<UserName>,
}

impl Call<PageParameters> {
    pub(super) async fn query(&self) -> Result<Query> {
        let given = &self.parameters;
        let actor = match &given.actor {
            Some(name) => Some(self.store.user_id(name).await?),
            None => None,
        };
        let (kinds, topics) = (
            comma_list("kind", given.kind.as_deref())?,
            comma_list("topic", given.topic.as_deref())?,
        );
        Ok(Query {
            view: given.view.clone(),
            template: given.template.clone(),
            selection: Selection { kinds, topics, actor, since: given.since, until: given.until },
            limit: page_limit(given.limit)?,
            cursor: given.cursor.clone(),
        })
    }

    async fn page_of(&self, viewer: &Viewer, source: Source) -> Result<Reply> {
        Ok(Reply::encoded(
            self.form,
            self.read(viewer, &source, &self.query().await?, self.form).await?,
        ))
    }
}

pub(super) fn comma_list(parameter: &str, given: Option<&str>) -> Result<Vec<String>> {
    let items: Vec<_> =
        given.into_iter().flat_map(|list| list.split(',')).map(str::to_owned).collect();
    if items.iter().any(String::is_empty) {
        return Err(Error::invalid(format!(
            "`{parameter}` must not be empty, nor have an empty member"
        )));
    }
    if items.len() > limits::PAGE_ITEMS {
        return Err(Error::over_limit(
            &format!("members of `{parameter}`"),
            items.len(),
            limits::PAGE_ITEMS,
        ));
    }
    Ok(items)
}

/// Read a user's home feed
#[utoipa::path(get, path = "/v1/users/{id}/home", tag = "feeds", params(("id" = UserName, Path), PageParameters),
    responses((status = 200, description = "One page", body = Page)))]
async fn get_home(call: Call<PageParameters>, Segments(user): Segments<UserName>) -> Result<Reply> {
    if call.parameters.viewer.as_ref().is_some_and(|viewer| *viewer != user) {
        return Err(Error::invalid("a home is read as its owner; leave out `viewer`"));
    }
    call.page_of(&call.viewer(Some(&user)).await?, Source::Home).await
}

/// Read what a user published, or was posted onto them
#[utoipa::path(get, path = "/v1/users/{id}/activities", tag = "feeds", params(("id" = UserName, Path), PageParameters),
    responses((status = 200, description = "One page", body = Page)))]
async fn get_user_activities(
    call: Call<PageParameters>,
    Segments(user): Segments<UserName>,
) -> Result<Reply> {
    let viewer = call.viewer(call.parameters.viewer.as_ref()).await?;
    call.page_of(&viewer, Source::User(call.store.user_id(&user).await?)).await
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes bytes that are written directly")]
pub(super) struct Page {
    items: Vec<Item>,
    /// The profiles of the actors on this page who have one.
    users: BTreeMap<String, Profile>,
    /// The cursor of the next page; null at the true end.
    #[schema(required)]
    next: Option<String>,
    /// The cursor of what has arrived since.
    newer: String,
    /// The hooks that failed, so that their rules were not applied in full.
    degraded: Option<Vec<Degraded>>,
}

/// An activity, or a merged group led by its newest member.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes bytes that are written directly")]
pub(super) struct Item {
    activity: Activity,
    /// By reaction kind, with `comment` and `share`.
    counts: BTreeMap<String, u64>,
    /// The kinds that the reader has reacted with.
    reactions: Option<Vec<String>>,
    /// What a share shares.
    original: Option<Activity>,
    original_counts: Option<BTreeMap<String, u64>>,
    original_reactions: Option<Vec<String>>,
    group: Option<Group>,
    /// The output of `template`.
    rendered: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes bytes that are written directly")]
struct Group {
    count: u32,
    actors: Vec<String>,
    /// Every member, newest first.
    ids: Vec<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes bytes that are written directly")]
struct Degraded {
    plugin: String,
    hook: String,
}
