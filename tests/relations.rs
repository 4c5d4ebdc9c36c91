//! Follows, blocks, mutes and lists.

use crate::harness::*;

#[test]
fn a_follow_brings_the_whole_history_and_an_unfollow_takes_it_away() {
    let server = Server::start();
    let history = server.say_many("b", 40);
    assert_eq!(server.home("a").ids(), NOTHING);
    server.follow("a", "b");
    assert_eq!(server.home("a").ids(), history);
    server.unfollow("a", "b");
    assert_eq!(server.home("a").ids(), NOTHING);
}

#[test]
fn unfollow_keeps_posts_that_arrive_through_another_way() {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("a", "group");
    let audience = json!({"audience": {"to": ["public", "feed:group"]}});
    server.say_with("b", "b's", audience.clone());
    server.say_with("c", "c's", audience);
    server.say("b", "b's own");
    assert_eq!(server.home("a").texts(), ["b's own", "c's", "b's"]);

    server.unfollow("a", "group");
    assert_eq!(server.home("a").texts(), ["b's own", "b's"]);
    server.follow("a", "group");
    server.unfollow("a", "b");
    assert_eq!(server.home("a").texts(), ["c's", "b's"]);
}

#[test]
fn every_relation_is_idempotent_and_can_be_listed() {
    let server = Server::start();
    for relation in ["following", "blocks", "mutes", "lists/close"] {
        server.unrelate("a", relation, "b");
        for target in ["b", "c", "b"] {
            server.relate("a", relation, target);
        }
        assert_eq!(
            server.listing("a", relation).with("limit", 1).users(),
            ["c", "b"],
            "{relation}"
        );
        for target in ["b", "c", "b"] {
            server.unrelate("a", relation, target);
        }
        assert_eq!(server.listing("a", relation).users(), NOTHING, "{relation}");
    }
}

#[test]
fn following_blocking_or_muting_oneself_does_nothing() {
    let server = Server::start();
    server.say("a", "mine");
    for relation in ["following", "blocks", "mutes"] {
        server.relate("a", relation, "a");
        assert_eq!(server.listing("a", relation).users(), NOTHING);
        assert_eq!(server.home("a").texts(), ["mine"]);
    }
    let counts = json!({"followers": 0, "following": 0, "activities": 1});
    assert_eq!(server.profile("a")["counts"], counts);
}

#[test]
fn a_block_ends_both_follows_and_refuses_new_ones() {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("b", "a");
    server.say("b", "hello");
    server.relate("a", "blocks", "b");
    server.put_empty("/v1/users/a/following/b").problem(409, "block");
    server.put_empty("/v1/users/b/following/a").problem(409, "block");

    server.unrelate("a", "blocks", "b");
    for user in ["a", "b"] {
        assert_eq!(server.listing(user, "following").users(), NOTHING);
        assert_eq!(server.profile(user)["counts"]["followers"], 0);
    }
    assert_eq!(server.home("a").ids(), NOTHING);
    server.follow("a", "b");
    assert_eq!(server.home("a").texts(), ["hello"]);
}

#[test]
fn a_follow_that_races_with_a_block_never_survives_it() {
    let server = Server::start();
    in_parallel(16, |n| {
        for round in 0..5 {
            let fan = format!("fan-{}-{round}", n / 2);
            if n % 2 == 0 {
                server.relate("b", "blocks", &fan);
            } else {
                let reply = server.put_empty(&format!("/v1/users/{fan}/following/b"));
                assert!(matches!(reply.status, 204 | 409), "{reply:?}");
            }
        }
    });
    assert_eq!(server.listing("b", "followers").users(), NOTHING);
    assert_eq!(server.profile("b")["counts"]["followers"], 0);
}

#[test]
fn a_mute_empties_only_the_home() {
    let server = Server::start();
    server.follow("a", "b");
    server.say("b", "public");
    server.say_to("b", "user:a", "direct");
    server.relate("a", "mutes", "b");
    assert_eq!(server.home("a").ids(), NOTHING);
    assert_eq!(server.activities_of("b").with("viewer", "a").texts(), ["direct", "public"]);
    assert_eq!(server.listing("b", "followers").users(), ["a"]);

    server.say("b", "meanwhile");
    server.unrelate("a", "mutes", "b");
    assert_eq!(server.home("a").texts(), ["meanwhile", "direct", "public"]);
}

#[test]
fn a_hidden_activity_stays_out_of_that_readers_home_only() {
    let mut server = Server::start();
    server.follow("a", "b");
    let id = server.say("b", "dull");
    server.put(&format!("/v1/users/a/hidden/{id}"), json!({"less_like_this": true})).expect(204);
    server.edit(&id, json!({"weight": 10}));
    server.kill_and_restart();
    assert_eq!(server.home("a").with("view", "top").ids(), NOTHING);
    assert_eq!(server.home("b").texts(), ["dull"]);
    assert!(server.read(&id, Some("a")).is_some());

    server.unrelate("a", "hidden", &id);
    assert_eq!(server.home("a").texts(), ["dull"]);
}

#[test]
fn follows_are_listed_newest_first_with_profiles_times_and_closeness() {
    let server = Server::start();
    server.set_profile("old", json!({"name": "Old Friend"}));
    server.follow("a", "new");
    let details = json!({"time": "2020-01-01T00:00:00.001Z", "closeness": 0.9});
    server.put("/v1/users/a/following/old", details.clone()).expect(204);
    // Following again, without a body, changes nothing.
    server.follow("a", "old");

    let page = server.listing("a", "following").page();
    assert_eq!(strings(&page.0["items"], "/user"), ["new", "old"]);
    assert_eq!(page.items()[1], merged(details, json!({"user": "old"})));
    assert_eq!(page.0["users"]["old"]["name"], "Old Friend");
    server.put("/v1/users/a/following/b", json!({"closeness": 1.5})).problem(422, "closeness");
}

#[test]
fn followers_with_one_time_are_each_listed_once() {
    let server = Server::start();
    let fans: Vec<_> = (0..75).map(|n| format!("fan-{n}")).collect();
    let time = ago(60);
    let items: Vec<_> =
        fans.iter().map(|fan| json!({"user": fan, "target": "b", "time": time})).collect();
    server.post("/v1/follows/batch", json!({"items": items})).expect(200);
    assert_eq!(server.listing("b", "followers").page().items().len(), 30);
    assert_eq!(sorted(server.listing("b", "followers").with("limit", 7).users()), sorted(fans));
}

#[test]
fn a_batch_of_follows_counts_each_outcome_and_is_all_or_none() {
    let server = Server::start();
    server.follow("a", "known");
    server.relate("blocker", "blocks", "a");
    server.say("new", "history");
    assert_eq!(server.home("a").ids(), NOTHING);
    let items = ["new", "new", "known", "a", "blocker"]
        .map(|target| json!({"user": "a", "target": target}));

    server.post("/v1/follows/batch", json!({"items": items})).problem(409, "block");
    assert_eq!(server.listing("a", "following").users(), ["known"]);

    let answer = server.post("/v1/follows/batch", json!({"items": items, "skip_blocked": true}));
    let counts = json!({"added": 1, "existing": 2, "requested": 0, "own": 1, "blocked": 1});
    assert_eq!(answer.expect(200), counts);
    assert_eq!(server.profile("a")["counts"]["following"], 2);
    assert_eq!(server.home("a").texts(), ["history"]);
}
