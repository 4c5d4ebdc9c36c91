//! Reactions, and the counts of activities and users.

use crate::harness::*;

/// The counts of one activity, after checking that its page item says the same.
#[track_caller]
fn counts(server: &Server, id: &str) -> Value {
    let counts = server.get(&format!("/v1/counts?ids={id}")).expect(200)["items"][id].take();
    let items = server.activities_of("b").items();
    assert_eq!(items.iter().find(|item| item["activity"]["id"] == id).unwrap()["counts"], counts);
    counts
}

#[test]
fn a_user_reacts_once_per_kind_and_can_undo_it() {
    let server = Server::start();
    let id = server.say("b", "hello");
    assert_eq!(counts(&server, &id), json!({}));
    for (user, kind) in [("a", "like"), ("a", "like"), ("a", "wow"), ("c", "like")] {
        server.react(user, kind, &id);
    }
    assert_eq!(counts(&server, &id), json!({"like": 2, "wow": 1}));
    for (user, kind) in [("a", "wow"), ("a", "wow"), ("never", "like")] {
        server.unreact(user, kind, &id);
    }
    assert_eq!(counts(&server, &id), json!({"like": 2}));
}

#[test]
fn up_and_down_exclude_each_other() {
    let server = Server::start();
    let id = server.say("b", "divisive");
    for kind in ["like", "up", "down"] {
        server.react("a", kind, &id);
    }
    assert_eq!(counts(&server, &id), json!({"like": 1, "down": 1}));
    in_parallel(8, |n| (0..5).for_each(|_| server.react("a", ["up", "down"][n % 2], &id)));
    let after = counts(&server, &id);
    assert!(
        [json!({"like": 1, "up": 1}), json!({"like": 1, "down": 1})].contains(&after),
        "{after}"
    );
}

#[test]
fn a_page_shows_each_reader_only_their_own_reactions() {
    let server = Server::start();
    let id = server.say("b", "hello");
    server.react("a", "like", &id);
    server.react("c", "wow", &id);
    let page = server.activities_of("b").with("template", "web");
    assert_eq!(page.with("viewer", "a").items()[0]["reactions"], json!(["like"]));
    assert_eq!(page.with("viewer", "c").items()[0]["reactions"], json!(["wow"]));
    assert_eq!(page.items()[0].get("reactions"), None);
}

#[test]
fn only_what_a_user_may_see_takes_their_reaction_or_shows_its_counts() {
    let server = Server::start();
    let public = server.say("b", "public");
    let private = server.say_to("b", "user:a", "private");
    server.react("a", "like", &private);
    server.put_empty(&format!("/v1/activities/{private}/reactions/like/c")).problem(404, "");
    server.put_empty("/v1/activities/12345/reactions/like/c").problem(404, "");

    let counts = Feed::new(&server, "/v1/counts").with("ids", format!("{public},{private},12345"));
    assert_eq!(counts.page().0["items"], json!({&public: {}}));
    let for_a = json!({&public: {}, &private: {"like": 1}});
    assert_eq!(counts.with("viewer", "a").page().0["items"], for_a);

    // Who has lost sight of an activity can still take their reaction back.
    server.edit(&private, json!({"audience": {"to": ["user:b"]}}));
    server.unreact("a", "like", &private);
    assert_eq!(counts.with("viewer", "b").page().0["items"][&private], json!({}));
}

#[test]
fn shares_are_counted_and_cannot_be_faked_by_a_reaction() {
    let server = Server::start();
    let id = server.say("b", "hello");
    let share = server.share("c", &id);
    server.share("d", &share);
    assert_eq!(counts(&server, &id), json!({"share": 2}));
    server.retract(&share);
    server.retract(&share);
    for kind in ["share", "comment"] {
        server.put_empty(&format!("/v1/activities/{id}/reactions/{kind}/a")).problem(422, kind);
    }
    assert_eq!(counts(&server, &id), json!({"share": 1}));
}

#[test]
fn counts_are_exact_under_concurrency_with_caches_dropping_and_after_a_crash() {
    let mut server = Server::start();
    let id = server.say("b", "popular");
    in_parallel(9, |thread| {
        for n in 0..20 {
            if thread == 8 {
                server.drop_caches("warm");
                server.unsynced().activities_of("b").page();
                server.unsynced().profile("b");
                continue;
            }
            // Two threads act for each fan, and quitters undo all that they do.
            let (fan, quitter) = (format!("fan-{}-{n}", thread / 2), format!("quitter-{thread}"));
            server.react(&fan, "like", &id);
            server.follow(&fan, "b");
            if n % 3 == 0 {
                server.react(&quitter, "like", &id);
                server.follow(&quitter, "b");
                server.unreact(&quitter, "like", &id);
                server.unfollow(&quitter, "b");
            }
        }
    });
    for _ in 0..2 {
        assert_eq!(counts(&server, &id), json!({"like": 80}));
        let of_user = json!({"followers": 80, "following": 0, "activities": 1});
        assert_eq!(server.profile("b")["counts"], of_user);
        server.kill_and_restart();
    }
}
