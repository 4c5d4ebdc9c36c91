//! Who may see an activity, on every way out.

use crate::harness::*;

/// Everyone in `world`. Each name says how they stand to `b`, the actor.
const READERS: [&str; 8] =
    ["b", "follower", "friend", "idol", "listed", "group", "member", "stranger"];

fn world() -> Server {
    let server = Server::start();
    for (user, target) in
        [("follower", "b"), ("friend", "b"), ("b", "friend"), ("b", "idol"), ("member", "group")]
    {
        server.follow(user, target);
    }
    server.relate("b", "lists/close", "listed");
    server.relate("b", "lists/close", "friend");
    // Lists belong to their owner: this one has the same name, and no bearing on b's activities.
    server.relate("idol", "lists/close", "stranger");
    server
}

/// Who sees `id`, after checking that every way out agrees. `*` is the anonymous reader.
#[track_caller]
fn seen_by(server: &Server, id: &String) -> String {
    let sees = |viewer: &Option<&str>| {
        let mut page = server.activities_of("b");
        let mut counts = Feed::new(server, "/v1/counts").with("ids", id);
        if let Some(viewer) = viewer {
            (page, counts) = (page.with("viewer", viewer), counts.with("viewer", viewer));
        }
        let seen = server.read(id, *viewer).is_some();
        assert_eq!(page.ids().contains(id), seen, "b's page, as {viewer:?}");
        assert_eq!(counts.page().0["items"].get(id).is_some(), seen, "counts, as {viewer:?}");
        seen
    };
    let viewers = READERS.into_iter().map(Some).chain([None]);
    viewers.filter(sees).map(|viewer| viewer.unwrap_or("*")).collect::<Vec<_>>().join(" ")
}

fn in_homes(server: &Server, id: &String) -> String {
    let has = |reader: &&str| server.home(reader).ids().contains(id);
    READERS.into_iter().filter(has).collect::<Vec<_>>().join(" ")
}

/// An audience, who may see it, and whose home has it.
fn cases() -> Vec<(Value, &'static str, &'static str)> {
    let to = |terms: &[&str]| json!({"to": terms});
    let but = |term: &str, except: &str| json!({"to": [term], "except": [except]});
    let everyone = "b follower friend idol listed group member stranger *";
    vec![
        (to(&["public"]), everyone, "b follower friend"),
        (to(&["followers"]), "b follower friend", "b follower friend"),
        (to(&["friends"]), "b friend", "b friend"),
        (to(&["user:stranger"]), "b stranger", "b stranger"),
        (to(&["user:b"]), "b", "b"),
        (to(&["list:close"]), "b friend listed", "b friend"),
        (to(&["list:unknown"]), "b", "b"),
        (to(&["feed:group"]), "b group member", "b group member"),
        (to(&["public", "feed:group"]), everyone, "b follower friend group member"),
        (to(&["friends", "user:friend", "user:idol"]), "b friend idol", "b friend idol"),
        (but("public", "list:close"), "b follower idol group member stranger", "b follower"),
        (but("followers", "user:friend"), "b follower", "b follower"),
        (but("feed:group", "user:member"), "b group", "b group"),
        (but("user:idol", "user:idol"), "b", "b"),
        (but("followers", "user:b"), "b follower friend", "b follower friend"),
        (
            json!({"except": ["user:follower"]}),
            "b friend idol listed group member stranger",
            "b friend",
        ),
    ]
}

#[test]
fn each_audience_reaches_exactly_its_readers() {
    let server = world();
    for (audience, seers, homes) in cases() {
        let id = server.say_with("b", "hello", json!({"audience": audience}));
        assert_eq!(seen_by(&server, &id), seers, "{audience}");
        assert_eq!(in_homes(&server, &id), homes, "{audience}");
    }
}

#[test]
fn an_edited_audience_holds_as_if_it_had_always_been() {
    let server = world();
    let id = server.say_to("b", "user:b", "hello");
    for (audience, seers, homes) in cases() {
        let whole = merged(json!({"to": null, "except": null}), audience);
        server.edit(&id, json!({"audience": whole}));
        assert_eq!(seen_by(&server, &id), seers, "{whole}");
        assert_eq!(in_homes(&server, &id), homes, "{whole}");
    }
}

