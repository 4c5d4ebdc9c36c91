//! Signed webhooks, for senders that cannot set a bearer key.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::apps::find_app;
use crate::access::{Caller, verify_delivery};
use crate::http::call::{Call, Segments, wait_for_position};
use crate::http::payload::Payload;
use crate::http::reply::Reply;
use crate::http::{Routes, Services};
use crate::model::{self, Error, Result, Scope, Signing, Time, WebhookSettings};
use crate::publish::{Ingest, Submission};
use crate::store::{AddWebhook, Idempotency, Once, RemoveWebhook, Written};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_webhook, list_webhooks))
        .routes(routes!(remove_webhook))
        .routes(routes!(deliver_webhook))
}

#[derive(Serialize, ToSchema)]
struct Webhook {
    id: String,
    /// Where the sender posts to, on this server.
    #[schema(example = "/v1/webhooks/943137849507840008")]
    path: String,
    plugin: String,
    signing: Signing,
    query: BTreeMap<String, String>,
    /// It is shown this once, and not to a retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Webhooks {
    items: Vec<Webhook>,
}

fn describe(id: u64, settings: &WebhookSettings) -> Webhook {
    let WebhookSettings { plugin, signing, query, .. } = settings.clone();
    let path = format!("/v1/webhooks/{id}");
    Webhook { id: id.to_string(), path, plugin, signing, query, secret: None }
}

fn find_webhook(services: &Services, id: &str) -> Result<Arc<model::Webhook>> {
    let directory = services.access.directory();
    let found = id.parse().ok().and_then(|id| directory.webhooks.get(&id));
    found.cloned().ok_or_else(no_such_webhook)
}

fn no_such_webhook() -> Error {
    Error::not_found("there is no such webhook")
}

/// Give an app an address that takes signed payloads
#[utoipa::path(post, path = "/v1/apps/{id}/webhooks", tag = "webhooks", params(("id" = String, Path, description = "Its id or its name")),
    request_body = WebhookSettings,
    responses((status = 201, description = "The webhook and, this once, its secret", body = Webhook)))]
async fn create_webhook(
    call: Call,
    Segments(app): Segments<String>,
    payload: Payload,
) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let (sender, settings) =
        (Caller::of_app(find_app(&call, &app)?), payload.json::<WebhookSettings>()?);
    settings.check()?;
    if call.plugins.live().plugin(&settings.plugin).is_none() {
        return Err(Error::invalid("`plugin` names no plugin; GET /v1/plugins lists them"));
    }
    if !sender.has(Scope::Publish) || sender.may_use_plugin(&settings.plugin).is_err() {
        return Err(Error::invalid(
            "the app needs the `publish` scope, and `plugin` in its `plugins`",
        ));
    }
    let add = AddWebhook { by: call.caller.app.id, app: sender.app.id, settings: settings.clone() };
    let Written { position, output } =
        call.store.write_once(add, payload.idempotency(&call.caller)?).await?;
    let webhook = match output {
        Once::Done(id) => {
            Webhook { secret: Some(settings.secret.clone()), ..describe(id, &settings) }
        }
        Once::Replayed(receipt) => describe(receipt.first().map_or(0, |id| *id as u64), &settings),
    };
    Ok(Reply::json(&webhook).status(StatusCode::CREATED).at(position))
}

/// List an app's webhooks
#[utoipa::path(get, path = "/v1/apps/{id}/webhooks", tag = "webhooks", params(("id" = String, Path, description = "Its id or its name")),
    responses((status = 200, description = "Every webhook, oldest first", body = Webhooks)))]
async fn list_webhooks(call: Call, Segments(app): Segments<String>) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let (app, directory) = (find_app(&call, &app)?.id, call.access.directory());
    let own = directory.webhooks.values().filter(|webhook| webhook.app == app);
    let items = own.map(|webhook| describe(webhook.id, &webhook.settings)).collect();
    Ok(Reply::json(&Webhooks { items }))
}

/// Remove a webhook
#[utoipa::path(delete, path = "/v1/apps/{id}/webhooks/{webhook}", tag = "webhooks",
    params(("id" = String, Path, description = "Its id or its name"), ("webhook" = String, Path)),
    responses((status = 204, description = "It takes no more deliveries")))]
async fn remove_webhook(
    call: Call,
    Segments((app, id)): Segments<(String, String)>,
) -> Result<Reply> {
    call.caller.require(Scope::Admin)?;
    let webhook = find_webhook(&call, &id)?;
    if webhook.app != find_app(&call, &app)?.id {
        return Err(no_such_webhook());
    }
    Ok(call.store.write(RemoveWebhook { by: call.caller.app.id, id: webhook.id }).await?.into())
}

/// Deliver a signed payload
///
/// The signature stands in for the app's key. A delivery that comes again within a day does
/// nothing. The answer has no body, as whoever captured a delivery could ask for it again.
#[utoipa::path(post, path = "/v1/webhooks/{webhook}", tag = "webhooks", security(()),
    params(
        ("webhook" = String, Path),
        ("X-Hub-Signature-256" = Option<String>, Header, description = "With `github` signing"),
        ("webhook-id" = Option<String>, Header, description = "With `standard` signing"),
        ("webhook-timestamp" = Option<String>, Header, description = "With `standard` signing"),
        ("webhook-signature" = Option<String>, Header, description = "With `standard` signing"),
    ),
    request_body(content = Object, description = "What the webhook's plugin takes, in any media type"),
    responses((status = 204, description = "Stored, now or before")))]
async fn deliver_webhook(
    State(services): State<Arc<Services>>,
    Segments(id): Segments<String>,
    request: Request,
) -> Result<Reply> {
    wait_for_position(request.headers(), &services).await?;
    let webhook = find_webhook(&services, &id)?;
    if request.uri().query().is_some_and(|query| !query.is_empty()) {
        return Err(Error::invalid(
            "a delivery takes no query; set `query` when creating the webhook",
        ));
    }
    let payload: Payload = Payload::from_request(request, &services).await?;
    let (settings, headers) = (&webhook.settings, payload.headers());
    let delivery = verify_delivery(settings, &headers, &payload.bytes, Time::now())?;
    // Only now, so that no stranger can use up the app's rate limit.
    let caller = services.access.directory().caller_of(webhook.app)?;
    services.limiter.admit(&caller).await?;

    let (plugin, query) = (settings.plugin.clone(), settings.query.clone());
    let ingest = Ingest { plugin, body: payload.bytes.to_vec(), headers, query };
    let submission = services.publisher.normalize(&caller, ingest).await?;
    let key = [&b"webhook"[..], &webhook.id.to_le_bytes(), &delivery];
    let submission = Submission { idempotency: Some(Idempotency::new(&key, &[])), ..submission };
    Ok(services.publisher.submit(&caller, submission).await?.into())
}
