//! What a reader may rely on while fan-out lags, and what writers get when it lags too far.

use crate::harness::*;

/// `a` follows `b`, and is an active reader.
fn active_follower(builder: ServerBuilder) -> Server {
    let server = builder.start();
    server.follow("a", "b");
    assert_eq!(server.home("a").ids(), NOTHING);
    server
}

#[test]
fn every_write_answers_with_a_later_position() {
    let server = Server::start();
    let created = server.post("/v1/activities", json!({"actor": "b", "kind": "post"}));
    let activity = format!("/v1/activities/{}", string(&created.json()["id"]));
    let writes = [
        created,
        server.patch(&activity, json!({"weight": 2})),
        server.put_empty(&format!("{activity}/reactions/like/a")),
        server.put("/v1/users/a", json!({"name": "A"})),
        server.put_empty("/v1/users/a/following/b"),
        server.delete("/v1/users/a/following/b"),
        server.post("/v1/follows/batch", json!({"items": [{"user": "a", "target": "c"}]})),
        server.delete(&activity),
    ];
    let positions = writes.each_ref().map(Reply::position);
    assert!(positions.is_sorted_by(|earlier, later| earlier < later), "{positions:?}");
    // A write that changes nothing still says from when its outcome holds.
    assert!(server.delete(&activity).position() >= server.position());
}

#[test]
fn a_read_after_a_position_waits_for_its_fanout_and_gives_up_with_a_503() {
    let server = active_follower(Server::builder());
    server.pause_fanout();
    server.say("b", "queued");
    let refused = server.home("a").reply();
    assert!(refused.header("Retry-After").is_some(), "{refused:?}");
    refused.problem(503, "");

    server.resume_fanout();
    assert_eq!(server.home("a").texts(), ["queued"]);
    let home = server.home("a");
    home.request().header("Feedloom-After", "soon").send().problem(400, "Feedloom-After");
}

#[test]
fn followers_see_a_new_activity_without_asking_to_wait() {
    let server = active_follower(Server::builder());
    server.say("b", "news");
    wait_until("the follower has it", || server.unsynced().home("a").texts() == ["news"]);
}

#[test]
fn a_writer_sees_its_own_write_while_fanout_is_held() {
    let server = active_follower(Server::builder());
    assert_eq!(server.home("b").ids(), NOTHING);
    server.pause_fanout();
    let client = server.unsynced();
    let id = client.say("b", "mine");
    assert_eq!(client.home("b").texts(), ["mine"]);
    assert_eq!(client.activities_of("b").texts(), ["mine"]);
    client.react("b", "like", &id);
    assert_eq!(client.home("b").items()[0]["counts"], json!({"like": 1}));
}

#[test]
fn every_removal_holds_at_once_while_fanout_is_held() {
    let server = Server::start();
    let actors = ["deleted", "narrowed", "unfollowed", "blocking", "muted", "hidden", "kept"];
    let ids = actors.map(|actor| {
        server.follow("a", actor);
        server.say(actor, actor)
    });
    assert_eq!(server.home("a").ids().len(), 7);
    server.pause_fanout();

    let client = server.unsynced();
    client.say_many("stranger", 50);
    client.retract(&ids[0]);
    client.edit(&ids[1], json!({"audience": {"to": ["friends"]}}));
    client.unfollow("a", "unfollowed");
    client.relate("blocking", "blocks", "a");
    client.relate("a", "mutes", "muted");
    client.relate("a", "hidden", &ids[5]);
    assert_eq!(client.home("a").texts(), ["kept"]);
}

#[test]
fn the_last_of_racing_follows_decides_and_nothing_repeats() {
    let server = active_follower(Server::builder());
    let client = server.unsynced();
    let mut ids = Vec::new();
    for ends_following in [true, false, true] {
        server.pause_fanout();
        for follows in [true, false, ends_following] {
            ids.push(client.say("b", "queued"));
            if follows {
                client.follow("a", "b")
            } else {
                client.unfollow("a", "b")
            }
            client.home("a").page();
        }
        server.resume_fanout();
        let expected = if ends_following { reversed(&ids) } else { Vec::new() };
        assert_eq!(server.home("a").ids(), expected);
    }
}

#[test]
fn cursors_made_while_fanout_is_held_miss_nothing() {
    let server = active_follower(Server::builder());
    server.pause_fanout();
    let client = server.unsynced();
    let ids = [client.say("b", "queued"), client.say("a", "own")];
    let page = client.home("a").page();
    server.resume_fanout();
    assert_eq!(
        sorted([page.ids(), server.home("a").at(&page.newer()).ids()].concat()),
        sorted(ids)
    );
}

#[test]
fn past_the_lag_limit_publishers_get_429_and_everything_else_goes_on() {
    let server = active_follower(Server::builder().set("max-lag", 20));
    let doomed = server.say("b", "doomed");
    assert_eq!(server.home("a").texts(), ["doomed"]);
    server.pause_fanout();

    let client = server.unsynced();
    let mut accepted = Vec::new();
    let refusal = loop {
        let reply = client.post("/v1/activities", json!({"actor": "b", "kind": "post"}));
        if reply.status != 201 {
            break reply;
        }
        accepted.push(string(&reply.json()["id"]));
        assert!(accepted.len() <= 21, "the lag limit was ignored");
    };
    assert!(accepted.len() >= 20, "refused after {}", accepted.len());
    assert!(refusal.header("Retry-After").unwrap().parse::<u32>().unwrap() >= 1);
    refusal.problem(429, "");
    assert_eq!(server.metric("feedloom_fanout_lag"), accepted.len() as f64);

    client.retract(&doomed);
    client.relate("b", "blocks", "pest");
    assert!(!client.home("a").ids().contains(&doomed));

    server.resume_fanout();
    assert_eq!(server.home("a").ids(), reversed(accepted));
    assert_eq!(server.metric("feedloom_fanout_lag"), 0.0);
    server.say("b", "welcome again");
}
