//! A user's inbox, and everyone's notifications.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::feeds::comma_list;
use super::page_limit;
use crate::http::Routes;
use crate::http::call::{Call, Segments};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::inbox::{self, InboxPage, InboxQuery, NotificationPage};
use crate::model::{Error, GroupKey, NotificationKind, Result, Scope, Stamp, UserName, limits};
use crate::store::MarkInbox;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_inbox))
        .routes(routes!(mark_inbox))
        .routes(routes!(list_notifications))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct InboxParameters {
    /// Only these kinds of notification, separated by commas. The counts obey it too.
    kind: Option<String>,
    /// Adds `rendered` to each `item`.
    template: Option<String>,
    #[param(minimum = 1, maximum = 100, default = 30)]
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

fn kinds_in(given: Option<&str>) -> Result<Vec<NotificationKind>> {
    match given {
        Some(_) => comma_list("kind", given)?.iter().map(|kind| kind.parse()).collect(),
        None => Ok(NotificationKind::ALL.into()),
    }
}

/// Read a user's notifications, grouped, newest first
#[utoipa::path(get, path = "/v1/users/{id}/inbox", tag = "notifications",
    params(("id" = UserName, Path), InboxParameters),
    responses((status = 200, description = "One page", body = InboxPage)))]
async fn get_inbox(
    call: Call<InboxParameters>,
    Segments(user): Segments<UserName>,
) -> Result<Reply> {
    let (viewer, given) = (call.viewer(Some(&user)).await?, &call.parameters);
    viewer.check_template(given.template.as_deref())?;
    let query = InboxQuery {
        kinds: kinds_in(given.kind.as_deref())?,
        template: given.template.clone(),
        limit: page_limit(given.limit)?,
        cursor: given.cursor.clone(),
    };
    Ok(Reply::json(&inbox::page(&call.feeds, &viewer, &query).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct MarkedKinds {
    /// Limits `all` to these kinds of notification, separated by commas.
    kind: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Marks {
    seen: Option<Marked>,
    /// What is read is seen too.
    read: Option<Marked>,
    /// A page's `newest`. What arrived after it is left unmarked.
    through: Option<String>,
}

/// `"all"`, or the ids of up to 100 items.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "give \"all\" or a list of ids")]
enum Marked {
    #[schema(example = "all")]
    Word(String),
    Ids(Vec<String>),
}

impl Marked {
    fn keys(self, kinds: &[NotificationKind]) -> Result<Vec<GroupKey>> {
        match self {
            Self::Word(word) if word == "all" => {
                Ok(kinds.iter().copied().map(GroupKey::every).collect())
            }
            Self::Word(_) => Err(Error::invalid("give \"all\" or a list of ids")),
            Self::Ids(ids) if ids.len() > limits::PAGE_ITEMS => {
                Err(Error::over_limit("ids", ids.len(), limits::PAGE_ITEMS))
            }
            Self::Ids(ids) => ids.iter().map(|id| id.parse()).collect(),
        }
    }
}

/// Mark notifications seen or read
///
/// A group that gains a member is unseen and unread again.
#[utoipa::path(post, path = "/v1/users/{id}/inbox/marks", tag = "notifications",
    params(("id" = UserName, Path), MarkedKinds), request_body = Marks,
    responses((status = 204, description = "They are marked")))]
async fn mark_inbox(
    call: Call<MarkedKinds>,
    Segments(user): Segments<UserName>,
    payload: Payload,
) -> Result<Reply> {
    call.may_act(Scope::Graph, &user).await?;
    let Marks { seen, read, through } = payload.json()?;
    if seen.is_none() && read.is_none() {
        return Err(Error::invalid("give `seen` or `read`: \"all\" or a list of ids"));
    }
    let kinds = kinds_in(call.parameters.kind.as_deref())?;
    let keys = |field, marked: Option<Marked>| {
        marked.map_or(Ok(Vec::new()), |marked| marked.keys(&kinds).map_err(|error| error.at(field)))
    };
    let through = through.map(|through| through.parse().map(Stamp)).transpose();
    let marks = MarkInbox {
        reader: call.store.user_id(&user).await?,
        seen: keys("seen", seen)?,
        read: keys("read", read)?,
        through: through.map_err(|_| Error::invalid("`through` must be a page's `newest`"))?,
    };
    Ok(call.store.write_once(marks, payload.idempotency(&call.caller)?).await?.into())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct After {
    /// An earlier answer's `next`, or a notification's `id`. By default, the beginning.
    after: Option<String>,
    #[param(minimum = 1, maximum = 100, default = 30)]
    limit: Option<usize>,
}

/// Read everyone's notifications in order
///
/// For a first-party service that sends push or mail.
#[utoipa::path(get, path = "/v1/notifications", tag = "notifications", params(After),
    responses((status = 200, description = "The next notifications", body = NotificationPage)))]
async fn list_notifications(call: Call<After>) -> Result<Reply> {
    call.caller.require(Scope::Read)?;
    if !call.caller.is_first_party() {
        return Err(Error::forbidden(
            "only a first-party app's key reads everyone's notifications",
        ));
    }
    let After { after, limit } = &call.parameters;
    let page = inbox::notifications_after(&call.feeds, after.as_deref(), page_limit(*limit)?);
    Ok(Reply::json(&page.await?))
}
