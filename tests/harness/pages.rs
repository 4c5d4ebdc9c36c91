//! Reading feeds: one page, every page by `next`, or what is new by `newer`.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Client, Reply, Request, string, strings};

/// A paged route and its parameters.
#[derive(Clone)]
#[must_use]
pub struct Feed {
    client: Client,
    path: String,
    parameters: BTreeMap<String, String>,
}

impl Feed {
    pub fn new(client: &Client, path: &str) -> Self {
        Self { client: client.clone(), path: path.into(), parameters: BTreeMap::new() }
    }

    /// The same feed with a query parameter set.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut feed = self.clone();
        feed.parameters.insert(name.into(), value.to_string());
        feed
    }

    pub fn has(&self, name: &str) -> bool {
        self.parameters.contains_key(name)
    }

    pub fn at(&self, cursor: &str) -> Self {
        self.with("cursor", cursor)
    }

    pub fn request(&self) -> Request<'_> {
        let request = self.client.request("GET", &self.path);
        self.parameters.iter().fold(request, |request, (name, value)| request.query(name, value))
    }

    #[track_caller]
    pub fn reply(&self) -> Reply {
        self.request().send()
    }

    #[track_caller]
    pub fn page(&self) -> Page {
        Page(self.reply().expect(200))
    }

    /// This page and all that `next` leads to.
    #[track_caller]
    pub fn pages(&self) -> Vec<Page> {
        let mut pages = vec![self.page()];
        let mut cursors = HashSet::new();
        while let Some(next) = pages.last().unwrap().next() {
            assert!(cursors.insert(next.clone()), "`next` of {} leads in a circle", self.path);
            assert!(pages.len() < 10_000, "{} has no end", self.path);
            pages.push(self.at(&next).page());
        }
        pages
    }

    /// The items of every page.
    #[track_caller]
    pub fn items(&self) -> Vec<Value> {
        self.pages().iter().flat_map(|page| page.items().to_vec()).collect()
    }

    /// The activities on every page, in order, group members included.
    #[track_caller]
    pub fn ids(&self) -> Vec<String> {
        self.pages().iter().flat_map(Page::ids).collect()
    }

    /// `data.text` of each item on every page.
    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        self.pages().iter().flat_map(Page::texts).collect()
    }

    /// Who is in a listing of relations.
    #[track_caller]
    pub fn users(&self) -> Vec<String> {
        strings(&self.items().into(), "/user")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Page(pub Value);

impl Page {
    pub fn items(&self) -> &[Value] {
        self.0["items"].as_array().unwrap()
    }

    /// The activities on this page, in order, group members included.
    pub fn ids(&self) -> Vec<String> {
        self.items().iter().flat_map(member_ids).collect()
    }

    pub fn texts(&self) -> Vec<String> {
        strings(&self.0["items"], "/activity/data/text")
    }

    pub fn next(&self) -> Option<String> {
        let next = self.0.get("next").expect("a page always has `next`, if only null");
        next.as_str().map(str::to_owned)
    }

    #[track_caller]
    pub fn newer(&self) -> String {
        string(&self.0["newer"])
    }
}

/// The activities that an item stands for.
pub fn member_ids(item: &Value) -> Vec<String> {
    match item.get("group") {
        Some(group) => strings(&group["ids"], ""),
        None => vec![string(&item["activity"]["id"])],
    }
}
