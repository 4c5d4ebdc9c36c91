//! What a reader asks for.

use std::sync::Arc;

use super::Viewer;
use crate::model::{Error, Key, Record, Result, Time, UserId, limits, topic_bit};
use crate::plugins::View;
use crate::store::Narrowing;

pub const DEFAULT_VIEW: &str = "latest";

/// Which feed is read.
pub enum Source {
    /// The viewer's own.
    Home,
    /// What a user published, or was posted onto them.
    User(UserId),
    /// The candidates of the hot list, newest first.
    Hot(Arc<[Key]>),
}

pub struct Query {
    pub view: Option<String>,
    pub template: Option<String>,
    pub selection: Selection,
    pub limit: usize,
    pub cursor: Option<String>,
}

impl Default for Query {
    fn default() -> Self {
        let (selection, limit) = (Selection::default(), limits::DEFAULT_PAGE_ITEMS);
        Self { view: None, template: None, selection, limit, cursor: None }
    }
}

impl Query {
    pub fn view_name(&self) -> &str {
        self.view.as_deref().unwrap_or(DEFAULT_VIEW)
    }

    pub fn view<'a>(&self, viewer: &'a Viewer) -> Result<&'a View> {
        let name = self.view_name();
        viewer.plugins.view(name).ok_or_else(|| unknown("view", name, &viewer.plugins.view_names()))
    }

    /// Refuses a view or a template that no plugin has.
    pub fn check(&self, viewer: &Viewer) -> Result<()> {
        viewer.check_template(self.template.as_deref())?;
        self.view(viewer).map(drop)
    }
}

impl Viewer {
    pub fn check_template(&self, template: Option<&str>) -> Result<()> {
        match template.filter(|name| self.plugins.template(name).is_none()) {
            Some(name) => Err(unknown("template", name, &self.plugins.template_names())),
            None => Ok(()),
        }
    }
}

fn unknown(parameter: &str, name: &str, known: &[&str]) -> Error {
    Error::invalid(format!(
        "there is no {parameter} `{name:.60}`; `{parameter}` is one of {}",
        known.join(", ")
    ))
}

/// Which activities are wanted. An empty list wants any.
#[derive(Clone, Default)]
pub struct Selection {
    pub kinds: Vec<String>,
    pub topics: Vec<String>,
    pub actor: Option<UserId>,
    /// Inclusive.
    pub since: Option<Time>,
    /// Exclusive.
    pub until: Option<Time>,
}

impl Selection {
    #[inline]
    pub fn matches(&self, record: &Record) -> bool {
        let entry = &record.entry;
        let has_topic =
            |topic: &String| entry.topics & topic_bit(topic) != 0 && record.has_topic(topic);
        self.actor.is_none_or(|actor| actor == entry.actor)
            && self.since.is_none_or(|since| since <= entry.key.time)
            && self.until.is_none_or(|until| entry.key.time < until)
            && (self.kinds.is_empty() || self.kinds.iter().any(|kind| kind == record.kind()))
            && (self.topics.is_empty() || self.topics.iter().any(has_topic))
    }

    pub fn narrowing(&self) -> Narrowing<'_> {
        Narrowing {
            since: self.since.unwrap_or(Key::MIN.time),
            until: self.until.unwrap_or(Key::MAX.time),
            kinds: &self.kinds,
            topics: &self.topics,
        }
    }
}
