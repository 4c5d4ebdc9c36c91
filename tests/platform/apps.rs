//! Apps, keys, grants, user tokens and the audit log.

use super::*;

fn rotate(server: &Server, app: &str, rotation: Value) -> (Client, Vec<String>) {
    let app = server.post(&format!("/v1/apps/{app}/keys"), rotation).expect(201);
    (server.with_key(&string(&app["key"])), strings(&app["keys"], "/id"))
}

#[test]
fn a_key_is_shown_once_and_never_stored() {
    let mut server = Server::start();
    let chess = third_party(&server, "chess", json!({}));
    for path in ["/v1/apps", "/v1/apps/chess", "/v1/admin/audit"] {
        assert!(!server.get(path).with_status(200).text().contains(chess.key()), "{path}");
    }
    server.restart();
    chess.say("chess:bot", "still works");
    server.stop();
    for file in files_under(server.data()) {
        let bytes = std::fs::read(&file).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(chess.key()), "{file:?}");
    }
}

#[test]
fn bad_settings_are_refused_and_change_nothing() {
    let server = Server::start();
    third_party(&server, "chess", json!({}));
    let before = server.get("/v1/apps").expect(200);
    for (fields, status, cause) in [
        (json!({"name": "admin"}), 409, "exists"),
        (json!({"scopes": ["everything"]}), 422, "scopes"),
        (json!({"prefix": ""}), 422, "prefix"),
        (json!({"max_weight": 11}), 422, "max_weight"),
        (json!({"rate_limit": -1}), 422, "rate_limit"),
        (json!({"firstparty": true}), 422, "firstparty"),
    ] {
        let app = merged(json!({"name": "go", "scopes": []}), fields.clone());
        server.post("/v1/apps", app).problem(status, cause);
        server.patch("/v1/apps/chess", fields).problem(status, cause);
    }
    server.post("/v1/apps", json!({"name": "chess", "scopes": []})).problem(409, "exists");
    assert_eq!(server.get("/v1/apps").expect(200), before);
}

#[test]
fn an_old_key_and_its_tokens_work_until_the_overlap_ends() {
    let server = Server::start();
    let first = third_party(&server, "chess", json!({}));
    let token = first.signed_in("chess:bot");
    let (second, keys) = rotate(&server, "chess", Value::Null);
    assert_eq!(keys.len(), 2);
    for client in [&first, &token, &second] {
        client.say("chess:bot", "during the overlap");
    }

    let (third, _) = rotate(&server, "chess", json!({"overlap": 1}));
    wait_until("the overlap ends", || second.get("/v1/users/a").status == 401);
    for client in [&first, &token, &second] {
        try_post(client, "chess:bot").problem(401, "expired");
    }
    third.say("chess:bot", "after it");
}

#[test]
fn revoking_a_key_ends_it_and_its_tokens_at_once_and_for_good() {
    let mut server = Server::start();
    let old = third_party(&server, "chess", json!({}));
    third_party(&server, "go", json!({}));
    let token = old.signed_in("chess:bot");
    let (new, keys) = rotate(&server, "chess", Value::Null);
    server.delete(&format!("/v1/apps/go/keys/{}", keys[0])).problem(404, "key");
    server.delete(&format!("/v1/apps/chess/keys/{}", keys[0])).expect(204);
    for _ in ["before a restart", "after it"] {
        try_post(&old, "chess:bot").problem(401, "revoked");
        try_post(&token, "chess:bot").problem(401, "revoked");
        new.say("chess:bot", "unharmed");
        server.kill_and_restart();
    }
}

#[test]
fn an_app_acts_within_its_prefix_and_what_each_user_grants() {
    let server = Server::start();
    let chess = third_party(&server, "chess", json!({}));
    chess.say("chess:bot", "its own");
    for other in ["ann", "chess", "Chess:bot", "x chess:bot"] {
        try_post(&chess, other).problem(403, "granted");
    }
    grant(&chess, "ann", "chess", &["publish"]).problem(403, "first-party");
    grant(&server, "ann", "chess", &["admin"]).problem(422, "scopes");

    server.signed_in("ann").put_empty("/v1/users/ann/grants/chess").expect(204);
    let grants = server.get("/v1/users/ann/grants").expect(200);
    assert_eq!(grants["items"][0]["scopes"], json!(["publish"]));
    let (published, token) = (chess.say("ann", "granted"), chess.signed_in("ann"));
    chess.home("ann").reply().problem(403, "read");
    chess.put_empty("/v1/users/ann/following/bob").problem(403, "graph");
    let items = ["ann", "bob"].map(|actor| json!({"actor": actor, "kind": "post"}));
    chess.post("/v1/activities/batch", json!({"items": items})).problem(403, "bob");

    server.delete("/v1/users/ann/grants/chess").expect(204);
    try_post(&chess, "ann").problem(403, "granted");
    try_post(&token, "ann").problem(403, "granted");
    assert_eq!(server.home("ann").ids(), [published]);
}

