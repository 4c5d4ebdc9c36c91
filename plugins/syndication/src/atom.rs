//! Atom.

use std::io::BufRead;

use atom_syndication::{Content, Link, Text, TextType};
use feedloom_sdk::{Error, Result};

use crate::feed::{Entry, Feed, Words};

pub fn read(xml: impl BufRead) -> Result<Feed> {
    let feed = atom_syndication::Feed::read_from(xml)
        .map_err(|error| Error::Rejected(format!("the Atom is invalid: {error}")))?;
    Ok(Feed {
        title: words(feed.title),
        home: page(&feed.links),
        base: feed.base,
        entries: feed.entries.into_iter().map(entry).collect(),
    })
}

fn entry(entry: atom_syndication::Entry) -> Entry {
    let thumbnail = entry.extensions.get("media").and_then(|media| media.get("thumbnail")?.first());
    let picture = entry.links.iter().find(|link| {
        link.rel == "enclosure" && link.mime_type().is_some_and(|sort| sort.starts_with("image/"))
    });
    let image = thumbnail.and_then(|element| element.attrs.get("url"));
    Entry {
        id: Some(entry.id),
        title: words(entry.title),
        bodies: entry.summary.map(words).into_iter().chain(entry.content.map(content)).collect(),
        link: page(&entry.links),
        image: image.or(picture.map(|link| &link.href)).cloned(),
        author: entry.authors.into_iter().next().map(|author| author.name),
        categories: entry.categories.into_iter().map(|category| category.term).collect(),
        // The parser gives a missing `<updated>` as 1970.
        time: Some(entry.published.unwrap_or(entry.updated).timestamp_millis()).filter(|t| *t != 0),
    }
}

/// The link for people: an alternate, and in HTML if there is a choice.
fn page(links: &[Link]) -> Option<String> {
    let alternates = links.iter().filter(|link| link.rel == "alternate");
    let is_other_format =
        |link: &&Link| link.mime_type().is_some_and(|sort| !sort.contains("html"));
    alternates.min_by_key(is_other_format).map(|link| link.href.clone())
}

fn words(text: Text) -> Words {
    match text.r#type {
        TextType::Text => Words::Plain(text.value),
        TextType::Html | TextType::Xhtml => Words::Html(text.value),
    }
}

fn content(content: Content) -> Words {
    let value = content.value.unwrap_or_default();
    match content.content_type.as_deref().unwrap_or("text") {
        sort if sort.contains("html") => Words::Html(value),
        sort if sort.starts_with("text") => Words::Plain(value),
        _ => Words::None,
    }
}
