//! Signed webhooks. The published test vectors are in `host/src/access/signature.rs`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::*;

/// What a sender knows.
#[derive(Clone)]
pub struct Sender {
    client: Client,
    id: String,
    pub path: String,
    pub secret: String,
}

impl Sender {
    pub fn create(server: &Server, app: &str, settings: Value) -> Self {
        let webhook = server.post(&format!("/v1/apps/{app}/webhooks"), settings).expect(201);
        let [id, path, secret] = ["id", "path", "secret"].map(|field| string(&webhook[field]));
        Self { client: server.without_key(), id, path, secret }
    }

    fn github(&self, content_type: &str, body: &str) -> Request<'_> {
        let signature = format!("sha256={}", hex::encode(sign(self.secret.as_bytes(), body)));
        let request = self.client.request("POST", &self.path).header("X-GitHub-Event", "issues");
        request.header("X-Hub-Signature-256", signature).body(content_type, body)
    }

    pub fn standard(&self, id: &str, age_seconds: i64, body: &Value) -> Request<'_> {
        let key = BASE64_STANDARD.decode(self.secret.strip_prefix("whsec_").unwrap()).unwrap();
        let sent = now_ms() / 1_000 - age_seconds;
        let signature = BASE64_STANDARD.encode(sign(&key, &format!("{id}.{sent}.{body}")));
        let request = self.client.request("POST", &self.path).header("webhook-id", id);
        let request = request.header("webhook-timestamp", sent).json(body.clone());
        request.header("webhook-signature", format!("v1,{signature}"))
    }
}