#[test]
fn an_app_changes_only_what_it_submitted_and_uses_only_its_plugins() {
    let server = Server::start();
    let chess = third_party(&server, "chess", json!({"plugins": ["status"]}));
    grant(&server, "ann", "chess", &["publish"]).expect(204);
    let path = format!("/v1/activities/{}", server.say("ann", "not the app's"));
    chess.patch(&path, json!({"data": {"text": "forged"}})).problem(403, "app");
    chess.delete(&path).problem(403, "app");
    assert_eq!(server.home("ann").texts(), ["not the app's"]);

    let status = |actor| json!({"actor": actor, "text": "Thinking"});
    chess.post("/v1/ingest/status", status("ann")).expect(200);
    chess.post("/v1/ingest/status", status("bob")).problem(403, "bob");
    chess.post("/v1/ingest/blog", json!({})).problem(403, "plugin");
}

#[test]
fn suspension_refuses_an_app_and_hides_its_activities_until_it_is_restored() {
    let server = Server::start();
    let chess = third_party(&server, "chess", json!({}));
    server.follow("a", "chess:bot");
    let (id, token) = (chess.say("chess:bot", "e4"), chess.signed_in("chess:bot"));
    server.patch("/v1/apps/chess", json!({"suspended": true})).expect(200);
    try_post(&chess, "chess:bot").problem(403, "suspended");
    try_post(&token, "chess:bot").problem(403, "suspended");
    assert_eq!(server.home("a").ids(), NOTHING);
    server.patch("/v1/apps/chess", json!({"suspended": false})).expect(200);
    assert_eq!(server.home("a").ids(), [id]);
}

#[test]
fn a_token_holds_for_its_user_its_scopes_its_time_and_its_server() {
    let server = Server::start();
    let mint = |request| server.post("/v1/users/ann/tokens", request);
    let minted = |request| server.with_key(&string(&mint(request).expect(201)["token"]));
    mint(json!({"scopes": ["admin"]})).problem(422, "scopes");
    mint(json!({"expires_in": 86_401})).problem(422, "expires_in");

    let reader = minted(json!({"scopes": ["read"]}));
    assert_eq!(reader.home("ann").ids(), NOTHING);
    reader.home("bob").reply().problem(403, "another user");
    try_post(&reader, "ann").problem(403, "publish");
    grant(&minted(json!({"scopes": ["graph"]})), "ann", "x", &["read"]).problem(403, "read");

    let bob = server.signed_in("bob");
    let [ours, theirs] = [&reader, &bob].map(|it| it.key().rsplit_once('.').unwrap());
    let spliced = server.with_key(&format!("{}.{}", theirs.0, ours.1));
    spliced.home("bob").reply().problem(401, "token");
    Server::start().with_key(bob.key()).home("bob").reply().problem(401, "token");

    let brief = minted(json!({"expires_in": 1}));
    wait_until("the token expires", || brief.home("ann").reply().status != 200);
    brief.home("ann").reply().problem(401, "expired");
}

#[test]
fn the_audit_log_has_each_administrative_act_and_who_did_it() {
    let server = Server::start();
    let (id, operator) = server.create_app(json!({"name": "ops", "scopes": ["admin"]}));
    operator.create_app(json!({"name": "chess", "scopes": []}));
    operator.patch("/v1/apps/chess", json!({"suspended": true})).expect(200);
    operator.patch("/v1/apps/chess", json!({"name": "ops"})).problem(409, "exists");
    let (_, keys) = rotate(&server, "chess", Value::Null);
    operator.delete(&format!("/v1/apps/chess/keys/{}", keys[0])).expect(204);

    let first = server.get("/v1/admin/audit?limit=3").expect(200);
    let rest =
        server.get(&format!("/v1/admin/audit?cursor={}", string(&first["next"]))).expect(200);
    assert_eq!(strings(&first["items"], "/action"), ["key.revoke", "key.issue", "app.update"]);
    assert_eq!(strings(&first["items"], "/app"), [&id, "0", &id]);
    assert_eq!(strings(&rest["items"], "/action"), ["app.create", "app.create"]);
    assert_eq!(rest["next"], Value::Null);
}
