//! The OpenAPI document. Registering a route adds it; this adds what all routes share.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use super::problem::Problem;
use super::reply::PROTOBUF;
use super::{Routes, Services};

/// The operations that speak protobuf too, with the messages that they take and give.
const PROTOBUF_MESSAGES: [(&str, Option<&str>, &str); 9] = [
    ("publish_activity", Some("Activity"), "Activity"),
    ("publish_batch", Some("Activities"), "Activities"),
    ("ingest_payload", None, "Activities"),
    ("get_activity", None, "Activity"),
    ("find_activity", None, "Activity"),
    ("edit_activity", None, "Activity"),
    ("get_home", None, "Page"),
    ("get_hot", None, "Page"),
    ("get_user_activities", None, "Page"),
];

/// An example for a part of a path, by the part before it.
const PATH_EXAMPLES: [(&str, &str); 11] = [
    ("users", "ann"),
    ("activities", "8"),
    ("hidden", "8"),
    ("apps", "chess"),
    ("grants", "chess"),
    ("reactions", "like"),
    ("lists", "family"),
    ("following", "bob"),
    ("followers", "bob"),
    ("blocks", "eve"),
    ("mutes", "eve"),
];

#[derive(OpenApi)]
#[openapi(
    info(title = "Feedloom", description = "Activities in, feeds out.

Send an app's key or a user token as `Authorization: Bearer KEY`. Every id is a string, and a user \
exists from first mention. An unknown field or parameter is an error, and every error is a problem \
document. Protobuf messages are those of `proto/schema/activity.proto`."),
    security(("bearer" = [])),
    tags(
        (name = "activities", description = "Publish, edit and delete"),
        (name = "feeds", description = "Pages and live streams"),
        (name = "reactions", description = "Reactions, counts and feedback"),
        (name = "comments", description = "Comments on activities"),
        (name = "notifications", description = "Inboxes"),
        (name = "users", description = "Profiles and erasure"),
        (name = "relations", description = "Follows, blocks, mutes and lists"),
        (name = "apps", description = "Apps, keys, grants and user tokens"),
        (name = "webhooks", description = "Signed payloads from senders without a key"),
        (name = "plugins", description = "Deploy and manage business rules"),
        (name = "import and export", description = "Data in bulk"),
        (name = "operations", description = "Health, metrics, backups and the audit log"),
    ),
    components(schemas(Problem))
)]
struct Base;

pub fn base() -> Routes {
    Routes::with_openapi(Base::openapi())
}

pub fn routes(document: utoipa::openapi::OpenApi) -> Router<Arc<Services>> {
    let mut document = json!(document);
    add_shared_components(&mut document["components"]);
    flatten_schemas(&mut document["components"]["schemas"]);
    for (path, operations) in members(&mut document["paths"]) {
        for (method, operation) in members(operations) {
            add_path_examples(path, operation);
            add_media_types(operation);
            add_headers(path, method, operation);
            operation["responses"]["default"] = component("responses", "Problem");
        }
    }
    let json = Bytes::from(format!("{document:#}\n"));
    Router::new().route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], json)))
}

fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn component(kind: &str, name: &str) -> Value {
    json!({"$ref": format!("#/components/{kind}/{name}")})
}

