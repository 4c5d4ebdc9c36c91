//! Each stated limit, once inside and once beyond.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::harness::*;

const TOO_MUCH: &[u16] = &[413, 422];

fn sized(bytes: usize) -> Value {
    json!({"actor": "b", "kind": "post", "data": {"text": "x".repeat(bytes)}})
}

#[test]
fn a_request_may_have_8_mib() {
    let server = Server::start();
    let mut body = sized(1).to_string().into_bytes();
    body.resize(8 << 20, b' ');
    server.request("POST", "/v1/activities").body("application/json", body).send().expect(201);

    // Refused on its header alone: the body is never sent.
    let mut socket = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let head = format!(
        "POST /v1/activities HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {}\r\n\
         Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n",
        server.key(),
        (8 << 20) + 1,
    );
    socket.write_all(head.as_bytes()).unwrap();
    let answer: String = BufReader::new(socket).lines().map_while(Result::ok).collect();
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("8 MiB"), "{answer}");
}

#[test]
fn an_activity_may_have_64_kib_however_it_gets_there() {
    let server = Server::start();
    let id = server.publish(sized(63 << 10));
    server.post("/v1/activities", sized(64 << 10)).problem_among(TOO_MUCH, "64 KiB");
    let batch = json!({"items": [sized(64 << 10)]});
    server.post("/v1/activities/batch", batch).problem_among(TOO_MUCH, "64 KiB");
    let growth = json!({"data": {"more": "x".repeat(2 << 10)}});
    server.patch(&format!("/v1/activities/{id}"), growth).problem_among(TOO_MUCH, "64 KiB");
    assert_eq!(server.home("b").texts(), ["x".repeat(63 << 10)]);
}

#[test]
fn json_may_nest_64_deep() {
    let server = Server::start();
    let nested = |depth: usize| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    let send = |method: &str, path: &str, fields: &str, depth: usize| {
        let body = format!(r#"{{{fields}"data":{}}}"#, nested(depth));
        server.request(method, path).body("application/json", body).send()
    };
    let post = r#""actor":"b","kind":"post","#;
    let id = string(&send("POST", "/v1/activities", post, 63).expect(201)["id"]);
    for depth in [65, 5000, 200_000] {
        send("POST", "/v1/activities", post, depth).problem_among(TOO_MUCH, "64");
        send("PATCH", &format!("/v1/activities/{id}"), "", depth).problem_among(TOO_MUCH, "64");
        send("PUT", "/v1/users/b", "", depth).problem_among(TOO_MUCH, "");
    }
    // Brackets inside a string are not nesting.
    server.say("b", &"\\\"[{".repeat(200));
    assert_eq!(server.home("b").with("template", "web").ids().len(), 2);
}

#[test]
fn a_batch_may_have_1000_activities() {
    let server = Server::start();
    let batch =
        |count| server.post("/v1/activities/batch", json!({"items": vec![sized(1); count]}));
    batch(1001).problem_among(TOO_MUCH, "1000");
    batch(1000).expect(200);
    assert_eq!(server.profile("b")["counts"]["activities"], 1000);
}

#[test]
fn a_batch_may_have_10000_follows() {
    let server = Server::start();
    let batch = |count| {
        let items: Vec<_> = (0..count).map(|n| json!({"user": "a", "target": n})).collect();
        server.post("/v1/follows/batch", json!({"items": items}))
    };
    batch(10_001).problem_among(TOO_MUCH, "10000");
    assert_eq!(batch(10_000).expect(200)["added"], 10_000);

    server.say("0", "first");
    assert_eq!(server.home("a").texts(), ["first"]);
    server.say("9999", "last");
    assert_eq!(server.home("a").texts(), ["last", "first"]);
}

#[test]
fn an_audience_may_have_1000_terms() {
    let server = Server::start();
    let to: Vec<_> = (0..1000).map(|n| format!("user:{n}")).collect();
    let beyond = merged(sized(1), json!({"audience": {"to": to, "except": ["user:x"]}}));
    server.post("/v1/activities", beyond).problem_among(TOO_MUCH, "1000");
    server.say_with("b", "to many", json!({"audience": {"to": to}}));
    assert_eq!(server.home("999").texts(), ["to many"]);
}

#[test]
fn a_page_may_have_100_items() {
    let server = Server::start();
    for feed in [server.home("a"), server.activities_of("a"), server.listing("a", "followers")] {
        feed.with("limit", 100).page();
        feed.with("limit", 101).reply().problem(422, "100");
        feed.with("limit", 0).reply().problem(422, "limit");
    }
}
