//! Recordings live in one node's memory, so these tests use one node.

use super::{guest::CRASH, *};

fn status(user: &str, text: &str) -> Value {
    json!({"actor": user, "text": text})
}

#[test]
fn a_replay_shows_what_would_change_and_changes_nothing() {
    let server = Server::start();
    server.deploy(&poster("notes", "old"));
    (0..3).for_each(|n| drop(server.post("/v1/ingest/notes?n=1", json!({"n": n})).expect(200)));
    let replay = |guest: Guest| server.upload("/notes/replay", guest.wasm()).expect(200);

    let same =
        replay(poster_after("notes", &guest::repeat(100_000, "")).template("text.txt", "old"));
    assert_eq!((&same["inputs"], &same["changed"]), (&json!(3), &json!(0)));
    assert!(same["candidate"]["fuel"].as_u64() > same["live"]["fuel"].as_u64());

    let changed = replay(poster("notes", "new"));
    let newest = &changed["differences"][0];
    assert_eq!((&changed["changed"], &newest["input"]["body"]), (&json!(3), &json!(r#"{"n":2}"#)));
    assert_eq!(newest["live"]["actions"][0]["rendered"]["text"], "old");
    assert_eq!(newest["candidate"]["actions"][0]["rendered"]["text"], "new");

    assert_eq!(replay(poster_after("notes", CRASH))["candidate"]["failed"], 3);
    server.upload("/notes/replay", poster("other", "x").wasm()).problem(422, "`other`");
    assert_eq!(server.lines("b"), ["old"; 3]);
    assert_eq!(server.plugin("notes")["versions"].as_array().unwrap().len(), 1);
}

#[test]
fn recordings_are_erased_with_their_user() {
    let server = Server::start();
    server.post("/v1/ingest/status", status("ann", "of ann")).expect(200);
    server.post("/v1/ingest/status", status("bob", "of bob")).expect(200);
    server.post("/v1/ingest/status", json!({"usr": "ann"})).problem(422, "");
    let recorded = || {
        let replay = server.upload("/status/replay", poster("status", "x").wasm()).expect(200);
        strings(&replay["differences"], "/input/body")
    };
    assert_eq!(recorded().len(), 3);
    assert!(server.delete("/v1/users/ann").status < 300);
    wait_until("only bob's is left", || recorded() == [status("bob", "of bob").to_string()]);
}

#[test]
fn a_preview_renders_every_template_and_stores_nothing() {
    let server = Server::start();
    let preview = server.post("/v1/plugins/status/preview", status("ann", "<hello>")).expect(200);
    let rendered = &preview["actions"][0]["rendered"];
    assert!(string(&rendered["web"]).contains("&lt;hello&gt;"));
    assert!(
        ["desktop", "mobile", "text"].iter().all(|name| string(&rendered[name]).contains("hello"))
    );
    assert_eq!(preview["calls"][0]["call"], "normalize");
    assert_eq!(server.home("ann").ids(), NOTHING);

    let rejected = server.post("/v1/plugins/status/preview", json!({})).expect(200);
    assert!(rejected["rejection"].is_string());
}
