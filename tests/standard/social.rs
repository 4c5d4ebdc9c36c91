//! `status`, `blog`, `photo`, and what `timeline` makes of other kinds.

use super::*;

#[test]
fn a_newer_status_replaces_the_older() {
    let server = Server::start();
    server.follow("a", "b");
    ingested(&server, "status", json!({"actor": "b", "text": "old"}));
    ingested(&server, "status", json!({"actor": "b", "text": "new"}));
    assert_eq!(server.home("a").texts(), ["new"]);
    assert_rendered_by("status", &server.home("a"));
}

#[test]
fn a_misspelt_audience_publishes_nothing() {
    let server = Server::start();
    let status = json!({"actor": "b", "text": "secret"});
    let misspelt = merged(status.clone(), json!({"audiance": {"to": ["friends"]}}));
    ingest(&server, "status", misspelt.to_string()).problem(422, "audiance");
    ingest(&server, "status?too=friends", status.to_string()).problem(422, "too");
    assert_eq!(server.home("b").ids(), NOTHING);
    assert_eq!(
        ingested(&server, "status?to=friends", status)[0]["audience"]["to"],
        json!(["friends"])
    );
}

#[test]
fn two_friends_shares_of_a_blog_post_are_one_card_that_credits_both() {
    let server = Server::start();
    let post = string(&ingested(&server, "blog", fixture("blog/fixtures/post.json"))[0]["id"]);
    server.set_profile("b", json!({"name": "Bea"}));
    for friend in ["b", "c", "cleo"] {
        server.follow("a", friend);
    }
    assert_rendered_by("blog", &server.home("a"));
    server.share("b", &post);
    server.share("c", &post);
    let lines = rendered(&server.home("a"), "text");
    assert_eq!(lines.len(), 1);
    assert!(
        lines[0].starts_with("c and Bea shared: cleo wrote a post: A year of sourdough"),
        "{lines:?}"
    );
    assert_rendered_by("blog", &server.home("a"));
}

#[test]
fn a_post_sent_again_is_updated_topics_included() {
    let server = Server::start();
    let first = ingested(&server, "blog", fixture("blog/fixtures/post.json")).remove(0);
    let second =
        ingested(&server, "blog", json!({"actor": "cleo", "id": 17, "title": "Rye"})).remove(0);
    assert_eq!((&second["id"], &second["topics"]), (&first["id"], &json!([])));
    assert_eq!(second["data"], json!({"title": "Rye"}));
}

#[test]
fn uploads_to_one_album_are_one_item() {
    let server = Server::start();
    server.follow("a", "dev");
    ingested(&server, "photo", fixture("photo/fixtures/album.json"));
    let photos: Vec<_> =
        (0..30).map(|n| json!({"url": format!("https://p.example/{n}")})).collect();
    ingested(&server, "photo", json!({"actor": "dev", "album": "Lisbon", "photos": photos}));
    ingested(&server, "photo", json!({"actor": "dev", "url": "https://p.example/x"}));
    let lines = rendered(&server.home("a"), "text");
    assert_eq!(lines.len(), 2);
    assert!(lines[1].starts_with("dev added 32 photos to Lisbon"), "{lines:?}");
    assert_rendered_by("photo", &server.home("a"));
}

#[test]
fn markup_in_any_field_stays_text() {
    let server = Server::start();
    let url = format!("https://a.example/{MARKUP}");
    server.set_profile("named", json!({"name": MARKUP}));
    for actor in ["b", "named", MARKUP] {
        server.follow("a", actor);
    }
    ingested(&server, "status", json!({"actor": "b", "text": MARKUP}));
    ingested(&server, "status", json!({"actor": "named", "text": "x"}));
    ingested(&server, "status", json!({"actor": MARKUP, "text": "x"}));
    let post =
        json!({"actor": "b", "title": MARKUP, "body": MARKUP, "url": url, "categories": [MARKUP]});
    ingested(&server, "blog", post);
    ingested(&server, "photo", json!({"actor": "b", "album": MARKUP, "url": url}));
    let post = server.say_with("b", MARKUP, json!({"kind": "anything", "topics": [MARKUP]}));
    assert_markup_stays_text(&server.home("a"));
    server.share("named", &post);
    assert_markup_stays_text(&server.home("a"));
}

#[test]
fn the_fallback_presents_any_data_and_links_only_to_the_web() {
    let server = Server::start();
    for data in [
        json!({}),
        json!({"km": 5.5, "route": {"via": []}, "done": true, "big": u64::MAX}),
        json!({"title": {"en": "x"}, "text": ["y"], "url": 7, "image": null}),
        json!({"title": 0, "text": 1.5, "url": "", "image": true}),
        json!({"text": "x", "url": "javascript:x()", "image": "javascript:x()"}),
    ] {
        server.publish(json!({"actor": "a", "kind": "run", "data": data}));
        server.publish(json!({"actor": "a", "kind": "lap", "data": data, "merge": {"key": "k", "mode": "group"}}));
        for output in
            TEMPLATES.into_iter().flat_map(|template| rendered(&server.home("a"), template))
        {
            assert!(
                !output.contains("cannot be shown") && !output.contains("javascript"),
                "{output}"
            );
        }
    }
    assert!(rendered(&server.home("a"), "text").concat().contains("done true, km 5.5"));
    assert!(rendered(&server.home("a"), "web").concat().contains("<dt>km</dt><dd>5.5</dd>"));
}

#[test]
fn control_characters_never_reach_rendered_text() {
    let server = Server::start();
    server.say("ann", "red\u{1b}[31m\u{9b}2J alert");
    let items = server.home("ann").with("template", "text").items();
    assert!(string(&items[0]["rendered"]).contains("red[31m2J alert"), "{items:?}");
}
