//! A user's page as Atom (RFC 4287) and as JSON Feed 1.1.

use askama::Template;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::entry::{Entry, Person};
use crate::http::html::render;
use crate::model::{Result, Time};

#[derive(Template)]
#[template(path = "site/atom.xml")]
pub struct Feed<'a> {
    /// The public URL, or empty.
    pub site: &'a str,
    pub secret: &'a [u8],
    pub person: &'a Person,
    pub entries: &'a [Entry],
}

impl Feed<'_> {
    pub fn atom(&self) -> Result<String> {
        // XML has no way to spell these, and one would spoil the whole document.
        let is_forbidden =
            |c: char| (c < ' ' && !"\t\n\r".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}');
        Ok(render(self)?.replace(is_forbidden, ""))
    }

    pub fn json(&self) -> String {
        let link = |path: &str| (!self.site.is_empty()).then(|| format!("{}{path}", self.site));
        let author = |it: &Person| {
            without_nulls(json!({"name": it.name, "url": link(&it.path), "avatar": it.avatar}))
        };
        let item = |entry: &Entry| {
            let path = format!("/a/{}", entry.id);
            without_nulls(json!({
                "id": self.urn(&path),
                "url": link(&path),
                "title": entry.gist.title,
                "content_html": entry.html,
                "image": entry.gist.image,
                "date_published": entry.published,
                "date_modified": entry.updated,
                "authors": [author(&entry.author)],
            }))
        };
        let feed = json!({
            "version": "https://jsonfeed.org/version/1.1",
            "title": self.person.name,
            "description": self.person.bio,
            "home_page_url": link(&self.person.path),
            "feed_url": link(&format!("{}/feed.json", self.person.path)),
            "authors": [author(self.person)],
            "items": self.entries.iter().map(item).collect::<Vec<_>>(),
        });
        without_nulls(feed).to_string()
    }

    fn updated(&self) -> Time {
        self.entries.iter().map(|entry| entry.updated).max().unwrap_or_default()
    }

    /// A version 8 UUID that is unique to this database, and outlasts a change of address.
    fn urn(&self, path: &str) -> String {
        let hash = hex::encode(Sha256::digest([self.secret, b"urn", path.as_bytes()].concat()));
        let [a, b, c, d, e] = [0..8, 8..12, 12..15, 15..18, 18..30].map(|digits| &hash[digits]);
        format!("urn:uuid:{a}-{b}-8{c}-8{d}-{e}")
    }
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
