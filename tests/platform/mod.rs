//! What lets an operator hand a key to a stranger's app and a token to a browser.

mod apps;
mod connections;
mod credentials;
mod guides;
mod openapi;
mod rate_limits;
mod secrets;
mod webhooks;

use crate::harness::*;

/// An app with the three scopes that users can grant, and its own sources under `NAME:`.
fn third_party(server: &Server, name: &str, settings: Value) -> Client {
    let scopes = ["publish", "read", "graph"];
    let app = json!({"name": name, "scopes": scopes, "prefix": format!("{name}:")});
    server.create_app(merged(app, settings)).1
}

fn try_post(client: &Client, actor: &str) -> Reply {
    client.post("/v1/activities", json!({"actor": actor, "kind": "post"}))
}

fn grant(client: &Client, user: &str, app: &str, scopes: &[&str]) -> Reply {
    client.put(&format!("/v1/users/{user}/grants/{app}"), json!({"scopes": scopes}))
}
