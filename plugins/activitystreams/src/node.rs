//! Reading JSON-LD, where any property may be absent, one value or a list, and
//! any object may be given as just its id.

use feedloom_sdk::input::{self, Link};
use feedloom_sdk::{Value, text};

pub const COLLECTIONS: [&str; 4] =
    ["Collection", "OrderedCollection", "CollectionPage", "OrderedCollectionPage"];

#[derive(Clone, Copy)]
pub struct Node<'a>(pub &'a Value);

impl<'a> Node<'a> {
    pub fn all(self, property: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let values = match &self.0[property] {
            Value::Array(values) => values,
            value => std::slice::from_ref(value),
        };
        values.iter().filter(|value| !value.is_null()).map(Node)
    }

    pub fn first(self, property: &str) -> Option<Node<'a>> {
        self.all(property).next()
    }

    pub fn has(self, property: &str) -> bool {
        !self.0[property].is_null()
    }

    /// Whether it is written out here, not just named.
    pub fn is_embedded(self) -> bool {
        self.0.is_object() && !self.has("href")
    }

    pub fn id(self) -> Option<&'a str> {
        let mut spellings = [self.0, &self.0["href"], &self.0["id"], &self.0["@id"]].into_iter();
        spellings.find_map(Value::as_str).and_then(text::non_blank)
    }

    pub fn types(self) -> impl Iterator<Item = &'a str> {
        let names = self.all("type").chain(self.all("@type")).filter_map(|name| name.0.as_str());
        names.map(term)
    }

    pub fn is_any(self, types: &[&str]) -> bool {
        self.types().any(|name| types.contains(&name))
    }

    /// `name`, `summary` or `content`, from its language map if need be.
    pub fn words(self, property: &str) -> Option<&'a str> {
        let mapped = || {
            let map = self.0[format!("{property}Map")].as_object()?;
            map.get("und").or(map.get("en")).or(map.values().next())?.as_str()
        };
        self.0[property]
            .as_str()
            .and_then(text::non_blank)
            .or_else(mapped)
            .and_then(text::non_blank)
    }

    /// Its address on the web, preferring a page to a file.
    pub fn link(self) -> Option<Link> {
        let is_file = |url: &Node| url.media_type().is_some_and(|sort| sort != "text/html");
        let url = self.all("url").min_by_key(is_file).and_then(Node::id);
        url.into_iter().chain(self.id()).find_map(Link::parse)
    }

    pub fn media_type(self) -> Option<&'a str> {
        self.0["mediaType"].as_str()
    }

    pub fn time(self, property: &str) -> Option<i64> {
        let text = self.0[property].as_str()?;
        // Activity Streams lets a time leave out its seconds.
        let with_seconds =
            || text.split_at_checked(16).map(|(time, zone)| format!("{time}:00{zone}"));
        input::parse_time(text).or_else(|| input::parse_time(&with_seconds()?))
    }
}

/// A term of the vocabulary, without its namespace in any spelling.
pub fn term(name: &str) -> &str {
    ["as:", "https://www.w3.org/ns/activitystreams#", "http://www.w3.org/ns/activitystreams#"]
        .iter()
        .find_map(|namespace| name.strip_prefix(namespace))
        .unwrap_or(name)
}
