//! Whole pages, the same for every visitor. An old page may lack what is new, but is never served
//! with anything that has since been withdrawn or edited.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use metrics::{Counter, counter};
use quick_cache::Weighter;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::snapshot::Snapshot;
use crate::cache::Cache;
use crate::config::{Part, Settings};
use crate::feed::Feeds;
use crate::http::html::Document;
use crate::model::{Commit, Position, Result, Time};
use crate::redis::Lock;

const FRESH_FOR: Duration = Duration::from_secs(5);
/// Browsers ask each time, so that only a shared cache adds to how long a removal takes.
const CACHING: &str = "public, max-age=0, s-maxage=5";
const USUAL_PAGE_BYTES: usize = 8_192;
/// Pages that share a lock only take turns to be rebuilt.
const LOCKS: usize = 256;
/// How long other nodes wait for one that died while it was rebuilding.
const LEASE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);

pub struct PageCache {
    pages: quick_cache::sync::Cache<Box<str>, Arc<Page>, ByBytes>,
    rebuilding: [tokio::sync::Mutex<()>; LOCKS],
    /// Keeps apart, in Redis, the pages of nodes that would build them differently.
    variant: String,
    from_memory: Counter,
    from_redis: Counter,
    from_source: Counter,
}

pub struct Page {
    document: Document,
    /// Its body has moved into the document.
    snapshot: Snapshot,
    /// The position at which the snapshot was last known to hold.
    checked: AtomicU64,
    bytes: usize,
}

impl Page {
    fn new(mut snapshot: Snapshot, checked: Position) -> Arc<Self> {
        let bytes = size_of::<Self>() + 1_024 + snapshot.heap_bytes();
        let body = std::mem::take(&mut snapshot.body).into_boxed_str().into_boxed_bytes();
        let document = Document::new(snapshot.format.media_type(), CACHING, body);
        Arc::new(Self { document, snapshot, checked: checked.0.into(), bytes })
    }

    pub fn answer(&self, request: &HeaderMap) -> Response {
        match self.snapshot.is_found {
            true => self.document.answer(request),
            false => self.document.with_status(StatusCode::NOT_FOUND),
        }
    }

    fn is_fresh(&self, now: Time) -> bool {
        now < self.snapshot.built.plus(FRESH_FOR)
    }

    /// While the log stands still, only time can withdraw anything.
    async fn holds(&self, feeds: &Feeds, now: Time) -> Result<bool> {
        let applied = feeds.recent.applied().0;
        if self.snapshot.expires.is_some_and(|expires| expires <= now) {
            return Ok(false);
        }
        if self.checked.load(Ordering::Acquire) < applied {
            if !Box::pin(self.snapshot.still_holds(feeds)).await? {
                return Ok(false);
            }
            self.checked.fetch_max(applied, Ordering::Release);
        }
        Ok(true)
    }
}

impl PageCache {
    pub fn new(settings: &Settings) -> Self {
        let budget = 2 * settings.budget_bytes(Part::Minor);
        let requests =
            |tier| counter!("feedloom_cache_requests_total", "cache" => "page", "tier" => tier);
        let pages = (budget / USUAL_PAGE_BYTES).max(1);
        Self {
            pages: quick_cache::sync::Cache::with_weighter(pages, budget as u64, ByBytes),
            rebuilding: std::array::from_fn(|_| Default::default()),
            variant: format!("{} {:?}", env!("CARGO_PKG_VERSION"), settings.public_url),
            from_memory: requests("memory"),
            from_redis: requests("redis"),
            from_source: requests("source"),
        }
    }

    /// The page at `key`. When it is old, one caller runs `build` while the rest get the old copy.
    pub async fn get<F>(
        &self,
        feeds: &Feeds,
        key: &str,
        build: impl FnOnce() -> F,
    ) -> Result<Arc<Page>>
    where
        F: Future<Output = Result<Snapshot>>,
    {
        let now = Time::now();
        match self.held(feeds, key, now).await? {
            Some(page) if page.is_fresh(now) => Ok(self.hit(page)),
            old => Box::pin(self.renew(feeds, key, old, build)).await,
        }
    }

