//! The standard and example plugins, through the real server and sandbox.

mod activitystreams;
mod examples;
mod github;
mod social;
mod syndication;

use std::{fs, process::Command};

use crate::harness::*;

const TEMPLATES: [&str; 4] = ["web", "desktop", "mobile", "text"];
/// Breaks out of an element, an attribute, a JSON string and a template, if anything lets it.
const MARKUP: &str = r#""'><script>x()</script><img src=x onerror=x()>\ {{ 7 * 7 }}"#;

/// `route` is the plugin's name, and any query.
fn ingest(client: &Client, route: &str, body: impl Into<Vec<u8>>) -> Reply {
    client
        .request("POST", &format!("/v1/ingest/{route}"))
        .body("application/octet-stream", body)
        .send()
}

/// The activities that a payload yields.
#[track_caller]
fn ingested(client: &Client, route: &str, body: impl ToString) -> Vec<Value> {
    items(ingest(client, route, body.to_string()))
}

#[track_caller]
fn items(reply: Reply) -> Vec<Value> {
    reply.expect(200)["items"].as_array().unwrap().clone()
}

fn fixture(path: &str) -> String {
    fs::read_to_string(repository().join("plugins").join(path)).unwrap()
}

/// The names and contents of the files in a folder of the public test data.
fn documents(folder: &str) -> Vec<(String, Vec<u8>)> {
    let Some(folder) = shared_data(folder) else { return vec![] };
    let files = files_under(&folder).into_iter().filter(|file| file.parent() == Some(&folder));
    files
        .map(|file| (file.file_name().unwrap().to_string_lossy().into(), fs::read(file).unwrap()))
        .collect()
}

fn rendered(feed: &Feed, template: &str) -> Vec<String> {
    strings(&feed.with("limit", 100).with("template", template).items().into(), "/rendered")
}

/// Every item comes out of `plugin`'s own four templates, and none of the fallback's.
#[track_caller]
fn assert_rendered_by(plugin: &str, feed: &Feed) {
    let outputs = TEMPLATES.map(|template| rendered(feed, template));
    assert!(!outputs[0].is_empty());
    let [web, desktop, mobile, text] = &outputs;
    for index in 0..web.len() {
        assert!(web[index].contains(&format!(r#"class="fl-card fl-{plugin}""#)), "{}", web[index]);
        assert!(
            desktop[index].contains(&format!(r#"class="fl-row fl-{plugin}""#)),
            "{}",
            desktop[index]
        );
        let card: Value = serde_json::from_str(&mobile[index]).unwrap();
        assert!(card["type"] == plugin || card["original"]["type"] == plugin, "{card}");
        let opening = format!("{} {}", string(&card["who"]), string(&card["verb"]));
        assert!(text[index].starts_with(&opening), "{}", text[index]);
    }
}

/// [`MARKUP`] is shown, as text, by each template of each item.
#[track_caller]
fn assert_markup_stays_text(feed: &Feed) {
    for html in [rendered(feed, "web"), rendered(feed, "desktop")].concat() {
        assert!(html.contains("&lt;script&gt;x()&lt;/script&gt;"), "{html}");
        assert!(!html.contains(r#"src="x""#) && !html.contains("<script"), "{html}");
    }
    let quoted = json!(MARKUP).to_string();
    for card in rendered(feed, "mobile") {
        let card: Value = serde_json::from_str(&card).unwrap();
        assert!(card.to_string().contains(&quoted[1..quoted.len() - 1]), "{card}");
    }
    assert!(rendered(feed, "text").iter().all(|line| line.contains(MARKUP)));
}

#[test]
fn the_committed_modules_are_as_new_as_their_source() {
    let check = Command::new(repository().join("plugins/build")).arg("--check").output().unwrap();
    assert!(check.status.success(), "{}", String::from_utf8_lossy(&check.stderr));
}

#[test]
fn the_committed_modules_hold_no_path_of_the_machine_that_built_them() {
    for file in files_under(&repository().join("host/wasm")) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        for path in ["/.cargo/", "/.rustup/", "/registry/src/", "/home/", "/tmp/"] {
            assert!(!text.contains(path), "{} holds {path}", file.display());
        }
    }
}
