//! Server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONNECTION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio::sync::mpsc;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::feeds::comma_list;
use crate::feed::{Query, Selection};
use crate::http::call::{Segments, bearer, parse_query, wait_for_position};
use crate::http::connection::HangUp;
use crate::http::{Routes, Services};
use crate::live::{Stream, Subscription};
use crate::model::{Code, Error, Result, Scope, UserName, limits};

/// How long a client has to take the end of its stream before the connection is cut.
const LINGER: Duration = Duration::from_millis(500);
const FRESHNESS_PERIOD: Duration = Duration::from_secs(10);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(open_stream))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct StreamParameters {
    /// A user token, for clients that cannot set a header. A key is never taken here.
    token: Option<String>,
    /// The view whose filter applies.
    #[param(default = "latest")]
    view: Option<String>,
    /// Adds `rendered` to each item.
    template: Option<String>,
    /// Only activities of these kinds, separated by commas.
    kind: Option<String>,
    /// Only activities with one of these topics, separated by commas.
    topic: Option<String>,
    /// Only this actor's activities.
    actor: Option<UserName>,
    /// Stands in for the `Last-Event-ID` header where that is absent.
    last_event_id: Option<String>,
}

/// Follow a user's home and inbox
///
/// The events are `activity`, `update`, `delete`, `notification`, `badge` and `reset`.
#[utoipa::path(get, path = "/v1/users/{id}/stream", tag = "feeds",
    params(("id" = UserName, Path), StreamParameters,
        ("Last-Event-ID" = Option<String>, Header, description = "The event to go on from")),
    responses((status = 200, description = "Events", body = String, content_type = "text/event-stream")))]
async fn open_stream(
    State(services): State<Arc<Services>>,
    Segments(user): Segments<UserName>,
    head: Parts,
) -> Result<Response> {
    wait_for_position(&head.headers, &services).await?;
    let given = parse_query::<StreamParameters>(head.uri.query().unwrap_or_default());
    let token = given.as_ref().ok().and_then(|given| given.token.as_deref());
    let (credential, caller) = match token {
        Some(token) if !head.headers.contains_key(AUTHORIZATION) => {
            (token.into(), services.access.authenticate_token(token)?)
        }
        _ => {
            // A faulty query may hold the token, so its fault is the one to report.
            let credential = bearer(&head.headers)
                .map_err(|missing| given.as_ref().err().cloned().unwrap_or(missing))?;
            (credential.into(), services.access.authenticate(credential)?)
        }
    };
    services.limiter.admit(&caller).await?;
    let StreamParameters { view, template, kind, topic, actor, last_event_id, .. } = given?;
    services.access.may_act(&caller, Scope::Read, &user).await?;
    if caller.user().is_some() && services.live.streams_of(&user) >= limits::USER_STREAMS {
        let detail = format!("this user has {} streams open; close one", limits::USER_STREAMS);
        return Err(Error::new(Code::Overloaded, detail).retry_after(Duration::from_secs(5)));
    }

    let (kinds, topics) =
        (comma_list("kind", kind.as_deref())?, comma_list("topic", topic.as_deref())?);
    let selection = Selection { kinds, topics, ..Selection::default() };
    let query = Query { view, template, selection, ..Query::default() };
    let header = head.headers.get("last-event-id").map(|id| id.to_str().unwrap_or("unreadable"));
    let last = header.or(last_event_id.as_deref()).filter(|id| !id.is_empty());
    let subscription = Subscription { user, credential, query, actor };
    let stream = Box::pin(Stream::open(&services.live, subscription, last)).await?;

    let headers = [
        (CONTENT_TYPE.as_str(), "text/event-stream"),
        (CACHE_CONTROL.as_str(), "no-store, no-transform"),
        (CONNECTION.as_str(), "close"),
        // Tells nginx to pass each event on at once.
        ("x-accel-buffering", "no"),
    ];
    let hang_up = HangUp::default();
    Ok((headers, Extension(hang_up.clone()), run(stream, services, hang_up)).into_response())
}

fn run(mut stream: Stream, services: Arc<Services>, HangUp(connection): HangUp) -> Body {
    let ((out, mut events), stopping) = (mpsc::channel(1), services.stopping.child_token());
    tokio::spawn(async move {
        // However it ends, the client reconnects, and then learns the cause if it still holds.
        tokio::select! {
            _ = stream.run(&out) => {}
            () = stopping.cancelled() => {}
            () = until_stale(&services) => {}
        }
        drop((stream, out));
        tokio::time::sleep(LINGER).await;
        connection.cancel();
    });
    Body::from_stream(futures_util::stream::poll_fn(move |context| {
        events.poll_recv(context).map(|bytes| bytes.map(Ok::<_, Infallible>))
    }))
}

/// A node that has lost its database has nothing to tell, and another node may.
async fn until_stale(services: &Services) {
    while services.freshness.check().is_ok() {
        tokio::time::sleep(FRESHNESS_PERIOD).await;
    }
}
