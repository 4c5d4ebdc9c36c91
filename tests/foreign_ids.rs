//! The caller's own ids: updating in place, and never reviving what was deleted.

use crate::harness::*;

const BY_NAME: &str = "/v1/activities?actor=b&foreign_id=p%2F1%20%26";

fn post(text: &str) -> Value {
    json!({"actor": "b", "kind": "post", "foreign_id": "p/1 &", "data": {"text": text}})
}

#[test]
fn sending_again_updates_in_place_and_keeps_omitted_fields() {
    let server = Server::start();
    server.follow("a", "b");
    let kept = json!({
        "audience": {"to": ["followers"]}, "weight": 2, "topics": ["jazz"],
        "data": {"text": "first", "extra": 1},
    });
    let created = server.post("/v1/activities", merged(post(""), kept)).expect(201);
    server.say("b", "later");

    let again = merged(post("second"), json!({"time": ago(86_400)}));
    let updated = server.post("/v1/activities", again).expect(200);
    assert_eq!(updated, merged(created, json!({"data": {"text": "second"}})));
    assert_eq!(server.home("a").texts(), ["later", "second"]);
    assert_eq!(server.read(&string(&updated["id"]), None), None);

    let bare = json!({"actor": "b", "kind": "post", "foreign_id": "p/1 &", "topics": []});
    let updated = server.post("/v1/activities", bare).expect(200);
    assert_eq!((&updated["topics"], &updated["data"]), (&json!([]), &json!({"text": "second"})));
}

#[test]
fn sending_the_same_again_writes_nothing() {
    let server = Server::start();
    let first = server.post("/v1/activities", post("same")).with_status(201);
    let second = server.post("/v1/activities", post("same")).with_status(200);
    assert_eq!((second.position(), second.json()), (first.position(), first.json()));
}

#[test]
fn a_foreign_id_is_unique_per_app_and_actor() {
    let server = Server::start();
    let (_, app) = server.first_party_app("other");
    let ours = server.publish(post("ours"));
    let theirs = app.publish(post("theirs"));
    server.publish(merged(post("another actor's"), json!({"actor": "c"})));
    server.publish(merged(post("another case"), json!({"foreign_id": "P/1 &"})));
    assert_eq!(server.get(BY_NAME).expect(200)["id"], ours);
    assert_eq!(app.get(BY_NAME).expect(200)["id"], theirs);
}

#[test]
fn reads_and_deletes_by_foreign_id_obey_the_same_rules() {
    let server = Server::start();
    server.get(BY_NAME).problem(404, "");
    server.delete(BY_NAME).problem(404, "");
    let id = server.publish(merged(post("private"), json!({"audience": {"to": ["user:a"]}})));
    server.get(BY_NAME).problem(404, "");
    assert_eq!(server.get(&format!("{BY_NAME}&viewer=a")).expect(200)["id"], id);
    server.get("/v1/activities?actor=b").problem(422, "foreign_id");

    server.delete(BY_NAME).expect(204);
    server.delete(BY_NAME).expect(204);
    assert_eq!(server.read(&id, Some("b")), None);
}

#[test]
fn a_replayed_create_stays_deleted() {
    let mut server = Server::start();
    let dated = merged(post("once"), json!({"time": ago(60)}));
    server.retract(&server.publish(dated.clone()));
    server.restart();

    let future = merged(post("once"), json!({"time": from_now(3600)}));
    for replay in [post("once"), dated, future] {
        server.post("/v1/activities", replay.clone()).problem(410, "deleted");
        let other = json!({"actor": "c", "kind": "post"});
        let batch = server.post("/v1/activities/batch", json!({"items": [replay, other]}));
        assert_eq!(strings(&batch.expect(200)["items"], "/actor"), ["c"]);
    }
    assert_eq!(server.home("b").ids(), NOTHING);
}

#[test]
fn a_time_after_the_deletion_creates_a_new_activity() {
    let server = Server::start();
    let old = server.publish(merged(post("old"), json!({"topics": ["old"]})));
    server.retract(&old);
    let after = now_ms() + 5;
    wait_until("the deletion is in the past", || now_ms() > after);

    let again = merged(post("new"), json!({"time": spell_time(after)}));
    let new = server.publish(again.clone());
    assert_ne!(new, old);
    assert_eq!(server.read(&old, Some("b")), None);
    assert_eq!(server.get(BY_NAME).expect(200)["topics"], json!([]));

    server.delete(BY_NAME).expect(204);
    server.post("/v1/activities", again).problem(410, "deleted");
}

#[test]
fn concurrent_sends_create_one_activity() {
    let server = Server::start();
    let replies = in_parallel(12, |n| server.post("/v1/activities", post(&n.to_string())));
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 1, "{replies:?}");
    let ids = server.home("b").ids();
    assert_eq!(ids.len(), 1);
    assert!(replies.iter().all(|reply| reply.json()["id"] == ids[0]), "{replies:?}");
}

#[test]
fn the_later_of_two_in_one_batch_wins() {
    let server = Server::start();
    let ids = server.publish_all([post("first"), post("second")]);
    assert_eq!(ids[0], ids[1]);
    assert_eq!(server.home("b").texts(), ["second"]);
    assert_eq!(server.profile("b")["counts"]["activities"], 1);
}
