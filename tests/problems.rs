//! Bad input gets a problem document that names its cause, and stores nothing.

use crate::harness::*;

fn post_with(fields: Value) -> Value {
    merged(json!({"actor": "b", "kind": "post"}), fields)
}

#[test]
fn an_invalid_activity_is_refused_by_field() {
    let server = Server::start();
    server.post("/v1/activities", json!({"kind": "post"})).problem(422, "actor");
    server.post("/v1/activities", json!({"actor": "b"})).problem(422, "kind");
    for (cause, fields) in [
        ("audiance", json!({"audiance": {"to": ["friends"]}})),
        ("exept", json!({"audience": {"to": ["public"], "exept": ["user:x"]}})),
        ("audience", json!({"audience": "friends"})),
        ("audience", json!({"audience": ["friends"]})),
        ("audience", json!({"audience": []})),
        ("audience.to", json!({"audience": {"to": ["Friends"]}})),
        ("audience.to", json!({"audience": {"to": ["user:"]}})),
        ("audience.to", json!({"audience": {"to": ["list:"]}})),
        ("audience.except", json!({"audience": {"except": ["followers"]}})),
        ("audience.except", json!({"audience": {"except": ["feed:group"]}})),
        ("actor", json!({"actor": ""})),
        ("actor", json!({"actor": 1.5})),
        ("kind", json!({"kind": ""})),
        ("kind", json!({"kind": "a,b"})),
        ("plugin", json!({"kind": "status.update"})),
        ("plugin", json!({"kind": "nobody.owns"})),
        ("offset", json!({"time": "2020-01-01T12:00:00"})),
        ("time", json!({"time": "yesterday"})),
        ("time", json!({"time": "2020-02-30T12:00:00Z"})),
        ("expires", json!({"expires": "2100-01-01"})),
        ("foreign_id", json!({"foreign_id": ""})),
        ("foreign_id", json!({"foreign_id": "nul\0"})),
        ("weight", json!({"weight": 10.01})),
        ("weight", json!({"weight": -0.01})),
        ("weight", json!({"weight": "1"})),
        ("topics", json!({"topics": "jazz"})),
        ("merge", json!({"merge": {"key": ""}})),
        ("merge", json!({"merge": {"mode": "group"}})),
        ("merge.mode", json!({"merge": {"key": "k", "mode": "fold"}})),
        ("refers_to", json!({"refers_to": "nonsense"})),
        ("data", json!({"data": [1]})),
        ("data", json!({"data": "text"})),
    ] {
        server.post("/v1/activities", post_with(fields)).problem(422, cause);
    }
    assert_eq!(server.home("b").ids(), NOTHING);
    for weight in [0, 10] {
        server.publish(post_with(json!({"weight": weight})));
    }
}

#[test]
fn a_body_that_is_not_json_is_a_400() {
    let server = Server::start();
    let bodies: [&[u8]; 4] = [
        b"",
        br#"{"actor": "b", "kind""#,
        br#"{"actor": "b", "kind": "post"} trailing"#,
        b"{\"actor\": \"\xff\", \"kind\": \"post\"}",
    ];
    for body in bodies {
        let request = server.request("POST", "/v1/activities").body("application/json", body);
        request.send().problem(400, "");
    }
    let twice =
        r#"{"actor": "b", "kind": "post", "audience": {"to": ["friends"]}, "audience": {}}"#;
    let request = server.request("POST", "/v1/activities").body("application/json", twice);
    request.send().problem(422, "audience");
    assert_eq!(server.home("b").ids(), NOTHING);
}

#[test]
fn the_content_type_may_have_parameters_but_must_be_ours() {
    let server = Server::start();
    let send = |content_type| {
        let request = server.request("POST", "/v1/activities");
        request.body(content_type, post_with(json!({})).to_string()).send()
    };
    send("Application/JSON; charset=utf-8").expect(201);
    send("text/xml").problem(415, "application/json");
}

#[test]
fn a_bad_parameter_is_refused_by_name() {
    let server = Server::start();
    for (query, cause) in [
        ("limt=5", "limt"),
        ("limit=many", "limit"),
        ("limit=-1", "limit"),
        ("limit=1&limit=2", "limit"),
        ("since=2020-01-01T12:00:00", "offset"),
        ("until=tomorrow", "until"),
    ] {
        server.get(&format!("/v1/users/a/home?{query}")).problem(422, cause);
    }
    // These answers list what there is to choose from.
    server.get("/v1/users/a/home?view=best").problem(422, "latest");
    server.get("/v1/users/a/home?template=fancy").problem(422, "web");
}

#[test]
fn no_route_ignores_an_unknown_parameter() {
    let server = Server::start();
    let id = server.say("b", "kept");
    for (method, path, body) in [
        ("POST", "/v1/activities".into(), post_with(json!({}))),
        ("POST", "/v1/activities/batch".into(), json!({"items": [post_with(json!({}))]})),
        ("GET", format!("/v1/activities/{id}"), Value::Null),
        ("PATCH", format!("/v1/activities/{id}"), json!({"data": {"text": "changed"}})),
        ("DELETE", format!("/v1/activities/{id}"), Value::Null),
        ("PUT", format!("/v1/activities/{id}/reactions/like/a"), Value::Null),
        ("PUT", "/v1/users/b/following/c".into(), Value::Null),
        ("GET", "/v1/users/b/followers".into(), Value::Null),
        ("GET", "/v1/users/b".into(), Value::Null),
    ] {
        let request = server.request(method, &path).query("audience", "friends");
        request.json(body).send().problem(422, "audience");
    }
    assert_eq!(server.home("b").texts(), ["kept"]);
}

#[test]
fn the_frameworks_own_rejections_are_problem_documents_too() {
    let server = Server::start();
    server.get("/v1/nothing").problem(404, "");
    server.get("/v1/users//home").problem_among(&[400, 404, 422], "");
    let reply = server.put("/v1/activities", json!({}));
    assert!(reply.header("Allow").is_some_and(|allowed| allowed.contains("POST")), "{reply:?}");
    reply.problem(405, "");
}

#[test]
fn only_the_stated_routes_are_open() {
    let server = Server::start();
    for path in ["/healthz", "/readyz", "/openapi.json"] {
        assert_eq!(server.without_key().get(path).status, 200, "{path}");
    }
    let almost = &server.key()[..server.key().len() - 1];
    for client in [server.without_key(), server.with_key(almost), server.with_key("a.b.c")] {
        let reply = client.home("a").reply();
        assert!(reply.header("WWW-Authenticate").is_some_and(|ask| ask.starts_with("Bearer")));
        reply.problem(401, "");
        client.post("/v1/activities", post_with(json!({}))).problem(401, "");
        client.get("/metrics").problem(401, "");
    }
    let in_query = server.without_key().home("a").with("token", server.key()).reply();
    in_query.problem(401, "");
    assert_eq!(server.home("b").ids(), NOTHING);
    assert!(!server.logs().contains(almost), "a key reached the log");
}
