//! User ids, profiles, protected users, and who may post onto a feed.

use crate::harness::*;

#[test]
fn ids_are_any_text_and_compared_exactly() {
    let server = Server::start();
    let longest = "é".repeat(100);
    let ids = [
        "ann", "Ann", " ann", "ann ", "é", "e\u{301}", "a/b", "a%2Fb", "a+b", "a b", "a,b",
        "?x=1#", "user:ann", "'; --", "<b>", "007", "7", "😀", &longest,
    ];
    for id in ids {
        server.follow(id, "hub");
        server.say(id, "own");
        server.say_to("sender", &format!("user:{id}"), id);
    }
    for id in ids {
        assert_eq!(server.home(id).texts(), [id, "own"]);
        assert_eq!(server.activities_of("sender").with("viewer", id).texts(), [id]);
        assert_eq!(server.home(id).with("actor", id).texts(), ["own"]);
        assert_eq!(server.profile(id)["id"], id);
    }
    assert_eq!(sorted(server.listing("hub", "followers").with("limit", 2).users()), sorted(ids));
}

#[test]
fn a_malformed_id_is_refused_wherever_it_appears() {
    let server = Server::start();
    for id in ["é".repeat(100) + "x", "line\nbreak".into(), "nul\0".into(), "c1\u{85}".into()] {
        let path = encode(&id);
        for reply in [
            server.post("/v1/activities", json!({"actor": id, "kind": "post"})),
            server.post("/v1/follows/batch", json!({"items": [{"user": "a", "target": id}]})),
            server.put_empty(&format!("/v1/users/a/following/{path}")),
            server.put(&format!("/v1/users/{path}"), json!({"name": "x"})),
            server.home(&id).reply(),
            server.activities_of("a").with("viewer", &id).reply(),
        ] {
            reply.problem(422, "");
        }
    }
    server.get("/v1/users/%FF/home").problem(422, "UTF-8");
}

#[test]
fn a_profile_is_replaced_but_its_switches_are_kept() {
    let server = Server::start();
    let profile = json!({
        "name": "Ann", "avatar": "https://example.com/a.png", "url": "https://example.com",
        "bio": "Plays bass", "interests": ["jazz"], "data": {"team": 7},
        "protected": true, "posting": "anyone",
    });
    server.set_profile("ann", profile.clone());
    let stored = server.profile("ann");
    assert_eq!(merged(stored.clone(), profile), stored);

    server.set_profile("ann", json!({"name": "Anna"}));
    let stored = server.profile("ann");
    assert_eq!((&stored["name"], &stored["bio"]), (&json!("Anna"), &Value::Null));
    assert_eq!((&stored["protected"], &stored["posting"]), (&json!(true), &json!("anyone")));

    server.put("/v1/users/ann", json!({"protcted": true})).problem(422, "protcted");
    server.put("/v1/users/ann", json!({"posting": "everyone"})).problem(422, "posting");
}

#[test]
fn a_page_carries_the_current_profiles_of_its_actors_only() {
    let server = Server::start();
    for user in ["author", "sharer", "other-sharer", "absent"] {
        server.set_profile(user, json!({"name": user}));
    }
    for target in ["sharer", "other-sharer", "faceless", "absent"] {
        server.follow("a", target);
    }
    let original = server.say("author", "news");
    server.share("other-sharer", &original);
    server.share("sharer", &original);
    server.say("faceless", "hello");
    let users = server.home("a").page().0["users"].take();
    let names: Vec<_> = users.as_object().unwrap().keys().collect();
    assert_eq!(sorted(names), ["author", "other-sharer", "sharer"]);

    server.set_profile("author", json!({"name": "Renamed"}));
    assert_eq!(server.home("a").page().0["users"]["author"]["name"], "Renamed");
}

#[test]
fn a_rendered_item_follows_every_edit_and_every_rename() {
    let server = Server::start();
    server.follow("a", "b");
    let id = server.say("c", "first words");
    server.share("b", &id);
    server.set_profile("b", json!({"name": "Bea"}));
    server.set_profile("c", json!({"name": "Cyrus"}));
    let shows = |words: [&str; 3]| {
        for template in ["web", "desktop", "mobile", "text"] {
            let item = &server.home("a").with("template", template).items()[0];
            let rendered = string(&item["rendered"]);
            assert!(words.iter().all(|word| rendered.contains(word)), "{words:?} in {rendered}");
        }
    };
    shows(["first words", "Bea", "Cyrus"]);
    server.edit(&id, json!({"data": {"text": "second words"}}));
    shows(["second words", "Bea", "Cyrus"]);
    server.set_profile("b", json!({"name": "Bridget"}));
    shows(["second words", "Bridget", "Cyrus"]);
    server.set_profile("c", json!({"name": "Clara"}));
    shows(["second words", "Bridget", "Clara"]);
}

