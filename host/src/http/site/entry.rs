//! Items and users, as public pages and their feeds show them.

use serde_json::Value;

use super::snapshot::Snapshot;
use crate::feed::{Feeds, Form, Item, Viewer};
use crate::http::html::segment;
use crate::model::{ActivityId, Card, Result, Time};

const TITLE_CHARS: usize = 120;
const DESCRIPTION_CHARS: usize = 280;

pub struct Person {
    pub name: String,
    pub path: String,
    pub bio: String,
    pub avatar: Option<String>,
    pub url: Option<String>,
}

impl Person {
    pub fn of(card: &Card) -> Result<Self> {
        let profile = card.parse_profile()?;
        let name = profile.name.filter(|name| !name.trim().is_empty());
        Ok(Self {
            name: name.unwrap_or_else(|| card.name.to_string()),
            path: format!("/u/{}", segment(&card.name)),
            bio: profile.bio.unwrap_or_default(),
            avatar: profile.avatar.as_deref().and_then(web_link),
            url: profile.url.as_deref().and_then(web_link),
        })
    }
}

/// What a link to a page says of it.
#[derive(Clone, Default)]
pub struct Gist {
    pub title: String,
    pub description: String,
    pub image: Option<String>,
}

impl Gist {
    /// Taken from the `mobile` card, so that it shows no more than its plugin does.
    fn of_card(card: &Value) -> Self {
        let text = |card: &Value, field: &str| card[field].as_str().unwrap_or_default().to_owned();
        let subject = if card["original"].is_object() { &card["original"] } else { card };
        let byline = format!("{} {}", text(card, "who"), text(card, "verb"));
        if let Some(warning) = subject["warning"].as_str() {
            return Self::new(&byline, warning, None);
        }
        let title = match text(subject, "title") {
            title if title.is_empty() => byline,
            title if card["original"].is_object() => format!("{byline}: {title}"),
            title => title,
        };
        Self::new(&title, &text(subject, "text"), subject["images"][0].as_str())
    }

    pub fn new(title: &str, description: &str, image: Option<&str>) -> Self {
        let line = |text: &str, chars| {
            text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(chars).collect()
        };
        Self {
            title: line(title, TITLE_CHARS),
            description: line(description, DESCRIPTION_CHARS),
            image: image.and_then(web_link),
        }
    }
}

pub struct Entry {
    pub id: ActivityId,
    /// The activity that reactions go to: for a share, its original.
    pub subject: ActivityId,
    pub author: Person,
    pub published: Time,
    pub updated: Time,
    /// Cleaned already.
    pub html: String,
    pub gist: Gist,
}

impl Entry {
    pub async fn all(
        feeds: &Feeds,
        viewer: &Viewer,
        items: &[Item],
        snapshot: &mut Snapshot,
    ) -> Result<Vec<Self>> {
        let authors = snapshot.note_items(feeds, items).await?;
        let html = feeds.present(viewer, items, Some("web"), Form::Json).await?.rendered();
        let cards = feeds.present(viewer, items, Some("mobile"), Form::Json).await?.rendered();
        let mut entries = Vec::with_capacity(items.len());
        for ((item, author), (html, card)) in
            items.iter().zip(authors).zip(html.into_iter().zip(cards))
        {
            let record = &item.lead.record;
            entries.push(Self {
                id: record.id(),
                subject: record.original().unwrap_or(record.id()),
                author: Person::of(&author)?,
                published: record.entry.key.time,
                updated: record.revision.time().max(record.entry.key.time),
                html,
                gist: Gist::of_card(&serde_json::from_str(&card).unwrap_or_default()),
            });
        }
        Ok(entries)
    }
}

/// Anyone may put anything in a profile, so only web links count as links.
fn web_link(text: &str) -> Option<String> {
    let (scheme, _) = text.split_once("://")?;
    ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)).then(|| text.to_owned())
}
