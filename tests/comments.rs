//! Comments: adding, paging, who sees them, and who may delete them.

use crate::harness::*;

fn path(id: &str) -> String {
    format!("/v1/activities/{id}/comments")
}

fn texts(feed: &Feed) -> Vec<String> {
    strings(&feed.items().into(), "/text")
}

fn count(server: &Server, id: &str) -> Value {
    server.get(&format!("/v1/counts?ids={id}")).expect(200)["items"][id]["comment"].take()
}

#[test]
fn comments_are_paged_oldest_first_counted_and_kept() {
    let mut server = Server::start();
    server.set_profile("b", json!({"name": "Bea"}));
    let id = server.say("a", "post");
    let body = json!({"user": "b", "text": "<b>one</b>\n\u{0}", "data": {"n": u64::MAX}});
    let first = server.post(&path(&id), body.clone()).expect(201);
    assert_eq!(first, merged(body, json!({"id": string(&first["id"]), "time": first["time"]})));
    let second = server.comment("c", &id, "two");
    server.comment("b", &id, "three");
    server.kill_and_restart();

    let feed = Feed::new(&server, &path(&id)).with("limit", 2);
    let page = feed.page();
    assert_eq!(page.items()[0], first);
    assert_eq!(page.0["users"], json!({"b": {"name": "Bea"}}));
    assert_eq!(texts(&feed)[1..], ["two", "three"]);
    assert_eq!(count(&server, &id), 3);

    for _ in 0..2 {
        server.delete(&format!("{}/{second}", path(&id))).expect(204);
    }
    assert_eq!((texts(&feed).len(), feed.page().next()), (2, None));
    assert_eq!(count(&server, &id), 2);
}

#[test]
fn comments_obey_the_activity_s_visibility() {
    let server = Server::start();
    server.follow("b", "a");
    let id = server.say_to("a", "followers", "post");
    server.comment("b", &id, "seen");
    server.post(&path(&id), json!({"user": "c", "text": "no"})).problem(404, "activity");
    let feed = Feed::new(&server, &path(&id));
    assert_eq!(texts(&feed.with("viewer", "b")), ["seen"]);
    feed.reply().problem(404, "activity");
    feed.with("viewer", "c").reply().problem(404, "activity");
    server.retract(&id);
    feed.with("viewer", "a").reply().problem(404, "activity");
}

#[test]
fn blocks_and_suspension_hide_comments_and_pages_stay_full() {
    let server = Server::start();
    let (app_id, app) = server.first_party_app("second");
    let id = server.say("a", "post");
    for (user, text) in [("b", "1"), ("x", "x"), ("y", "y"), ("x", "x"), ("b", "2"), ("y", "y")] {
        server.comment(user, &id, text);
    }
    app.comment("b", &id, "3");
    server.relate("r", "blocks", "x");
    server.relate("y", "blocks", "r");
    let feed = Feed::new(&server, &path(&id)).with("viewer", "r").with("limit", 2);
    assert_eq!(strings(&feed.page().0["items"], "/text"), ["1", "2"]);
    assert_eq!(texts(&feed), ["1", "2", "3"]);
    server.patch(&format!("/v1/apps/{app_id}"), json!({"suspended": true})).expect(200);
    assert_eq!(feed.page().next(), None);
}

#[test]
fn only_the_author_or_the_actor_deletes_a_comment() {
    let server = Server::start();
    let (id, other) = (server.say("a", "post"), server.say("c", "other"));
    let own = server.signed_in("b").post(&path(&id), json!({"text": "mine"})).expect(201);
    assert_eq!(own["user"], "b");
    server.signed_in("c").post(&path(&id), json!({"user": "b", "text": "x"})).problem(403, "token");
    let (one, two) = (string(&own["id"]), server.comment("b", &id, "two"));

    let delete = |client: Client, id, comment| client.delete(&format!("{}/{comment}", path(id)));
    delete(server.signed_in("c"), &id, &one).problem(403, "author");
    delete(server.signed_in("c"), &other, &one).problem(404, "comment");
    let (_, third_party) = server.create_app(json!({"name": "third", "scopes": ["publish"]}));
    third_party.post(&path(&id), json!({"user": "b", "text": "x"})).problem(403, "granted");
    server.relate("b", "grants", "third");
    delete(third_party, &id, &one).problem(403, "app");
    delete(server.signed_in("b"), &id, &one).expect(204);
    delete(server.signed_in("a"), &id, &two).expect(204);
    assert_eq!(count(&server, &id), Value::Null);
}

#[test]
fn a_retried_comment_is_added_once() {
    let server = Server::start();
    let id = server.say("a", "post");
    let send = |text: &str| {
        let request = server.request("POST", &path(&id)).header("Idempotency-Key", "k");
        request.json(json!({"user": "b", "text": text})).send()
    };
    let answers = in_parallel(4, |_| send("once").expect(201));
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    send("other").problem(422, "Idempotency-Key");
    assert_eq!(count(&server, &id), 1);
}

#[test]
fn a_bad_comment_is_refused_with_its_cause() {
    let server = Server::start();
    let path = path(&server.say("a", "post"));
    for (body, status, cause) in [
        (json!({"text": "x"}), 422, "user"),
        (json!({"user": "b"}), 422, "text"),
        (json!({"user": "b", "text": " "}), 422, "text"),
        (json!({"user": "b", "text": "x", "data": [1]}), 422, "data"),
        (json!({"user": "b", "text": "x", "txet": 1}), 422, "txet"),
        (json!({"user": "b", "text": "x".repeat(16_385)}), 413, "16 KiB"),
    ] {
        server.post(&path, body).problem(status, cause);
    }
    server.post(&path, json!({"user": "b", "text": "x".repeat(16_384)})).expect(201);
    server.get(&format!("{path}?cursor=x")).problem(400, "cursor");
    server.delete(&format!("{path}/x")).problem(404, "comment");
}

#[test]
fn retention_takes_comments_and_notifications() {
    let mut server = Server::start();
    let id = server.say("a", "post");
    let comment = server.comment("b", &id, "gone soon");
    server.follow("b", "a");
    assert_eq!(server.listing("a", "inbox").items().len(), 2);
    server.reconfigure(|settings| settings.set("retention", "1ms"));
    server.restart();
    wait_until("the inbox is empty", || server.listing("a", "inbox").items().is_empty());
    server.delete(&format!("{}/{comment}", path(&id))).problem(404, "comment");
}