    fn hit(&self, page: Arc<Page>) -> Arc<Page> {
        self.from_memory.increment(1);
        page
    }

    /// This node's copy, however old, unless it shows what has been withdrawn.
    async fn held(&self, feeds: &Feeds, key: &str, now: Time) -> Result<Option<Arc<Page>>> {
        let Some(page) = self.pages.get(key) else { return Ok(None) };
        Ok(page.holds(feeds, now).await?.then_some(page))
    }

    async fn renew<F: Future<Output = Result<Snapshot>>>(
        &self,
        feeds: &Feeds,
        key: &str,
        old: Option<Arc<Page>>,
        build: impl FnOnce() -> F,
    ) -> Result<Arc<Page>> {
        let lock = &self.rebuilding[xxh3_64(key.as_bytes()) as usize % LOCKS];
        let _turn = match (lock.try_lock(), old) {
            (Ok(turn), _) => turn,
            (Err(_), Some(old)) => return Ok(self.hit(old)),
            (Err(_), None) => lock.lock().await,
        };
        let now = Time::now();
        match self.held(feeds, key, now).await? {
            Some(page) if page.is_fresh(now) => Ok(self.hit(page)),
            old => {
                let page = self.rebuild(feeds, key, old, build).await?;
                self.pages.insert(key.into(), page.clone());
                Ok(page)
            }
        }
    }

    /// Builds the page, unless another node has just done so or is doing so.
    async fn rebuild<F: Future<Output = Result<Snapshot>>>(
        &self,
        feeds: &Feeds,
        key: &str,
        old: Option<Arc<Page>>,
        build: impl FnOnce() -> F,
    ) -> Result<Arc<Page>> {
        let name = format!("page:{:x}", xxh3_128([&self.variant, key].concat().as_bytes()));
        let _held = loop {
            let lock = feeds.redis.lock(&name, LEASE).await;
            if let Some(page) = self.shared(feeds, &name).await? {
                return Ok(page);
            }
            match (lock, &old) {
                (Lock::Busy, Some(old)) => return Ok(self.hit(old.clone())),
                (Lock::Busy, None) => tokio::time::sleep(POLL).await,
                (lock, _) => break lock,
            }
        };
        self.from_source.increment(1);
        let mut snapshot = build().await?;
        snapshot.built = Time::now();
        if feeds.redis.is_up()
            && let Ok(bytes) = postcard::to_stdvec(&snapshot)
        {
            feeds.redis.set_all(vec![(feeds.redis.key(name), bytes)], FRESH_FOR).await;
        }
        let checked = snapshot.as_of;
        Ok(Page::new(snapshot, checked))
    }

    /// Another node's fresh copy, if it holds here too.
    async fn shared(&self, feeds: &Feeds, name: &str) -> Result<Option<Arc<Page>>> {
        let stored = feeds.redis.get_all(&[feeds.redis.key(name)]).await;
        let stored = stored.and_then(|mut values| values.pop().flatten());
        let Some(snapshot) = stored.and_then(|it| postcard::from_bytes::<Snapshot>(&it).ok())
        else {
            return Ok(None);
        };
        // A node that is behind would take the newest items for deleted ones.
        let _ = tokio::time::timeout(10 * POLL, feeds.recent.reached(snapshot.as_of)).await;
        let (page, now) = (Page::new(snapshot, Position(0)), Time::now());
        let is_usable = page.is_fresh(now) && page.holds(feeds, now).await?;
        self.from_redis.increment(is_usable.into());
        Ok(is_usable.then_some(page))
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Box<str>, Arc<Page>> for ByBytes {
    fn weight(&self, key: &Box<str>, page: &Arc<Page>) -> u64 {
        (key.len() + page.bytes) as u64
    }
}

impl Cache for PageCache {
    fn name(&self) -> &'static str {
        "page"
    }

    /// A page is checked when it is asked for.
    fn apply(&self, _commit: &Commit) {}

    fn clear(&self) {
        self.pages.clear();
    }

    fn bytes(&self) -> usize {
        self.pages.weight() as usize
    }
}
