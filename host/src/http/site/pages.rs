//! Builds each public page, as an anonymous reader.

use askama::Template;

use super::entry::{Entry, Gist, Person};
use super::snapshot::{Format, Snapshot};
use super::{Address, syndication};
use crate::feed::{Period, Query, Source, Viewer};
use crate::http::Services;
use crate::http::html::render;
use crate::model::{ActivityId, Code, Error, Key, Position, Result, UserName};

#[derive(Default, Template)]
#[template(path = "site/page.html")]
struct Page<'a> {
    /// The public URL; empty if it is not known, so that links are relative.
    site: &'a str,
    path: String,
    og_type: &'static str,
    gist: Gist,
    entries: Vec<Entry>,
    /// The name of the hot list's period; empty on other pages.
    period: &'static str,
    person: Option<Person>,
    older: Option<String>,
}

#[derive(Template)]
#[template(path = "site/missing.html")]
struct Missing;

/// What is absent and what is not public get the same page.
pub async fn build(services: &Services, address: Option<Address>) -> Result<Snapshot> {
    let viewer = services.viewer(None).await?;
    let site = services.settings.public_url.as_deref().unwrap_or_default();
    let mut builder = Builder { services, site, snapshot: Snapshot::new(&viewer), viewer: &viewer };
    let body = match address {
        Some(Address::Hot(period)) => builder.hot(period).await,
        Some(Address::User { name, format, before }) => builder.user(&name, format, before).await,
        Some(Address::Activity(id)) => builder.activity(id).await,
        None => Err(nothing_public()),
    };
    let mut snapshot = builder.snapshot;
    snapshot.body = match body {
        Err(Error { code: Code::NotFound, .. }) => {
            snapshot = Snapshot::new(&viewer);
            snapshot.is_found = false;
            render(&Missing)?
        }
        body => body?,
    };
    Ok(snapshot)
}

fn nothing_public() -> Error {
    Error::not_found("nothing public is here")
}

struct Builder<'a> {
    services: &'a Services,
    viewer: &'a Viewer,
    site: &'a str,
    snapshot: Snapshot,
}

impl Builder<'_> {
    async fn hot(&mut self, period: Period) -> Result<String> {
        let Self { services, viewer, site, .. } = *self;
        let mut query = Query::default();
        let source = services.hot(viewer, period, Position(0), &mut query).await?;
        let items = services.page(viewer, &source, &query).await?.items;
        let name = period.name();
        let description = format!("What drew the most attention in the last {name}.");
        render(&Page {
            site,
            path: if period == Period::default() { "/".into() } else { format!("/?period={name}") },
            og_type: "website",
            gist: Gist::new(&format!("Hot in the last {name}"), &description, None),
            entries: Entry::all(services, viewer, &items, &mut self.snapshot).await?,
            period: name,
            ..Page::default()
        })
    }

    /// Only a user who shows something to everyone has a page.
    async fn user(
        &mut self,
        name: &UserName,
        format: Format,
        before: Option<Key>,
    ) -> Result<String> {
        let Self { services, viewer, site, .. } = *self;
        let id = services.store.user_id(name).await?;
        let card = self.snapshot.note_users(services, &[id]).await?.pop().unwrap_or_default();
        if card.name.is_empty() || card.parse_profile()?.protected == Some(true) {
            return Err(nothing_public());
        }
        let source = Source::User(id);
        let cursor = before.map(|key| services.cursor_before(viewer, &source, key));
        let page = services.page(viewer, &source, &Query { cursor, ..Query::default() }).await?;
        let last = page.items.last().ok_or_else(nothing_public)?.lead.record.entry.key;
        let entries = Entry::all(services, viewer, &page.items, &mut self.snapshot).await?;
        let person = Person::of(&card)?;
        // A cursor would carry the clock, and so change the page at every rebuild.
        let path_before = |key: Key| format!("{}?before={}_{}", person.path, key.time.0, key.id);

        self.snapshot.format = format;
        let secret = &services.store.identity().secret;
        let feed = syndication::Feed { site, secret, person: &person, entries: &entries };
        match format {
            Format::Atom => feed.atom(),
            Format::JsonFeed => Ok(feed.json()),
            Format::Html => render(&Page {
                site,
                path: before.map_or_else(|| person.path.clone(), path_before),
                older: page.next.map(|_| path_before(last)),
                og_type: "profile",
                gist: Gist::new(&person.name, &person.bio, person.avatar.as_deref()),
                entries,
                person: Some(person),
                ..Page::default()
            }),
        }
    }

    async fn activity(&mut self, id: ActivityId) -> Result<String> {
        let Self { services, viewer, site, .. } = *self;
        let item = services.visible_one(viewer, id).await?.into();
        let entries = Entry::all(services, viewer, &[item], &mut self.snapshot).await?;
        let gist = entries.first().map(|entry| entry.gist.clone()).unwrap_or_default();
        let path = format!("/a/{id}");
        render(&Page { site, path, og_type: "article", gist, entries, ..Page::default() })
    }
}
