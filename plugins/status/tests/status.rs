//! What `status` takes and refuses.

use feedloom_plugin_status::PLUGIN;
use feedloom_sdk::json;
use feedloom_sdk::testing::{NOW, data};

#[test]
fn a_status_replaces_the_older_and_keeps_its_audience() {
    let update = PLUGIN
        .submit(include_str!("../fixtures/update.json"))
        .setting("keywords", json!({"food": ["Tomatoes"], "pets": ["tom"]}))
        .activity();
    assert_eq!((update.actor.as_str(), update.kind.as_str()), ("ann", "status.update"));
    assert_eq!(data(&update), json!({"text": "Repotting the tomatoes, finally. #garden"}));
    assert_eq!(update.topics, ["garden", "food"]);
    assert_eq!(update.merge.unwrap().mode().as_str_name(), "REPLACE");
    assert_eq!(update.audience.unwrap().to, ["followers"]);
}

#[test]
fn integer_ids_offsets_and_a_byte_order_mark_are_read() {
    let body = json!({"actor": 7, "id": 8, "text": "x", "time": "2027-01-02T20:00:00+0800"});
    let update = PLUGIN.submit(format!("\u{feff}{body}\r\n")).activity();
    assert_eq!(update.actor, "7");
    assert_eq!((update.foreign_id.as_deref(), update.time), (Some("status:8"), Some(NOW)));
    assert_eq!(update.audience, None);
}

#[test]
fn a_rejection_names_the_field() {
    for (field, value, named) in [
        ("text", json!(" \n"), "`text` is empty"),
        ("text", json!("é".repeat(1001)), "1001 characters"),
        ("text", json!(5), "`text`: invalid type"),
        ("actor", json!(""), "`actor`: an id has"),
        ("actor", json!(1.5), "`actor`: an id is"),
        ("audiance", json!({}), "unknown field `audiance`"),
        ("audience", json!({"too": ["friends"]}), "unknown field `too`"),
        ("audience", json!({"to": []}), "`audience.to`: give at least one"),
        ("audience", json!({"to": null}), "`audience.to`"),
        ("audience", json!([]), "`audience`"),
        ("audience", json!("friends"), "`audience`"),
        ("time", json!("2027-01-02T12:00:00"), "`time`: a time is RFC 3339 with an offset"),
        ("time", json!("02-01-27T12:00:00Z"), "`time`"),
        ("url", json!("javascript://%0aalert(1)"), "`url`: a link starts with"),
    ] {
        let mut body = json!({"actor": "ann", "text": "hello"});
        body[field] = value;
        let reason = PLUGIN.submit(body.to_string()).rejection();
        assert!(reason.contains(named), "{reason}");
    }
    assert!(PLUGIN.submit(r#"{"text": "x"}"#).rejection().contains("missing field `actor`"));
    assert!(PLUGIN.submit("{} {}").outcome().is_err());
    assert!(PLUGIN.submit(*b"\xff\xfe{\0").rejection().contains("not UTF-8"));
}

#[test]
fn a_misspelt_cap_does_not_publish() {
    let submit = || PLUGIN.submit(r#"{"actor": "ann", "text": "x"}"#);
    assert!(submit().query("too", "friends").rejection().contains("`too`"));
    assert_eq!(submit().query("to", "friends").activities().len(), 1);
}
