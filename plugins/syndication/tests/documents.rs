//! What feed documents yield.

use feedloom_plugin_syndication::PLUGIN;
use feedloom_sdk::input::parse_time;
use feedloom_sdk::testing::{NOW, Submitting, data};
use feedloom_sdk::{Value, json};

const NEWS: &str = include_str!("../fixtures/news.xml");

fn post(document: impl Into<Vec<u8>>) -> Submitting {
    PLUGIN.submit(document).query("actor", "gazette")
}

fn rss(items: &[&str]) -> Submitting {
    let items: String = items.iter().map(|item| format!("<item>{item}</item>")).collect();
    post(format!("<rss><channel><link>http://a.example</link>{items}</channel></rss>"))
}

#[test]
fn an_entry_has_its_words_link_time_and_topics() {
    let entries = post(NEWS).activities();
    let expected = json!({
        "title": "Café opens by the weir",
        "text": "Tea & buns from eight.",
        "url": "https://gazette.example/2027/cafe",
        "author": "The food desk",
        "source": "The Mill Gazette",
    });
    assert_eq!(data(&entries[0]), expected);
    assert_eq!((entries[0].time, &entries[0].topics[..]), (Some(NOW), &["food".into()][..]));
    assert_eq!(data(&entries[1])["title"], "Why Vec<T> grows");
    // An explicit time would revive a deleted entry at the next posting.
    assert_eq!(entries[1].time, None);
}

#[test]
fn every_way_of_saving_a_document_reads_alike() {
    let declared = |name| NEWS.replace("UTF-8", name);
    let utf16 = format!("\u{feff}{}", declared("UTF-16"));
    for saved in [
        format!("\n\n{}", NEWS.replace('\n', "\r\n")).into_bytes(),
        format!("\u{feff}{}", declared("ISO-8859-1")).into_bytes(),
        declared("iso-8859-1").chars().map(|c| c as u8).collect(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        utf16.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(post(saved).activities(), post(NEWS).activities());
    }
}

#[test]
fn dates_are_read_as_people_spell_them_or_not_at_all() {
    let time =
        |date: &str| rss(&[&format!("<title>t</title><pubDate>{date}</pubDate>")]).activity().time;
    for date in [
        "Sat, 2 Jan 2027 07:00:00  EST",
        "Mon, 02 Jan 2027 12:00:00 UTC",
        "02 Jan 27 12:00 GMT",
        "sab, 02 gen 2027 13:00:00 +0100",
        "Saturday, January 2, 2027 12:00 PM",
        "2 janv. 2027 13:00 CET",
        "2027-01-02T20:00:00+0800",
        "2027-01-02T17:30+05:30",
        "2027-01-02 14:00:00 GMT+02:00",
        "2027/1/2 12:00:00",
        "02.01.2027 12:00",
    ] {
        assert_eq!(time(date), Some(NOW), "{date}");
    }
    for date in
        ["02/01/2027", "02/01/03", "2 Jan 2027 12:00 XYZ", "yesterday", "0001-01-01T00:00:00Z"]
    {
        assert_eq!(time(date), None, "{date}");
    }
}

#[test]
fn an_edited_entry_keeps_its_id() {
    let id = |item| rss(&[item]).activity().foreign_id;
    assert_eq!(id("<guid>1</guid><title>a</title>"), id("<guid>1</guid><title>b</title>"));
    assert_eq!(id("<link>/1</link><title>a</title>"), id("<link>/1</link><title>b</title>"));
    assert_ne!(id("<link>/</link><title>a</title>"), id("<link>/</link><title>b</title>"));
    assert!(id(&format!("<guid>{}\n1</guid>", "x".repeat(3000))).unwrap().len() < 100);
}

#[test]
fn entries_that_share_an_id_are_kept_unless_they_are_the_same() {
    let (a, b) = ("<guid>1</guid><title>a</title>", "<guid>1</guid><title>b</title>");
    assert_eq!(rss(&[a, b, a]).activities().len(), 2);
    assert_eq!(rss(&[a, a, ""]).activities(), rss(&[a]).activities());
}

#[test]
fn links_lead_only_to_the_web() {
    let atom = |href| format!(r#"<feed><entry><id>e</id><link href="{href}"/></entry></feed>"#);
    let url = |submit: Submitting| data(&submit.activity())["url"].clone();
    assert_eq!(url(post(atom(" JavaScript:alert(1)"))), Value::Null);
    assert_eq!(url(post(atom("/x"))), "/x");
    assert_eq!(
        url(post(atom("../x")).query("base", "https://a.example/b/c/f")),
        "https://a.example/b/x"
    );
}

#[test]
fn a_rejection_names_the_cause() {
    let deep = format!("<rss>{}", "<x:y>".repeat(100));
    for (document, cause) in [
        (&b""[..], "empty"),
        (b"https://a.example/feed.xml", "neither XML nor"),
        (b"<!DOCTYPE html><html><br></html>", "web page"),
        (b"<opml></opml>", "<opml>"),
        (b"<rss></rss>", "no <channel>"),
        (b"<rss>\n<channel></rss>", "line 2"),
        (&NEWS.as_bytes()[..500], "not well-formed"),
        (b"<rss>caf\xe9</rss>", "not valid UTF-8"),
        (br#"<?xml version="1.0" encoding="klingon"?><rss/>"#, "`klingon`"),
        (br#"{"items": []}"#, "no JSON Feed"),
        (deep.as_bytes(), "nested"),
    ] {
        let reason = post(document).rejection();
        assert!(reason.contains(cause), "{reason}");
    }
    assert!(rss(&[""; 20_001]).rejection().contains("20000 entries"));
    assert!(PLUGIN.submit(NEWS).rejection().contains("?actor="));
}

#[test]
fn real_feeds_agree_with_feedparser() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/syndication");
    let Ok(expected) = std::fs::read(format!("{folder}/expected.json")) else {
        return eprintln!("skipped: ../shared/data/syndication is absent");
    };
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    for (name, expected) in expected.as_object().unwrap() {
        let submit = post(std::fs::read(format!("{folder}/{name}")).unwrap());
        if expected["warning"].as_str().is_some_and(|warning| warning.contains("EncodingOverride"))
        {
            assert!(submit.rejection().contains("not valid UTF-8"), "{name}");
            continue;
        }
        let (entries, first) = (submit.activities(), &expected["first"]);
        assert_eq!(expected["entries"], entries.len(), "{name}");
        assert_eq!(data(&entries[0])["title"], first["title"], "{name}");
        assert_eq!(data(&entries[0])["url"], first["link"], "{name}");
        // feedparser misreads these, as expected.json notes.
        let time = match first["published_raw"].as_str() {
            Some("2020/1/10 14:33:00") => Some("2020-01-10T14:33:00Z"),
            Some("Sat, Dec 16 2023 02:02:33 PM") => Some("2023-12-16T14:02:33Z"),
            Some("mer, 16 nov 2022 00:38:15 +0100") => Some("2022-11-15T23:38:15Z"),
            _ => first["published"].as_str().or(first["updated"].as_str()),
        };
        assert_eq!(entries[0].time, time.and_then(parse_time), "{name}");
        assert!(entries.iter().all(|entry| entry.time.is_some() == time.is_some()), "{name}");
    }
}
