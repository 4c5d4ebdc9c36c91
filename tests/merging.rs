//! Merge keys: `group` folds activities into one item, `replace` shows only the newest.

use crate::harness::*;

fn keyed(key: &str, mode: &str) -> Value {
    json!({"merge": {"key": key, "mode": mode}})
}

#[test]
fn one_key_folds_into_one_item_led_by_its_newest_member() {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("a", "c");
    let first = server.say_with("b", "first", keyed("album", "group"));
    server.say("b", "alone");
    let second = server.say_with("c", "second", keyed("album", "group"));
    let third = server.say_with("b", "third", json!({"merge": {"key": "album"}}));

    assert_eq!(server.home("a").with("limit", 1).texts(), ["third", "alone"]);
    let group = json!({"count": 3, "actors": ["b", "c"], "ids": [third, second, first]});
    assert_eq!(server.home("a").items()[0]["group"], group);

    server.retract(&third);
    server.edit(&first, json!({"merge": null}));
    assert_eq!(server.home("a").texts(), ["second", "alone", "first"]);
}

#[test]
fn keys_are_scoped_to_the_app_and_the_kind() {
    let server = Server::start();
    let (_, app) = server.first_party_app("other");
    for mode in ["group", "replace"] {
        server.say_with(mode, "post", keyed("key", mode));
        server.say_with(mode, "other key", keyed("Key", mode));
        server.say_with(mode, "other kind", merged(keyed("key", mode), json!({"kind": "note"})));
        app.say_with(mode, "other app", keyed("key", mode));
        assert_eq!(server.home(mode).texts(), ["other app", "other kind", "other key", "post"]);
    }
}

#[test]
fn a_key_cannot_be_made_to_group_with_a_share() {
    let server = Server::start();
    let original = server.say("b", "original");
    server.share("c", &original);
    server.say_with("b", "intruder", keyed(&original, "group"));
    assert_eq!(server.home("b").texts(), ["intruder", "original"]);
}

#[test]
fn replace_shows_each_actors_newest_in_home_only() {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("a", "c");
    let old = server.say_with("b", "old", keyed("status", "replace"));
    server.say_with("c", "c's", keyed("status", "replace"));
    server.say_with("b", "new", keyed("status", "replace"));
    server.say_with("b", "dated", merged(keyed("status", "replace"), json!({"time": ago(7200)})));

    assert_eq!(server.home("a").texts(), ["new", "c's"]);
    assert_eq!(server.home("a").ids().len(), 2);
    assert_eq!(server.activities_of("b").texts(), ["new", "old", "dated"]);
    assert!(server.read(&old, Some("a")).is_some());
}

#[test]
fn replace_falls_back_to_the_newest_that_the_reader_may_see() {
    let server = Server::start();
    server.follow("a", "b");
    server.say_with("b", "old", keyed("status", "replace"));
    let new = server.say_with("b", "new", keyed("status", "replace"));
    let private = json!({"audience": {"to": ["friends"]}});
    server.say_with("b", "private", merged(keyed("status", "replace"), private));
    assert_eq!(server.home("a").texts(), ["new"]);
    assert_eq!(server.home("b").texts(), ["private"]);

    server.retract(&new);
    assert_eq!(server.home("a").texts(), ["old"]);
    server.follow("b", "a");
    assert_eq!(server.home("a").texts(), ["private"]);
}

#[test]
fn replace_reaches_across_windows_and_below_the_timeline() {
    let server = Server::builder().set("timeline-depth", 50).start();
    server.follow("a", "b");
    let old = server.say_with("b", "old", keyed("status", "replace"));
    server.say_many("b", 450);
    server.say_with("b", "new", keyed("status", "replace"));
    for view in ["latest", "top"] {
        let ids = server.home("a").with("view", view).with("limit", 100).ids();
        assert_eq!((ids.len(), ids.contains(&old)), (451, false), "{view}");
        server.drop_caches("cold");
    }
}

#[test]
fn a_group_larger_than_a_window_loses_and_repeats_no_member() {
    let server = Server::start();
    let photo = merged(json!({"actor": "b", "kind": "photo"}), keyed("album", "group"));
    let ids = server.publish_all(vec![photo; 450]);
    assert_eq!(server.home("b").with("limit", 1).ids(), reversed(ids.clone()));
    assert_eq!(server.home("b").ids(), reversed(ids));
}
