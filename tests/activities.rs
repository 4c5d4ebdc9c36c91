//! Publishing, reading, editing and deleting single activities and batches.

use crate::harness::*;

#[test]
fn an_actor_and_a_kind_are_enough() {
    let server = Server::start();
    let before = now_ms();
    let created = server.post("/v1/activities", json!({"actor": "b", "kind": "wave"})).expect(201);
    assert!((before..=now_ms()).contains(&parse_time(&created["time"])), "{created}");

    let id = string(&created["id"]);
    let expected = json!({
        "id": id, "actor": "b", "kind": "wave", "time": created["time"],
        "weight": 1.0, "topics": [], "data": {},
    });
    assert_eq!(server.read(&id, None), Some(expected));
    assert_eq!(created["audience"]["to"], json!(["public"]));
}

#[test]
fn every_field_comes_back_and_survives_a_restart() {
    let mut server = Server::start();
    let sent = json!({
        "actor": "ann", "kind": "post", "time": "2020-01-02T12:00:00.123Z",
        "foreign_id": "post-17",
        "audience": {"to": ["followers", "user:cy"], "except": ["user:bob"]},
        "merge": {"key": "album-4", "mode": "replace"},
        "weight": 0.1, "topics": ["Music", "爵士"], "expires": "2100-01-03T12:00:00.456Z",
        "data": {"text": "<b>\"é\"\n\u{0}😀", "nested": [{"null": null}, 1.5, true]},
    });
    let created = server.post("/v1/activities", sent.clone()).expect(201);
    let id = string(&created["id"]);
    let mut expected = sent;
    expected["id"] = json!(id);
    assert_eq!(created, expected);

    for _ in 0..2 {
        assert_eq!(server.read(&id, Some("ann")).unwrap(), expected);
        assert_eq!(server.home("ann").items()[0]["activity"], expected);
        server.restart();
    }
}

