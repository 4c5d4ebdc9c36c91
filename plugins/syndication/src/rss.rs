//! RSS 0.9x, 1.0 and 2.0.

use std::io::BufRead;

use feedloom_sdk::{Error, Result};
use rss::{Channel, Item};

use crate::date;
use crate::feed::{Entry, Feed, Words};

pub fn read(xml: impl BufRead) -> Result<Feed> {
    let channel = Channel::read_from(xml).map_err(|error| {
        Error::Rejected(match error {
            rss::Error::Eof => "the document has no <channel>".into(),
            error => format!("the RSS is invalid: {error}"),
        })
    })?;
    Ok(Feed {
        title: title(channel.title),
        home: Some(channel.link),
        base: None,
        entries: channel.items.into_iter().map(entry).collect(),
    })
}

fn entry(item: Item) -> Entry {
    let image = image(&item);
    let dublin = item.dublin_core_ext.unwrap_or_default();
    let permalink = item.guid.as_ref().filter(|id| id.permalink && id.value.contains("://"));
    let link = item.link.or(permalink.map(|id| id.value.clone()));
    let categories = item.categories.into_iter().map(|category| category.name);
    Entry {
        id: item.guid.map(|id| id.value),
        title: item.title.map(title).unwrap_or_default(),
        bodies: [item.description, item.content].into_iter().flatten().map(Words::Html).collect(),
        link: link.or(item.enclosure.map(|enclosure| enclosure.url)),
        image,
        // `<author>` is an e-mail address, which is not for a feed to spread.
        author: dublin.creators.into_iter().next(),
        categories: categories.chain(dublin.subjects).collect(),
        time: item.pub_date.iter().chain(&dublin.dates).find_map(|text| date::parse(text)),
    }
}

/// RSS does not say whether a title is HTML. One that closes a tag is; in any
/// other, such as "Vec<T> &amp; you", only entities are decoded.
fn title(title: String) -> Words {
    let is_html = title.contains("</") || title.contains("/>");
    Words::Html(if is_html { title } else { title.replace('<', "&lt;") })
}

fn image(item: &Item) -> Option<String> {
    let media = |name| item.extensions.get("media").and_then(|media| media.get(name));
    let pictures = media("content").into_iter().flatten().filter(|content| {
        let mut sorts = ["medium", "type"].into_iter().filter_map(|name| content.attrs.get(name));
        sorts.any(|sort| sort.starts_with("image"))
    });
    let mut elements = media("thumbnail").into_iter().flatten().chain(pictures);
    let enclosure = item.enclosure.as_ref().filter(|file| file.mime_type.starts_with("image/"));
    elements
        .find_map(|element| element.attrs.get("url"))
        .or(enclosure.map(|file| &file.url))
        .cloned()
}
