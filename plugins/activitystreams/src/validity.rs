//! The rules of Activity Streams 2.0 Core that a document can break.

use feedloom_sdk::{Result, Value, reject};
use oxilangtag::LanguageTag;

use crate::node::Node;

/// Properties whose values are objects, links or their ids.
const REFERENCES: [&str; 21] = [
    "actor",
    "attachment",
    "attributedTo",
    "audience",
    "bcc",
    "bto",
    "cc",
    "current",
    "first",
    "icon",
    "image",
    "inReplyTo",
    "items",
    "last",
    "object",
    "orderedItems",
    "origin",
    "tag",
    "target",
    "to",
    "url",
];

pub fn check(document: &Value) -> Result<()> {
    if !document.is_object() {
        reject!("an Activity Streams document is a JSON object");
    }
    let document = Node(document);
    // A context that only defines extra terms leaves the standard one implied.
    let vocabulary =
        |context: Node| Some(context.0.as_str().or(context.0["@vocab"].as_str())?.to_owned());
    let vocabularies: Vec<String> = document.all("@context").filter_map(vocabulary).collect();
    // Pleroma and its forks name a context of their own that includes the standard one.
    let is_ours = |name: &String| {
        name.contains("//www.w3.org/ns/activitystreams") || name.contains("/litepub")
    };
    if !vocabularies.is_empty() && !vocabularies.iter().any(is_ours) {
        reject!("`@context` does not include https://www.w3.org/ns/activitystreams");
    }
    check_object(document, "")
}

fn check_object(node: Node, path: &str) -> Result<()> {
    for property in ["id", "href", "name", "summary", "content"] {
        if node.has(property) && !node.0[property].is_string() {
            let hint = if node.0[property].is_object() && !["id", "href"].contains(&property) {
                format!("; translations go in `{property}Map`")
            } else {
                String::new()
            };
            reject!("`{path}{property}` must be a string{hint}");
        }
    }
    if node.all("type").any(|name| !name.0.is_string()) {
        reject!("`{path}type` must be a string or a list of strings");
    }
    for property in ["nameMap", "summaryMap", "contentMap"] {
        check_translations(&node.0[property], &format!("{path}{property}"))?;
    }
    if node.has("published") && node.time("published").is_none() {
        reject!("`{path}published` must be a time with an offset, such as 2027-01-02T12:00:00Z");
    }
    if node.all("url").filter_map(Node::id).any(|url| !is_absolute(url)) {
        reject!("`{path}url` must be absolute, with a scheme such as https:");
    }
    check_collection(node, path)?;
    for property in REFERENCES {
        for value in node.all(property) {
            match value.0 {
                Value::Object(_) => check_object(value, &format!("{path}{property}."))?,
                Value::String(_) => {}
                _ => reject!("`{path}{property}` must be an object, a link or an id"),
            }
        }
    }
    Ok(())
}

fn check_translations(map: &Value, path: &str) -> Result<()> {
    let translations = match map {
        Value::Object(translations) if translations.values().all(Value::is_string) => translations,
        Value::Null => return Ok(()),
        _ => reject!("`{path}` must map language tags to strings"),
    };
    match translations.keys().find(|tag| LanguageTag::parse(tag.as_str()).is_err()) {
        Some(tag) => reject!("`{path}` has `{tag:.40}`, which is no BCP 47 language tag"),
        None => Ok(()),
    }
}

fn check_collection(node: Node, path: &str) -> Result<()> {
    let ordered = node.is_any(&["OrderedCollection", "OrderedCollectionPage"]);
    if !ordered && !node.is_any(&["Collection", "CollectionPage"]) {
        return Ok(());
    }
    match ordered {
        true if node.has("items") => {
            reject!("an ordered collection has `orderedItems`, not `{path}items`")
        }
        false if node.has("orderedItems") => {
            reject!("an unordered collection has `items`, not `{path}orderedItems`")
        }
        _ => {}
    }
    for property in ["first", "last", "current"] {
        let is_page = |page: Node| {
            page.types().next().is_none()
                || page.is_any(&["CollectionPage", "OrderedCollectionPage", "Link"])
        };
        if !node.all(property).all(is_page) {
            reject!("`{path}{property}` must be a page of the collection, or a link to one");
        }
    }
    Ok(())
}

/// Whether a URI has a scheme.
pub fn is_absolute(uri: &str) -> bool {
    uri.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}
