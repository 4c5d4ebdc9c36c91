//! The signals that `top` ranks by, and the explanation of a home.

use serde_json::{Value, json};

use crate::harness::*;

/// `a` follows `b` and `c`.
fn community() -> Server {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("a", "c");
    server
}

/// Which of two activities comes first in `a`'s `top`, which must not depend on any cache.
#[track_caller]
fn first_of<'a>(server: &Server, ids: [&'a str; 2]) -> &'a str {
    let order = || server.home("a").with("view", "top").ids();
    let hot = order();
    server.drop_caches("cold");
    assert_eq!(order(), hot);
    ids.into_iter().min_by_key(|id| hot.iter().position(|shown| shown == id).unwrap()).unwrap()
}

/// One activity of `b`, and a slightly newer one of `c`.
fn rivals(server: &Server, older_fields: Value) -> (String, String) {
    let older = server.say_with("b", "older", merged(json!({"time": ago(600)}), older_fields));
    let newer = server.say_with("c", "newer", json!({"time": ago(60)}));
    assert_eq!(first_of(server, [&older, &newer]), newer);
    (older, newer)
}

fn explain(server: &Server, id: &str, view: &str) -> Value {
    server.get(&format!("/v1/users/a/home/explain?activity={id}&view={view}")).expect(200)
}

fn last_stage(explanation: &Value) -> &Value {
    explanation["stages"].as_array().unwrap().last().unwrap()
}

#[test]
fn a_partners_morning_comes_before_an_acquaintances_last_minute() {
    let server = community();
    let morning = server.say_with("b", "morning", json!({"time": ago(6 * 3600)}));
    let minute = server.say_with("c", "minute", json!({"time": ago(60)}));
    assert_eq!(first_of(&server, [&morning, &minute]), minute);
    server.put("/v1/users/a/following/b", json!({"closeness": 1})).expect(204);
    assert_eq!(first_of(&server, [&morning, &minute]), morning);
}

#[test]
fn reacting_to_an_actor_raises_them_until_it_is_undone() {
    let server = community();
    let past = server.say_with("b", "past", json!({"time": ago(30 * 86_400)}));
    server.say_with("c", "past", json!({"time": ago(30 * 86_400)}));
    let (older, newer) = rivals(&server, json!({}));
    server.react("a", "like", &past);
    assert_eq!(first_of(&server, [&older, &newer]), older);
    server.unreact("a", "like", &past);
    assert_eq!(first_of(&server, [&older, &newer]), newer);
}

#[test]
fn commenting_on_an_actor_raises_them() {
    let server = community();
    let past = server.say_with("b", "past", json!({"time": ago(30 * 86_400)}));
    server.say_with("c", "past", json!({"time": ago(30 * 86_400)}));
    let (older, newer) = rivals(&server, json!({}));
    server
        .post(&format!("/v1/activities/{past}/comments"), json!({"user": "a", "text": "Yes"}))
        .expect(201);
    assert_eq!(first_of(&server, [&older, &newer]), older);
}

#[test]
fn an_old_share_counts_for_less_than_a_new_one() {
    let server = community();
    let affinity_after_sharing = |actor: &str, days: i64| {
        let original = server.say_with(actor, "past", json!({"time": ago(90 * 86_400)}));
        let time = ago(days * 86_400);
        server.publish(json!({"actor": "a", "kind": "share", "refers_to": original, "time": time}));
        explain(&server, &server.say(actor, "now"), "top")["signals"]["affinity"].as_f64().unwrap()
    };
    assert!((affinity_after_sharing("b", 0) - 0.5).abs() < 0.01);
    assert!((affinity_after_sharing("c", 28) - 0.2).abs() < 0.01);
}

#[test]
fn a_declared_interest_raises_its_topic() {
    let server = community();
    let (older, newer) = rivals(&server, json!({"topics": ["music"]}));
    server.set_profile("a", json!({"interests": ["Music"]}));
    assert_eq!(first_of(&server, [&older, &newer]), older);
}

#[test]
fn an_interest_is_learned_from_topics_as_they_now_are() {
    let server = community();
    let (older, newer) = rivals(&server, json!({"topics": ["music"]}));
    let liked = server.say_with("stranger", "tune", json!({"topics": ["music"]}));
    server.react("a", "like", &liked);
    assert_eq!(first_of(&server, [&older, &newer]), older);
    server.edit(&liked, json!({"topics": ["sport"]}));
    assert_eq!(first_of(&server, [&older, &newer]), newer);
}

#[test]
fn what_others_engage_with_rises() {
    let server = community();
    let (older, newer) = rivals(&server, json!({}));
    (0..5).for_each(|fan| server.react(&format!("fan-{fan}"), "like", &older));
    assert_eq!(first_of(&server, [&older, &newer]), older);
}

#[test]
fn less_like_this_hides_one_and_lowers_its_like() {
    let server = community();
    let (older, newer) = rivals(&server, json!({}));
    let unwanted = server.say("c", "unwanted");
    server
        .put(&format!("/v1/users/a/hidden/{unwanted}"), json!({"less_like_this": true}))
        .expect(204);
    assert_eq!(first_of(&server, [&older, &newer]), older);
    assert_eq!(server.home("a").ids(), [newer, older]);
}

#[test]
fn no_actor_fills_a_page() {
    let server = community();
    let quiet = server.say_with("b", "quiet", json!({"time": ago(3600)}));
    server.say_many("c", 50);
    assert!(server.home("a").with("view", "top").with("limit", 5).page().ids().contains(&quiet));
}

#[test]
fn an_explanation_gives_the_place_that_paging_gives() {
    let server = community();
    server.say_many("b", 40);
    server.say_many("c", 40);
    for view in ["latest", "top"] {
        let order = server.home("a").with("view", view).ids();
        for position in [1, 31, 80] {
            let explanation = explain(&server, &order[position - 1], view);
            assert_eq!(
                (&explanation["shown"], &explanation["position"]),
                (&json!(true), &json!(position))
            );
            assert_eq!(explanation["score"].is_number(), view == "top");
        }
    }
}

#[test]
fn an_explanation_names_the_stage_that_stopped_an_activity() {
    let server = community();
    let status = json!({"merge": {"key": "status", "mode": "replace"}});
    let replaced = server.say_with("b", "old", status.clone());
    server.say_with("b", "new", status);
    server.relate("a", "mutes", "c");
    for (id, stage, reason) in [
        (server.say_to("b", "user:z", "private"), "visibility", json!("outside_audience")),
        (server.say("stranger", "far"), "home", json!("not_followed")),
        (server.say("c", "muted"), "home", json!("muted")),
        (replaced, "replace", Value::Null),
        (server.say_with("b", "light", json!({"weight": 0.1})), "filter", Value::Null),
    ] {
        let explanation = explain(&server, &id, "mobile");
        let last = last_stage(&explanation);
        assert_eq!((&last["stage"], &last["reason"]), (&json!(stage), &reason), "{explanation}");
        assert_eq!((&last["passed"], &explanation["shown"]), (&json!(false), &json!(false)));
    }
}
