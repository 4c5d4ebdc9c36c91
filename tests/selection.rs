//! A page's parameters: kind, topic, actor, since, until, view and template.

use crate::harness::*;

#[test]
fn parameters_select_alone_and_together_in_every_tier() {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("a", "c");
    for (day, actor, kind, topics) in [
        (1, "b", "post", json!(["jazz"])),
        (2, "c", "photo", json!(["jazz", "cats"])),
        (3, "b", "photo", json!([])),
        (4, "c", "link", json!(["cats"])),
        (5, "unfollowed", "photo", json!(["jazz"])),
    ] {
        let time = format!("2020-01-0{day}T12:00:00Z");
        let fields = json!({"kind": kind, "topics": topics, "time": time});
        server.say_with(actor, &day.to_string(), fields);
    }
    for tier in ["warm", "cold", "warm"] {
        for (query, days) in [
            ("kind=photo", "32"),
            ("kind=post,link", "41"),
            ("kind=unknown", ""),
            ("topic=jazz", "21"),
            ("topic=jazz,cats", "421"),
            ("topic=unknown", ""),
            ("actor=b", "31"),
            ("actor=unfollowed", ""),
            ("since=2020-01-02T12:00:00Z", "432"),
            ("since=2020-01-02T12:00:00.001Z", "43"),
            ("until=2020-01-03T19:59:59%2B08:00", "21"),
            ("since=2020-01-02T00:00:00Z&until=2020-01-04T00:00:00Z", "32"),
            ("kind=photo&topic=cats&actor=c", "2"),
        ] {
            let home = Feed::new(&server, &format!("/v1/users/a/home?limit=1&{query}"));
            assert_eq!(home.texts().concat(), days, "{query}");
        }
        assert_eq!(server.activities_of("c").with("topic", "jazz").texts(), ["2"]);
        server.drop_caches(tier);
    }
}

#[test]
fn a_sparse_match_is_reached_behind_thousands_of_others() {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("a", "rare");
    let photo = server.say_with("rare", "photo", json!({"kind": "photo", "topics": ["cats"]}));
    let own = server.say_with("b", "photo", json!({"kind": "photo", "topics": ["cats"]}));
    server.say_many("b", 5000);
    for tier in ["cold", "warm"] {
        let home = server.home("a");
        assert_eq!(home.with("kind", "photo").ids(), [own.as_str(), &photo]);
        assert_eq!(home.with("topic", "cats").ids(), [own.as_str(), &photo]);
        assert_eq!(home.with("actor", "rare").ids(), [photo.as_str()]);
        assert_eq!(server.activities_of("b").with("kind", "photo").ids(), [own.as_str()]);
        server.drop_caches(tier);
    }
}

#[test]
fn a_visible_activity_is_reached_behind_thousands_that_are_not() {
    let server = Server::start();
    server.follow("a", "b");
    server.say("b", "public");
    let newer = server.home("a").page().newer();
    let private = json!({"actor": "b", "kind": "post", "audience": {"to": ["friends"]}});
    server.publish_all(vec![private; 3000]);
    assert_eq!(server.home("a").texts(), ["public"]);
    server.say("b", "public again");
    assert_eq!(server.home("a").at(&newer).texts(), ["public again"]);
}

#[test]
fn topics_match_exactly_however_many_there_are() {
    let server = Server::start();
    let tagged = |n| json!({"actor": "b", "kind": "post", "topics": [format!("topic-{n}")]});
    let ids = server.publish_all((0..300).map(tagged));
    for n in [0, 150, 299] {
        assert_eq!(server.home("b").with("topic", format!("topic-{n}")).ids(), [ids[n].as_str()]);
    }
    server.edit(&ids[0], json!({"topics": ["moved"]}));
    assert_eq!(server.home("b").with("topic", "topic-0").ids(), NOTHING);
    assert_eq!(server.home("b").with("topic", "moved").ids(), [ids[0].as_str()]);
}

#[test]
fn newer_obeys_the_selection() {
    let server = Server::start();
    let photos = server.home("b").with("kind", "photo");
    let newer = photos.page().newer();
    server.say_with("b", "photo", json!({"kind": "photo"}));
    server.say("b", "post");
    assert_eq!(photos.at(&newer).texts(), ["photo"]);
}

#[test]
fn top_with_since_gives_the_best_of_that_time() {
    let server = Server::start();
    server.follow("a", "b");
    for (text, weight, age) in [("too old", 10, 7200), ("weighty", 10, 600), ("slight", 1, 590)] {
        server.say_with("b", text, json!({"weight": weight, "time": ago(age)}));
    }
    let top = server.home("a").with("view", "top").with("since", ago(3600));
    assert_eq!(top.texts(), ["weighty", "slight"]);
}

#[test]
fn items_are_rendered_only_on_request_and_users_text_stays_text() {
    let server = Server::start();
    server.say("b", "<script>alert(1)</script> & co");
    let rendered =
        |template| string(&server.home("b").with("template", template).items()[0]["rendered"]);
    for template in ["web", "desktop"] {
        let html = rendered(template);
        assert!(html.contains("&lt;script&gt;") && !html.contains("<script"), "{html}");
    }
    assert!(rendered("text").contains("<script>alert(1)</script> & co"));
    assert!(serde_json::from_str::<Value>(&rendered("mobile")).unwrap().is_object());
    assert_eq!(server.home("b").items()[0].get("rendered"), None);
}
