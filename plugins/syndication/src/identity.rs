//! Foreign ids that stay the same from one posting of a feed to the next.

use std::collections::{BTreeMap, BTreeSet};

use feedloom_sdk::{fit_foreign_id, text};

use crate::feed::{Entry, Feed};

const GIST_CHARS: usize = 200;

/// Each entry with its foreign id, less exact repeats and empty ones.
///
/// Entries that share an id but differ are told apart by their words and
/// time, so that none is lost.
pub fn distinct_entries(feed: &Feed) -> Vec<(&Entry, String)> {
    let keys: Vec<Option<String>> = feed.entries.iter().map(|entry| key(feed, entry)).collect();
    let mut holders: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
    for (entry, key) in feed.entries.iter().zip(&keys) {
        if let Some(key) = key {
            holders.entry(key).or_default().push(entry);
        }
    }
    holders.retain(|_, entries| entries.windows(2).any(|pair| gist(pair[0]) != gist(pair[1])));

    let mut seen = BTreeSet::new();
    let identified = feed.entries.iter().zip(&keys).filter_map(|(entry, key)| {
        let id = match key.as_deref() {
            Some(key) if !holders.contains_key(key) => key.to_owned(),
            Some(key) => format!("{key} {}", gist(entry).unwrap_or_default()),
            None => gist(entry).or(entry.link.clone()).or(entry.image.clone())?,
        };
        let id = fit_foreign_id(&format!("syndication:{id}"));
        seen.insert(id.clone()).then_some((entry, id))
    });
    identified.collect()
}

/// The entry's own id, or else its link, unless that is only the site's.
fn key(feed: &Feed, entry: &Entry) -> Option<String> {
    let home = feed.home.as_deref().unwrap_or_default();
    match entry.id.as_deref().and_then(text::non_blank).map(str::trim) {
        Some(id) if id.contains(':') => Some(id.to_owned()),
        // An id such as `17` is unique only within its site, and an actor may have several.
        Some(id) => Some(format!("{} {id}", site(home))),
        None => entry.link.clone().filter(|link| site(link) != site(home)),
    }
}

fn site(link: &str) -> &str {
    let rest = link.split_once("://").map_or(link, |(_, rest)| rest);
    rest.trim_start_matches("www.").trim_end_matches('/')
}

fn gist(entry: &Entry) -> Option<String> {
    let mut words = std::iter::once(&entry.title).chain(&entry.bodies);
    let words = words.find_map(|words| words.summary(GIST_CHARS))?;
    Some(format!("{} {words}", entry.time.unwrap_or_default()))
}
