//! What every format is read into.

use feedloom_sdk::input::Link;
use feedloom_sdk::{Result, reject, text};
use oxiri::Iri;

const MAX_ENTRIES: usize = 20_000;

pub fn check_count(entries: usize) -> Result<()> {
    if entries > MAX_ENTRIES {
        reject!("the feed is over the limit of {MAX_ENTRIES} entries: send it in parts");
    }
    Ok(())
}

#[derive(Default)]
pub struct Feed {
    pub title: Words,
    /// The site that it belongs to.
    pub home: Option<String>,
    /// What it says that its relative links are relative to.
    pub base: Option<String>,
    pub entries: Vec<Entry>,
}

#[derive(Default)]
pub struct Entry {
    pub id: Option<String>,
    pub title: Words,
    /// The first that has any words makes the summary.
    pub bodies: Vec<Words>,
    pub link: Option<String>,
    pub image: Option<String>,
    pub author: Option<String>,
    pub categories: Vec<String>,
    pub time: Option<i64>,
}

#[derive(Default)]
pub enum Words {
    #[default]
    None,
    Plain(String),
    Html(String),
}

impl Words {
    /// On one line.
    pub fn summary(&self, max_chars: usize) -> Option<String> {
        self.excerpt(max_chars).map(|excerpt| text::summary(&excerpt, max_chars))
    }

    /// With a line break between paragraphs.
    pub fn excerpt(&self, max_chars: usize) -> Option<String> {
        text::non_blank(match self {
            Self::None => return None,
            Self::Plain(plain) => text::truncate(plain, max_chars),
            Self::Html(html) => text::truncate(&text::from_html_start(html, max_chars), max_chars),
        })
    }
}

impl Feed {
    /// Makes links absolute where there is a base to do it with, and drops those
    /// that lead anywhere but the web. `address` is where the document came from.
    pub fn resolve_links(&mut self, address: Option<&str>) {
        let bases = [self.base.as_deref(), address, self.home.as_deref()];
        let base =
            bases.into_iter().flatten().find_map(|base| Iri::parse(Link::parse(base)?.0).ok());
        let resolve = |link: String| {
            let link = text::non_blank(link.trim())?;
            let has_scheme = link.split(['/', '?', '#']).next()?.contains(':');
            let absolute = match &base {
                _ if has_scheme => link.to_owned(),
                Some(base) => base.resolve_unchecked(link).into_inner(),
                None => return Link::parse(&format!("http://_/{link}")).map(|_| link.to_owned()),
            };
            Link::parse(&absolute).map(|link| link.0)
        };
        for entry in &mut self.entries {
            entry.link = entry.link.take().and_then(resolve);
            entry.image = entry.image.take().and_then(resolve);
        }
    }
}