#[test]
fn protection_turns_public_into_followers_history_included() {
    let server = Server::start();
    server.follow("follower", "b");
    server.follow("stranger", "follower");
    let id = server.say("b", "once public");
    let share = server.share("follower", &id);
    assert_eq!(server.home("stranger").ids(), [share.as_str()]);

    server.set_profile("b", json!({"protected": true}));
    assert_eq!(server.home("stranger").ids(), NOTHING);
    assert_eq!(server.activities_of("b").ids(), NOTHING);
    assert_eq!(server.read(&id, Some("stranger")), None);
    assert!(server.read(&id, Some("follower")).is_some());

    server.set_profile("b", json!({"protected": false}));
    assert_eq!(server.home("stranger").ids(), [share]);
}

#[test]
fn following_a_protected_user_counts_once_approved() {
    let server = Server::start();
    server.set_profile("b", json!({"protected": true}));
    server.say("b", "private");
    let (a, b, pest) = (server.signed_in("a"), server.signed_in("b"), server.signed_in("pest"));
    a.put_empty("/v1/users/a/following/b").expect(202);
    a.put_empty("/v1/users/a/following/b").expect(202);
    pest.put_empty("/v1/users/pest/following/b").expect(202);
    assert_eq!(b.listing("b", "requests").users(), ["pest", "a"]);
    assert_eq!(a.home("a").ids(), NOTHING);
    assert_eq!(server.profile("b")["counts"]["followers"], 0);
    pest.put_empty("/v1/users/b/followers/pest").problem(403, "");

    b.relate("b", "followers", "a");
    b.unrelate("b", "followers", "pest");
    assert_eq!(b.listing("b", "requests").users(), NOTHING);
    assert_eq!(a.home("a").texts(), ["private"]);
    a.put_empty("/v1/users/a/following/b").expect(204);
    assert_eq!(a.listing("b", "followers").users(), ["a"]);
    for relation in ["followers", "following"] {
        let reply = pest.listing("b", relation).reply();
        assert!(matches!(reply.status, 403 | 404), "{reply:?}");
    }

    b.unrelate("b", "followers", "a");
    assert_eq!(a.home("a").ids(), NOTHING);
}

#[test]
fn nobody_is_made_a_follower_without_asking() {
    let server = Server::start();
    let reply = server.signed_in("b").put_empty("/v1/users/b/followers/victim");
    assert!(matches!(reply.status, 404 | 409), "{reply:?}");
    assert_eq!(server.listing("victim", "following").users(), NOTHING);
}

#[test]
fn posting_onto_a_feed_obeys_its_setting_and_its_blocks() {
    let server = Server::start();
    server.follow("member", "group");
    server.relate("group", "blocks", "pest");
    let may_post = |actor: &&str| {
        let client = server.signed_in(actor);
        let audience = json!({"audience": {"to": ["feed:group"]}});
        let post = merged(json!({"actor": actor, "kind": "post"}), audience.clone());
        let direct = client.post("/v1/activities", post);
        let edited = client.patch(&format!("/v1/activities/{}", client.say(actor, "x")), audience);
        assert!(matches!((direct.status, edited.status), (201, 200) | (403, 403)), "{edited:?}");
        direct.status == 201
    };
    let posters =
        || Vec::from_iter(["group", "member", "stranger", "pest"].into_iter().filter(may_post));
    assert_eq!(posters(), ["group"]);
    server.set_profile("group", json!({"posting": "followers"}));
    assert_eq!(posters(), ["group", "member"]);
    server.set_profile("group", json!({"posting": "anyone"}));
    assert_eq!(posters(), ["group", "member", "stranger"]);
}

#[test]
fn a_feed_may_detach_what_was_posted_onto_it() {
    let server = Server::start();
    server.follow("member", "group");
    let id = server.say_to("b", "feed:group", "off topic");
    assert_eq!(server.home("member").texts(), ["off topic"]);
    server.signed_in("group").unrelate("group", "activities", &id);
    assert_eq!(server.home("member").ids(), NOTHING);
    assert_eq!(server.read(&id, None), None);
    assert_eq!(server.home("b").texts(), ["off topic"]);
}
