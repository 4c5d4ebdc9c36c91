//! `Idempotency-Key` makes a `POST` safe to retry.

use crate::harness::*;

fn post_once(client: &Client, key: &str, path: &str, body: &Value) -> Reply {
    client.request("POST", path).header("Idempotency-Key", key).json(body.clone()).send()
}

fn post(text: &str) -> Value {
    json!({"actor": "b", "kind": "post", "data": {"text": text}})
}

#[test]
fn a_retry_gets_the_first_answer_even_after_a_crash() {
    let mut server = Server::start();
    let requests = [
        ("/v1/activities", post("single")),
        ("/v1/activities/batch", json!({"items": [post("one"), post("two")]})),
        ("/v1/follows/batch", json!({"items": [{"user": "a", "target": "b"}]})),
        ("/v1/ingest/status", json!({"actor": "b", "text": "status"})),
    ];
    let send_all = |server: &Server| {
        requests.each_ref().map(|(path, body)| {
            let reply = post_once(server, path, path, body);
            assert!(reply.status < 300 && reply.position() > 0, "{reply:?}");
            (reply.status, reply.json())
        })
    };
    let first = send_all(&server);
    server.unfollow("a", "b");
    assert_eq!(send_all(&server), first);
    server.kill_and_restart();
    assert_eq!(send_all(&server), first);
    assert_eq!(server.activities_of("b").texts(), ["status", "two", "one", "single"]);
    assert_eq!(server.listing("a", "following").users(), NOTHING);
}

#[test]
fn concurrent_retries_publish_once() {
    let server = Server::start();
    let replies = in_parallel(12, |_| post_once(&server, "key", "/v1/activities", &post("once")));
    let ids = server.home("b").ids();
    assert_eq!(ids.len(), 1);
    for reply in replies {
        assert_eq!(reply.expect(201)["id"], ids[0]);
    }
}

#[test]
fn a_key_reused_for_another_request_is_refused() {
    let server = Server::start();
    post_once(&server, "key", "/v1/activities", &post("first")).expect(201);
    post_once(&server, "key", "/v1/activities", &post("second")).problem(422, "Idempotency-Key");
    assert_eq!(server.home("b").texts(), ["first"]);
}

#[test]
fn keys_belong_to_their_sender() {
    let server = Server::start();
    let (_, app) = server.first_party_app("other");
    for client in [&server, &app] {
        post_once(client, "key", "/v1/activities", &post("same")).expect(201);
    }
    assert_eq!(server.home("b").ids().len(), 2);
    for user in ["c", "d"] {
        let own = json!({"actor": user, "kind": "post"});
        let reply = post_once(&server.signed_in(user), "key", "/v1/activities", &own);
        assert_eq!(reply.expect(201)["actor"], user);
    }
}

#[test]
fn a_refused_request_does_not_use_up_its_key() {
    let server = Server::start();
    let follow = json!({"items": [{"user": "a", "target": "b"}]});
    server.relate("b", "blocks", "a");
    post_once(&server, "key", "/v1/follows/batch", &follow).problem(409, "block");
    server.unrelate("b", "blocks", "a");
    assert_eq!(post_once(&server, "key", "/v1/follows/batch", &follow).expect(200)["added"], 1);
}

#[test]
fn a_retry_neither_revives_nor_reveals_what_was_deleted() {
    let server = Server::start();
    let created = post_once(&server, "key", "/v1/activities", &post("regret")).expect(201);
    server.retract(&string(&created["id"]));
    let retry = post_once(&server, "key", "/v1/activities", &post("regret"));
    assert!(retry.status < 500 && !retry.text().contains("regret"), "{retry:?}");
    assert_eq!(server.home("b").ids(), NOTHING);
}

#[test]
fn a_retry_creates_one_app() {
    let server = Server::start();
    let app = json!({"name": "once", "scopes": ["read"]});
    let first = post_once(&server, "key", "/v1/apps", &app).expect(201);
    assert_eq!(post_once(&server, "key", "/v1/apps", &app).expect(201)["id"], first["id"]);
}

#[test]
fn a_retry_succeeds_though_the_request_would_now_be_refused() {
    let server = Server::start();
    let original = server.say("c", "soon gone");
    let share = json!({"actor": "b", "kind": "share", "refers_to": original});
    let first = post_once(&server, "key", "/v1/activities", &share).expect(201);
    server.retract(&original);
    assert_eq!(post_once(&server, "key", "/v1/activities", &share).expect(201), first);
    post_once(&server, "another key", "/v1/activities", &share).problem(422, "refers_to");
}