#[test]
fn numbers_in_data_keep_every_digit() {
    let server = Server::start();
    let numbers = ["123456789012345678901234567890", "9007199254740993", "0.10000000000000000555"];
    let body = format!(r#"{{"actor":"b","kind":"post","data":{{"n":[{}]}}}}"#, numbers.join(","));
    let created = server.request("POST", "/v1/activities").body("application/json", body).send();
    let path = format!("/v1/activities/{}", string(&created.json()["id"]));
    let edited = server.patch(&path, json!({"data": {"other": 1}}));
    server.drop_caches("cold");
    for reply in [created, edited, server.get(&path), server.home("b").reply()] {
        assert!(numbers.iter().all(|number| reply.text().contains(number)), "{reply:?}");
    }
}

#[test]
fn every_id_is_a_string_that_javascript_cannot_round() {
    let server = Server::start();
    let big = 9_007_199_254_740_993_u64;
    server.post("/v1/follows/batch", json!({"items": [{"user": 1, "target": big}]})).expect(200);
    let original = server.publish(json!({"actor": big, "kind": "post"}));
    let share = server.share("1", &original);

    let item = &server.home("1").items()[0];
    assert_eq!(item["activity"]["id"], json!(share));
    assert_eq!(item["activity"]["refers_to"], json!(original));
    assert_eq!(item["original"]["actor"], "9007199254740993");
    assert_eq!(item["group"]["ids"], json!([share, original]));
    assert_eq!(item["group"]["actors"], json!(["1", "9007199254740993"]));
    assert_eq!(server.listing("1", "following").users(), ["9007199254740993"]);
}

#[test]
fn times_with_any_offset_read_back_in_utc_to_the_millisecond() {
    let server = Server::start();
    for (sent, expected) in [
        ("2020-06-01T08:00:00+08:00", "2020-06-01T00:00:00Z"),
        ("2020-05-31T18:30:00-05:30", "2020-06-01T00:00:00Z"),
        ("2020-06-01t00:00:00.1234z", "2020-06-01T00:00:00.123Z"),
        ("1969-07-20T20:17:40Z", "1969-07-20T20:17:40Z"),
    ] {
        let id = server.say_with("b", "dated", json!({"time": sent}));
        let time = &server.read(&id, None).unwrap()["time"];
        assert!(string(time).ends_with('Z'), "{time}");
        assert_eq!(parse_time(time), parse_time(&json!(expected)), "{sent}");
    }
    assert_eq!(server.home("b").ids().len(), 4);
}

#[test]
fn a_future_time_becomes_now() {
    let server = Server::start();
    let early = server.say_with("b", "from the future", json!({"time": from_now(86_400)}));
    assert!(parse_time(&server.read(&early, None).unwrap()["time"]) <= now_ms());
    let later = server.say("b", "later");
    assert_eq!(server.home("b").ids(), [later, early]);
}

#[test]
fn a_patch_merges_and_null_resets() {
    let server = Server::start();
    let id = server.publish(json!({
        "actor": "b", "kind": "post", "weight": 3, "topics": ["a", "b"], "expires": from_now(3600),
        "merge": {"key": "k", "mode": "replace"},
        "audience": {"to": ["followers"], "except": ["user:x"]},
        "data": {"keep": 1, "drop": 2, "deep": {"keep": 1, "change": 2}, "list": [1, 2]},
    }));
    let before = server.read(&id, Some("b")).unwrap();

    let patch = json!({
        "topics": ["c"], "merge": {"key": "other"}, "audience": {"to": ["friends"]},
        "data": {"drop": null, "deep": {"change": 3}, "list": [3], "new": {"gone": null}},
    });
    let request = server.request("PATCH", &format!("/v1/activities/{id}"));
    let edited = request.body("application/merge-patch+json", patch.to_string()).send().expect(200);
    let mut expected = before;
    expected["topics"] = json!(["c"]);
    expected["merge"]["key"] = json!("other");
    expected["audience"]["to"] = json!(["friends"]);
    expected["data"] = json!({"keep": 1, "deep": {"keep": 1, "change": 3}, "list": [3], "new": {}});
    assert_eq!(edited, expected);
    assert_eq!(server.read(&id, Some("b")).unwrap(), expected);

    let nulls = json!({
        "weight": null, "topics": null, "expires": null, "merge": null, "audience": null, "data": null,
    });
    server.edit(&id, nulls);
    let reset = json!({
        "id": id, "actor": "b", "kind": "post", "time": expected["time"],
        "weight": 1.0, "topics": [], "data": {},
    });
    assert_eq!(server.read(&id, None), Some(reset));
}

#[test]
fn a_patch_cannot_change_what_is_fixed() {
    let server = Server::start();
    let other = server.say("c", "other");
    let id = server.say("b", "fixed");
    let before = server.read(&id, Some("b"));
    for (field, value) in [
        ("actor", json!("c")),
        ("kind", json!("photo")),
        ("time", json!(ago(60))),
        ("foreign_id", json!("new")),
        ("refers_to", json!(other)),
        ("audiance", json!({"to": ["friends"]})),
        ("weight", json!(11)),
    ] {
        let patch = json!({field: value, "data": {"text": "changed"}});
        server.patch(&format!("/v1/activities/{id}"), patch).problem(422, field);
    }
    assert_eq!(server.read(&id, Some("b")), before);
}

#[test]
fn concurrent_patches_of_different_fields_all_hold() {
    let server = Server::start();
    let id = server.say("b", "busy");
    in_parallel(8, |writer| {
        for round in 0..5 {
            server.edit(&id, json!({"data": {format!("{writer}-{round}"): true}}));
        }
    });
    assert_eq!(server.read(&id, None).unwrap()["data"].as_object().unwrap().len(), 41);
}

#[test]
fn an_edit_keeps_its_place_and_reaches_cached_pages() {
    let server = Server::start();
    server.follow("a", "b");
    let first = server.say("b", "first");
    server.say("b", "second");
    assert_eq!(server.home("a").texts(), ["second", "first"]);
    server.edit(&first, json!({"data": {"text": "edited"}}));
    assert_eq!(server.home("a").texts(), ["second", "edited"]);
}

#[test]
fn a_deleted_activity_is_gone_for_everyone_and_for_good() {
    let server = Server::start();
    server.follow("a", "b");
    let id = server.say("b", "regret");
    assert_eq!(server.home("a").texts(), ["regret"]);

    server.retract(&id);
    server.retract(&id);
    let path = format!("/v1/activities/{id}");
    let revival = server.patch(&path, json!({"data": {"text": "back"}}));
    assert!(matches!(revival.status, 404 | 410), "{revival:?}");
    assert_eq!(server.read(&id, Some("b")), None);
    for feed in [server.home("a"), server.home("b"), server.activities_of("b")] {
        assert_eq!(feed.ids(), NOTHING);
    }
}

#[test]
fn an_id_that_never_existed_is_a_404() {
    let server = Server::start();
    for id in ["12345", "0", "-1", "nonsense", "99999999999999999999999999"] {
        let path = format!("/v1/activities/{id}");
        server.get(&path).problem(404, "");
        server.delete(&path).problem(404, "");
        server.patch(&path, json!({"weight": 2})).problem(404, "");
    }
}

#[test]
fn an_activity_leaves_every_read_when_it_expires() {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("fan", "c");
    let id = server.say_with("b", "story", json!({"expires": from_now(3600)}));
    let share = server.share("c", &id);
    assert_eq!(server.home("a").texts(), ["story"]);
    assert_eq!(server.home("fan").ids(), [share.as_str()]);

    let expires = now_ms() + 700;
    server.edit(&id, json!({"expires": spell_time(expires)}));
    // Whatever these reads cache must not outlive the activity.
    server.home("a").ids();
    server.home("fan").ids();
    wait_until("the activity has expired", || now_ms() > expires);
    for feed in [server.home("a"), server.home("b"), server.home("fan"), server.activities_of("b")]
    {
        assert_eq!(feed.ids(), NOTHING);
    }
    assert_eq!(server.read(&id, Some("b")), None);
    assert_eq!(server.read(&share, None), None);
}

#[test]
fn a_batch_answers_in_order_and_later_items_sort_first() {
    let server = Server::start();
    let items: Vec<_> =
        (0..5).map(|n| json!({"actor": "b", "kind": "post", "data": {"n": n}})).collect();
    let answer = server.post("/v1/activities/batch", json!({"items": items})).expect(200);
    for n in 0..5 {
        assert_eq!(answer["items"][n]["data"]["n"], n);
    }
    assert_eq!(server.home("b").ids(), reversed(strings(&answer["items"], "/id")));
    let empty = server.post("/v1/activities/batch", json!({"items": []})).expect(200);
    assert_eq!(empty, json!({"items": []}));
}

#[test]
fn a_batch_with_one_bad_item_stores_nothing_and_names_the_item() {
    let server = Server::start();
    let kept = server.say_with("b", "kept", json!({"foreign_id": "kept"}));
    let good = json!({"actor": "b", "kind": "post", "foreign_id": "new"});
    let update =
        json!({"actor": "b", "kind": "post", "foreign_id": "kept", "data": {"text": "no"}});
    for bad in [
        json!({"actor": "b", "kind": "post", "weight": -1}),
        json!({"actor": "b", "kind": "share", "refers_to": "12345"}),
    ] {
        let batch = json!({"items": [good, update, bad]});
        server.post("/v1/activities/batch", batch).problem(422, "items[2]");
    }
    assert_eq!(server.home("b").ids(), [kept]);
    assert_eq!(server.home("b").texts(), ["kept"]);
    server.publish(good);
}

#[test]
fn a_refused_write_does_not_fail_those_committed_with_it() {
    let server = Server::start();
    server.relate("b", "blocks", "pest");
    in_parallel(8, |writer| {
        for _ in 0..15 {
            if writer % 2 == 0 {
                server.say("b", "good");
            } else {
                server.put_empty("/v1/users/pest/following/b").problem(409, "block");
            }
        }
    });
    assert_eq!(server.home("b").ids().len(), 60);
}

#[test]
fn an_activity_that_is_edited_without_pause_fails_nobodys_page() {
    let server = Server::start();
    server.follow("a", "b");
    let id = server.say("b", "score");
    server.say_many("b", 20);
    let home = server.unsynced().home("a");
    std::thread::scope(|scope| {
        let edit =
            |n| (0..60).for_each(|m| drop(server.edit(&id, json!({"data": {"score": [n, m]}}))));
        let editors = scope.spawn(move || in_parallel(6, edit));
        wait_until("the editors finish", || {
            for view in ["latest", "top"] {
                assert_eq!(home.with("view", view).with("template", "text").page().ids().len(), 21);
            }
            editors.is_finished()
        });
    });
}

#[test]
fn words_added_with_a_narrower_audience_never_reach_the_wider_one() {
    let server = Server::start();
    server.follow("a", "b");
    let id = server.say("b", "open");
    let reader = server.unsynced();
    std::thread::scope(|scope| {
        let editor = scope.spawn(|| {
            for (to, text) in [("friends", "secret"), ("public", "open")].repeat(60) {
                server.edit(&id, json!({"audience": {"to": [to]}, "data": {"text": text}}));
            }
        });
        wait_until("the editor finishes", || {
            let single = reader.get(&format!("/v1/activities/{id}"));
            for reply in [single, reader.home("a").with("template", "text").reply()] {
                assert!(!reply.text().contains("secret"), "{reply:?}");
            }
            editor.is_finished()
        });
    });
}

#[test]
fn a_capped_weight_is_left_alone_by_an_edit_that_does_not_name_it() {
    let server = Server::start();
    let app = json!({"name": "quiet", "scopes": ["publish"], "prefix": "q:", "max_weight": 0.5});
    let (_, app) = server.create_app(app);
    for (sent, kept) in
        [(json!({}), 0.5), (json!({"weight": 9}), 0.5), (json!({"weight": 0.1}), 0.1)]
    {
        let id = app.say_with("q:bot", "hello", sent);
        assert_eq!(app.edit(&id, json!({"topics": ["new"]}))["weight"], kept);
        assert_eq!(app.edit(&id, json!({"weight": null}))["weight"], 0.5);
    }
}