fn add_shared_components(components: &mut Value) {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 0}));
    let position = json!({"type": "string", "pattern": "^[0-9]{1,19}$"});
    components["securitySchemes"] = json!({"bearer": {
        "type": "http", "scheme": "bearer", "description": "An app's key, or a user token",
    }});
    components["parameters"] = json!({
        "Feedloom-After": {
            "name": "Feedloom-After", "in": "header", "required": false, "schema": position,
            "description": "A write's `Feedloom-Position`. The answer reflects that write, or is a 503 after 5 s.",
        },
        "Idempotency-Key": {
            "name": "Idempotency-Key", "in": "header", "required": false,
            "schema": {"type": "string", "minLength": 1, "maxLength": 255},
            "description": "Makes the request safe to retry for 24 hours.",
        },
    });
    components["headers"] = json!({
        "Feedloom-Position": {"schema": position, "description": "The write's place in the log, if anything was written."},
        "RateLimit": {"schema": text, "description": "What each limit leaves, and for how many seconds: `\"app\";r=5999;t=60`."},
        "RateLimit-Policy": {"schema": text, "description": "Each limit and its window: `\"app\";q=6000;w=60`."},
        "Retry-After": {"schema": number, "description": "With 429 and 503, the seconds to wait."},
    });
    let headers = ["RateLimit", "RateLimit-Policy", "Retry-After"];
    let headers = Map::from_iter(headers.map(|name| (name.to_owned(), component("headers", name))));
    components["responses"] = json!({"Problem": {
        "description": "A problem document",
        "headers": headers,
        "content": {"application/problem+json": {"schema": component("schemas", "Problem")}},
    }});
}

/// A flattened struct is one object. As an `allOf`, a part that refuses unknown fields would
/// refuse those of the other parts.
fn flatten_schemas(schemas: &mut Value) {
    let originals = schemas.clone();
    for (_, schema) in members(schemas) {
        let parts = schema.as_object_mut().and_then(|schema| schema.remove("allOf"));
        let Some(Value::Array(parts)) = parts else { continue };
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for part in &parts {
            let name = part["$ref"].as_str().and_then(|path| path.rsplit('/').next());
            let part = name.map_or(part, |name| &originals[name]);
            properties.extend(part["properties"].as_object().cloned().unwrap_or_default());
            required.extend(part["required"].as_array().cloned().unwrap_or_default());
        }
        schema["type"] = "object".into();
        schema["properties"] = properties.into();
        schema["required"] = required.into();
    }
}

fn add_path_examples(path: &str, operation: &mut Value) {
    let parameters = operation.get_mut("parameters").and_then(Value::as_array_mut);
    for parameter in parameters.into_iter().flatten().filter(|it| it["in"] == "path") {
        let name = parameter["name"].as_str().unwrap_or_default();
        let precedes = |before: &str| path.contains(&format!("/{before}/{{{name}}}"));
        if let Some((_, example)) = PATH_EXAMPLES.iter().find(|(before, _)| precedes(before)) {
            parameter["example"] = (*example).into();
        }
    }
}

fn add_media_types(operation: &mut Value) {
    // An optional body is left out, not sent as `null`.
    if let Some(schema) = operation.pointer_mut("/requestBody/content/application~1json/schema")
        && let Some(Value::Array(choices)) = schema.get("oneOf")
        && let Some(given) = choices.iter().find(|choice| choice["type"] != "null").cloned()
    {
        *schema = given;
    }
    let speaks = PROTOBUF_MESSAGES.iter().find(|(id, ..)| operation["operationId"] == *id);
    let Some((_, takes, gives)) = speaks else { return };
    // With the schema of the JSON, which it mirrors, generated clients keep one type for both.
    let add_message = |content: &mut Value, name: &str| {
        content[PROTOBUF] = json!({"schema": content["application/json"]["schema"]});
        content[PROTOBUF]["schema"]["description"] = format!("As the message `{name}`").into();
    };
    if let Some(takes) = takes {
        add_message(&mut operation["requestBody"]["content"], takes);
    }
    for (_, response) in members(&mut operation["responses"]) {
        add_message(&mut response["content"], gives);
    }
}

fn add_headers(path: &str, method: &str, operation: &mut Value) {
    if !path.starts_with("/v1/") {
        return;
    }
    for (_, response) in members(&mut operation["responses"]) {
        let position = (method != "get").then_some("Feedloom-Position");
        for name in ["RateLimit", "RateLimit-Policy"].into_iter().chain(position) {
            response["headers"][name] = component("headers", name);
        }
    }
    if operation.get("security").is_none() {
        let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
        parameters.push(component("parameters", "Feedloom-After"));
        parameters.extend((method == "post").then(|| component("parameters", "Idempotency-Key")));
        operation["parameters"] = parameters.into();
    }
}