fn sign(key: &[u8], message: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

/// A webhook of a new app, `chess`, into the `status` plugin.
pub fn status_sender(server: &Server, query: Value) -> Sender {
    third_party(server, "chess", json!({"plugins": ["status"]}));
    Sender::create(
        server,
        "chess",
        json!({"plugin": "status", "signing": "standard", "query": query}),
    )
}

pub fn status(actor: &str) -> Value {
    json!({"actor": actor, "text": "Thinking"})
}

#[test]
fn github_delivers_json_or_a_form() {
    let server = Server::start();
    third_party(&server, "github", json!({"plugins": ["github"]}));
    let sender =
        Sender::create(&server, "github", json!({"plugin": "github", "signing": "github"}));
    server.follow("a", "github:mill/loom");
    let fixture = repository().join("plugins/github/fixtures/issues.json");
    let issue = std::fs::read_to_string(fixture).unwrap();
    let form = format!("payload={}", encode(&issue.replace("901", "902")));

    let tampered = sender.github("application/json", &issue).body("application/json", form.clone());
    tampered.send().problem(401, "signature");
    server.post(&sender.path, json!({})).problem(401, "x-hub-signature-256");
    sender.github("application/json", "{}").header("X-GitHub-Event", "ping").send().expect(204);
    assert_eq!(server.home("a").ids(), NOTHING);

    sender.github("application/json", &issue).send().expect(204);
    sender.github("application/x-www-form-urlencoded", &form).send().expect(204);
    let home = server.home("a").items();
    assert_eq!(strings(&home.into(), "/activity/kind"), ["github.issue", "github.issue"]);
}

#[test]
fn a_delivery_counts_once_and_only_while_it_is_fresh() {
    let mut server = Server::start();
    let (sender, body) = (status_sender(&server, json!({})), status("chess:a"));
    let published = |server: &Server| server.activities_of("chess:a").ids().len();
    for age in [3_600, -3_600] {
        sender.standard("1", age, &body).send().problem(401, "webhook-timestamp");
    }
    sender.standard("1", 0, &body).header("webhook-id", "2").send().problem(401, "signature");
    assert_eq!(published(&server), 0);

    assert_eq!(sender.standard("1", 5, &body).send().expect(204), Value::Null);
    server.kill_and_restart();
    sender.standard("1", 0, &body).header("Idempotency-Key", "other").send().expect(204);
    assert_eq!(published(&server), 1);
    sender.standard("2", 0, &body).send().expect(204);
    assert_eq!(published(&server), 2);
}

#[test]
fn a_captured_delivery_cannot_be_aimed_elsewhere() {
    let server = Server::start();
    let (sender, body) = (status_sender(&server, json!({"to": "user:a"})), status("chess:a"));
    for (name, value) in [("to", "public"), ("actor", "chess:b"), ("plugin", "blog")] {
        sender.standard("1", 0, &body).query(name, value).send().problem(422, "query");
    }
    let public = json!({"plugin": "status", "signing": "standard"});
    let path = Sender::create(&server, "chess", public.clone()).path;
    Sender { path, ..sender.clone() }.standard("1", 0, &body).send().problem(401, "signature");
    let twin = merged(public, json!({"secret": sender.secret}));
    server.post("/v1/apps/chess/webhooks", twin).problem(409, "secret");

    sender.standard("1", 0, &body).send().expect(204);
    assert_eq!(server.home("a").ids().len(), 1);
    assert_eq!(server.activities_of("chess:a").ids(), NOTHING);
}

#[test]
fn a_webhook_has_its_apps_rights_and_limits_which_strangers_cannot_use_up() {
    let server = Server::start();
    let sender = status_sender(&server, json!({}));
    let deliver = |id, actor| sender.standard(id, 0, &status(actor)).send();
    let change = |patch| server.patch("/v1/apps/chess", patch).expect(200);
    deliver("1", "ann").problem(403, "granted");
    change(json!({"plugins": []}));
    deliver("1", "chess:a").problem(403, "plugin");
    change(json!({"plugins": ["status"], "suspended": true}));
    deliver("1", "chess:a").problem(403, "suspended");

    change(json!({"suspended": false, "rate_limit": 10, "daily_quota": 1}));
    for _ in 0..12 {
        server.without_key().post(&sender.path, status("chess:a")).problem(401, "missing");
    }
    deliver("1", "chess:a").expect(204);
    deliver("2", "chess:a").problem(429, "quota");
    change(json!({"rate_limit": 1}));
    deliver("3", "chess:b").problem(429, "rate limit");

    server.delete(&format!("/v1/apps/chess/webhooks/{}", sender.id)).expect(204);
    deliver("3", "chess:b").problem(404, "webhook");
}

#[test]
fn a_bad_webhook_is_refused_and_a_secret_is_shown_once() {
    let server = Server::start();
    let sender = status_sender(&server, json!({}));
    for (fields, cause) in [
        (json!({"plugin": "nothing"}), "no plugin"),
        (json!({"plugin": "blog"}), "plugins"),
        (json!({"signing": "sha1"}), "signing"),
        (json!({"secret": "whsec_"}), "16 bytes"),
        (json!({"secret": "this is long, but not base64"}), "base64"),
        (json!({"query": {"to": "everyone"}}), "everyone"),
    ] {
        let webhook = merged(json!({"plugin": "status", "signing": "standard"}), fields);
        server.post("/v1/apps/chess/webhooks", webhook).problem(422, cause);
    }
    let listed = server.get("/v1/apps/chess/webhooks").expect(200);
    assert_eq!(strings(&listed["items"], "/path"), [&*sender.path]);
    let audit = server.get("/v1/admin/audit").expect(200);
    assert_eq!(audit["items"][0]["action"], "webhook.create");
    assert!(!format!("{listed}{audit}").contains(&sender.secret));
}

#[test]
fn erasing_a_user_removes_the_webhooks_that_name_them() {
    let server = Server::start();
    let named = status_sender(&server, json!({"to": "followers,user:ann"}));
    let other =
        Sender::create(&server, "chess", json!({"plugin": "status", "signing": "standard"}));
    server.delete("/v1/users/ann").expect(204);
    named.standard("1", 0, &status("chess:a")).send().problem(404, "webhook");
    other.standard("1", 0, &status("chess:a")).send().expect(204);
}

#[test]
fn an_export_brings_webhooks_to_another_server() {
    let (old, new) = (Server::start(), Server::start());
    let kept = status_sender(&old, json!({}));
    let removed = Sender::create(&old, "chess", json!({"plugin": "status", "signing": "github"}));
    old.delete(&format!("/v1/apps/chess/webhooks/{}", removed.id)).expect(204);
    let export = old.get("/v1/export").with_status(200).text();
    assert!(!export.contains(&removed.secret));
    new.cli(&["import", "all", "-"]).stdin(export).run().succeeded();
    let moved = Sender { client: new.without_key(), ..kept };
    moved.standard("1", 0, &status("chess:a")).send().expect(204);
    assert_eq!(
        strings(&new.get("/v1/apps/chess/webhooks").expect(200)["items"], "/id"),
        [moved.id]
    );
}
