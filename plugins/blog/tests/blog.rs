//! What `blog` takes and refuses.

use feedloom_plugin_blog::PLUGIN;
use feedloom_sdk::json;
use feedloom_sdk::testing::data;

#[test]
fn a_post_is_cut_to_a_summary_of_its_words() {
    let post = PLUGIN
        .submit(include_str!("../fixtures/post.json"))
        .setting("summary_chars", json!(40))
        .setting("keywords", json!({"garden": ["houseplants"]}))
        .activity();
    let expected = json!({
        "title": "A year of sourdough",
        "text": "Flour & water\nThe starter lives in a…",
        "url": "https://cleo.example/sourdough",
        "minutes": 1,
    });
    assert_eq!(data(&post), expected);
    assert_eq!(post.topics, ["baking", "slow food", "garden"]);
    assert_eq!(post.foreign_id.as_deref(), Some("blog:17"));
}

#[test]
fn a_plain_body_keeps_its_angle_brackets_and_the_link_stands_in_for_an_id() {
    let body =
        json!({"actor": "a", "title": "t", "body": "Vec<u8> & co", "url": "http://a.example/1"});
    let post = PLUGIN.submit(body.to_string()).activity();
    assert_eq!(data(&post)["text"], "Vec<u8> & co");
    assert_eq!(post.foreign_id.as_deref(), Some("blog:http://a.example/1"));
}

#[test]
fn the_authors_own_summary_is_preferred() {
    let body = json!({"actor": "a", "title": "t", "body": "word ".repeat(500), "summary": "Mine."});
    let post = data(&PLUGIN.submit(body.to_string()).activity());
    assert_eq!((&post["text"], &post["minutes"]), (&json!("Mine."), &json!(3)));
}

#[test]
fn a_rejection_names_the_field() {
    for (body, named) in [
        (json!({"actor": "a", "body": "x"}), "missing field `title`"),
        (json!({"actor": "a", "title": " "}), "`title` is empty"),
        (json!({"actor": "a", "title": "t", "body": "x", "html": "x"}), "not both"),
        (json!({"actor": "a", "title": "t", "categories": ["x", 1]}), "`categories[1]`"),
        (json!({"actor": "a", "title": "t", "content": "x"}), "unknown field `content`"),
    ] {
        let reason = PLUGIN.submit(body.to_string()).rejection();
        assert!(reason.contains(named), "{reason}");
    }
}
