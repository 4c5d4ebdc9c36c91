//! JSON Feed 1 and 1.1.

use feedloom_sdk::{Result, Value, input, reject};
use serde::Deserialize;

use crate::date;
use crate::feed::{Entry, Feed, Words, check_count};

#[derive(Deserialize)]
struct Document {
    version: Option<Value>,
    title: Option<String>,
    home_page_url: Option<String>,
    feed_url: Option<String>,
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    id: Option<Value>,
    url: Option<String>,
    external_url: Option<String>,
    title: Option<String>,
    summary: Option<String>,
    content_text: Option<String>,
    content_html: Option<String>,
    image: Option<String>,
    date_published: Option<String>,
    date_modified: Option<String>,
    author: Option<Author>,
    authors: Option<Vec<Author>>,
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Author {
    name: Option<String>,
}

pub fn read(json: &str) -> Result<Feed> {
    let document: Document = input::parse_json(json.as_bytes())?;
    let version = document.version.as_ref().and_then(Value::as_str).unwrap_or_default();
    if !version.contains("jsonfeed.org/version/") {
        reject!("the JSON is no JSON Feed, whose `version` is https://jsonfeed.org/version/1.1");
    }
    let Some(items) = document.items else { reject!("the JSON Feed has no `items`") };
    check_count(items.len())?;
    Ok(Feed {
        title: document.title.map(Words::Plain).unwrap_or_default(),
        home: document.home_page_url,
        base: document.feed_url,
        entries: items.into_iter().map(entry).collect(),
    })
}

fn entry(item: Item) -> Entry {
    let plain = [item.summary, item.content_text].into_iter().flatten().map(Words::Plain);
    Entry {
        id: item.id.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned)),
        title: item.title.map(Words::Plain).unwrap_or_default(),
        bodies: plain.chain(item.content_html.map(Words::Html)).collect(),
        link: item.url.or(item.external_url),
        image: item.image,
        author: item.authors.into_iter().flatten().chain(item.author).find_map(|a| a.name),
        categories: item.tags.unwrap_or_default(),
        time: item.date_published.iter().chain(&item.date_modified).find_map(|t| date::parse(t)),
    }
}
