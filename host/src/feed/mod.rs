//! Reading: candidates, visibility, the plugins' rules, content, and the page.

mod bodies;
mod candidate;
mod comments;
mod cursor;
mod encode;
mod explain;
mod fragments;
mod hot;
mod paging;
mod present;
mod query;
mod replace;
mod rules;
mod scan;

use std::sync::Arc;

pub use candidate::{Candidate, Item};
pub use cursor::{open_cursor, seal_cursor};
pub use encode::write_users;
pub use explain::Explanation;
pub use hot::{HotLists, Period};
pub use paging::Page;
pub use present::{Form, Presented};
pub use query::{Query, Selection, Source};
pub use replace::Replacements;
pub use rules::Rules;

use crate::access::{Access, Limiter};
use crate::cache::{Cache, Recent};
use crate::graph::Graph;
use crate::index::Index;
use crate::model::{ActivityId, Code, Error, Position, Reader, Result, Standing, Time, UserName};
use crate::plugins::{Active, Plugins};
use crate::redis::Redis;
use crate::signals::Signals;
use crate::store::Store;
pub use bodies::Bodies;
pub use fragments::Fragments;

/// How often a read starts over because an activity was edited under it.
const ATTEMPTS: usize = 8;

pub struct Feeds {
    pub store: Store,
    pub redis: Redis,
    pub recent: Arc<Recent>,
    pub index: Arc<Index>,
    pub graph: Arc<Graph>,
    pub signals: Arc<Signals>,
    pub access: Arc<Access>,
    pub limiter: Limiter,
    pub plugins: Arc<Plugins>,
    pub bodies: Bodies,
    pub fragments: Fragments,
    pub hot_lists: HotLists,
}

/// One reader, and the moment that their request is judged at.
pub struct Viewer {
    /// `None` for an anonymous reader.
    pub name: Option<UserName>,
    pub reader: Arc<Reader>,
    pub standing: Arc<Standing>,
    pub plugins: Arc<Active>,
    pub now: Time,
    /// Everything here reflects at least this position.
    pub as_of: Position,
    /// The newest activity that had arrived by then.
    pub arrived: ActivityId,
}

impl Feeds {
    /// Every cache that a read goes through.
    pub fn caches(&self) -> Vec<&dyn Cache> {
        let (records, signals) = (self.index.records.caches(), self.signals.caches());
        [
            &records[..],
            &signals,
            &self.graph.caches(),
            &self.bodies.caches(),
            &[self.fragments.cache()],
        ]
        .concat()
    }

    pub async fn viewer(&self, name: Option<&UserName>) -> Result<Viewer> {
        let (as_of, arrived) = (self.recent.applied(), self.recent.arrived());
        let reader = match name {
            Some(name) => self.graph.reader_named(name).await?,
            None => Arc::new(Reader::anonymous()),
        };
        Ok(Viewer {
            name: name.cloned(),
            reader,
            standing: self.access.standing(),
            plugins: self.plugins.active(name.map_or("", |name| name)),
            now: Time::now(),
            as_of,
            arrived,
        })
    }

    /// One page of a feed, encoded.
    pub async fn read(
        &self,
        viewer: &Viewer,
        source: &Source,
        query: &Query,
        form: Form,
    ) -> Result<Vec<u8>> {
        query.check(viewer)?;
        consistently(|| async {
            let page = self.page(viewer, source, query).await?;
            let presented =
                self.present(viewer, &page.items, query.template.as_deref(), form).await?;
            Ok(presented.encode_page(&page))
        })
        .await
    }

    /// One activity, encoded, if the viewer may see it.
    pub async fn read_one(&self, viewer: &Viewer, id: ActivityId, form: Form) -> Result<Vec<u8>> {
        consistently(|| async {
            let items = [self.visible_one(viewer, id).await?.into()];
            Ok(self.present(viewer, &items, None, form).await?.encode_activities().concat())
        })
        .await
    }
}

/// Repeats `read` while it finds content that is newer than the records it judged.
pub async fn consistently<T, F: Future<Output = Result<T>>>(read: impl Fn() -> F) -> Result<T> {
    let mut attempts = 1;
    loop {
        match read().await {
            Err(Error { code: Code::Behind, .. }) if attempts < ATTEMPTS => attempts += 1,
            result => return result,
        }
    }
}