#[test]
fn audiences_are_judged_on_the_present_relations() {
    let server = world();
    let to_friends = server.say_to("b", "friends", "hello");
    let to_list = server.say_to("b", "list:close", "hello");
    assert_eq!(in_homes(&server, &to_friends), "b friend");

    server.unfollow("b", "friend");
    server.follow("b", "follower");
    assert_eq!(seen_by(&server, &to_friends), "b follower");
    assert_eq!(in_homes(&server, &to_friends), "b follower");

    server.unrelate("b", "lists/close", "friend");
    server.relate("b", "lists/close", "follower");
    assert_eq!(seen_by(&server, &to_list), "b follower listed");
    assert_eq!(in_homes(&server, &to_list), "b follower");
}

#[test]
fn a_block_in_either_direction_beats_every_term() {
    let server = world();
    let to = ["public", "user:stranger", "feed:group"];
    let id = server.say_with("b", "hello", json!({"audience": {"to": to}}));
    server.relate("b", "blocks", "stranger");
    server.relate("member", "blocks", "b");
    assert_eq!(seen_by(&server, &id), "b follower friend idol listed group *");
    assert_eq!(in_homes(&server, &id), "b follower friend group");
}

#[test]
fn only_the_actor_is_shown_the_audience() {
    let server = world();
    let audience = json!({"to": ["public", "list:close"], "except": ["user:secret-enemy"]});
    let id = server.say_with("b", "hello", json!({"audience": audience}));
    server.share("friend", &id);
    // The actor reads first, so that anything cached would hold the audience.
    assert_eq!(server.read(&id, Some("b")).unwrap()["audience"], audience);
    assert!(server.home("b").with("template", "web").reply().text().contains("secret-enemy"));

    let follower = server.home("follower");
    for reply in [
        server.get(&format!("/v1/activities/{id}?viewer=follower")),
        follower.reply(),
        follower.with("template", "web").reply(),
        follower.with("template", "mobile").reply(),
        follower.request().header("Accept", "application/x-protobuf").send(),
        server.home("friend").reply(),
        server.activities_of("b").with("viewer", "stranger").reply(),
    ] {
        let text = reply.with_status(200).text();
        assert!(text.contains("hello") && !text.contains("secret-enemy"), "{text}");
    }
}

#[test]
fn a_users_page_has_what_was_posted_onto_it_but_not_what_was_sent_to_it() {
    let server = world();
    server.say("group", "own");
    server.say_to("b", "feed:group", "posted");
    server.say_to("b", "user:group", "sent");
    let page = server.activities_of("group");
    assert_eq!(page.with("viewer", "group").texts(), ["posted", "own"]);
    assert_eq!(page.with("viewer", "member").texts(), ["posted", "own"]);
    assert_eq!(page.texts(), ["own"]);
    assert_eq!(server.home("member").texts(), ["posted", "own"]);
}

#[test]
fn an_activity_that_arrives_by_many_ways_is_shown_once() {
    let server = world();
    server.follow("follower", "group");
    assert_eq!(server.home("follower").ids(), NOTHING);
    let to = ["followers", "user:follower", "feed:group", "feed:follower", "feed:b", "feed:group"];
    server.say_with("b", "once", json!({"audience": {"to": to}}));
    for tier in ["warm", "cold", "warm"] {
        assert_eq!(server.home("follower").ids().len(), 1);
        assert_eq!(server.activities_of("b").with("viewer", "b").ids().len(), 1);
        server.drop_caches(tier);
    }
}

#[test]
fn an_empty_audience_is_never_taken_for_public() {
    let server = world();
    let activity = json!({"actor": "b", "kind": "post", "audience": {"to": []}});
    let reply = server.post("/v1/activities", activity);
    if reply.status == 201 {
        assert_eq!(seen_by(&server, &string(&reply.json()["id"])), "b");
    } else {
        reply.problem(422, "audience.to");
    }
}
