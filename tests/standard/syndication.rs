//! RSS, Atom and JSON Feed. The plugin's own tests compare each field with feedparser's.

use super::*;

fn rss(items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("<item>{item}</item>")).collect();
    format!("<rss><channel>{items}</channel></rss>")
}

#[test]
fn every_real_feed_is_taken_once_or_refused_for_its_encoding() {
    let mut feeds = documents("syndication");
    let Some(at) = feeds.iter().position(|(name, _)| name == "expected.json") else { return };
    let expected: Value = serde_json::from_slice(&feeds.remove(at).1).unwrap();
    let server = Server::start();
    for (name, body) in feeds {
        let post = || ingest(&server, &format!("syndication?actor={name}"), body.clone());
        let expected = &expected[&name];
        if expected["warning"].to_string().contains("EncodingOverride") {
            post().problem(422, "not valid UTF-8");
            continue;
        }
        let entries = items(post());
        assert_eq!(entries[0]["data"]["title"], expected["first"]["title"], "{name}");
        assert_eq!(items(post()), entries, "{name}");
        assert_eq!(
            expected["entries"],
            server.home(&name).with("limit", 100).ids().len(),
            "{name}"
        );
        assert_rendered_by("syndication", &server.home(&name));
    }
}

#[test]
fn undated_entries_keep_their_order_and_stay_deleted() {
    let server = Server::start();
    let post = |texts: &[&str]| {
        let entries = texts.iter().map(|text| format!("<description>{text}</description>"));
        ingested(&server, "syndication?actor=site", rss(entries))
    };
    let first = post(&["3", "2", "1"]);
    assert_eq!(strings(&first.clone().into(), "/data/text"), ["3", "2", "1"]);
    server.retract(&string(&first[1]["id"]));
    post(&["5", "4", "3", "2"]);
    assert_eq!(server.home("site").texts(), ["5", "4", "3", "1"]);
}

#[test]
fn a_feed_of_five_megabytes_is_taken() {
    let words = "&lt;p&gt;Some &lt;b&gt;bold&lt;/b&gt; words, and then a few plain ones.&lt;/p&gt;"
        .repeat(40);
    let document =
        rss((0..1600).map(|n| format!("<guid>{n}</guid><description>{words}</description>")));
    assert!(document.len() > 5_000_000);
    assert_eq!(ingested(&Server::start(), "syndication?actor=site", document).len(), 1600);
}

#[test]
fn markup_that_a_feed_gives_as_text_stays_text() {
    let server = Server::start();
    let item =
        json!({"id": 1, "title": MARKUP, "content_text": MARKUP, "author": {"name": MARKUP}});
    let feed =
        json!({"version": "https://jsonfeed.org/version/1.1", "title": MARKUP, "items": [item]});
    ingested(&server, "syndication?actor=site", feed);
    assert_rendered_by("syndication", &server.home("site"));
    assert_markup_stays_text(&server.home("site"));
}
