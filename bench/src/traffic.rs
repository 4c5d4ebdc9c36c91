//! The requests that both sides are sent, each with the check that its answer is real.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use fastrand::Rng;
use memchr::memmem::Finder;
use serde::Deserialize;

use crate::http::{Client, Connection, JSON, Request};
use crate::load::{Pace, Tally, drive};
use crate::world::{self, PAGE_ITEMS, User, World};

pub const READ_CONNECTIONS: usize = 64;
pub const WRITE_CONNECTIONS: usize = 256;
pub const BATCH_ITEMS: usize = 1000;
const BATCH_FOLLOWS: usize = 10_000;

#[derive(Deserialize)]
pub struct Activity {
    pub id: String,
}

/// The answer to a batch or an ingest, or with `T` as [`Item`], a page.
#[derive(Deserialize)]
pub struct Items<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

#[derive(Deserialize)]
pub struct Item {
    pub activity: Activity,
}

/// `query` is empty or starts with `?`.
pub fn home(reader: impl std::fmt::Display, query: &str) -> Request {
    Request::get(format!("/v1/users/{reader}/home{query}"))
}

/// Reads a first page, and fails unless it is full, rendered if asked, and made by every hook.
pub async fn read_page(
    connection: &mut Connection<'_>,
    reader: impl std::fmt::Display,
    query: &str,
) -> Result<Bytes> {
    let page = connection.send(&home(reader, query)).await?;
    check_page(&page, query.contains("template="))?;
    Ok(page)
}

/// Looks for member names, which is many times quicker than parsing. Inside a JSON string their
/// quotes would be escaped, so no text can pass for one.
fn check_page(page: &[u8], rendered: bool) -> Result<()> {
    static NAMES: LazyLock<[Finder; 3]> = LazyLock::new(|| {
        [r#""activity":{"#, r#""rendered":""#, r#""degraded":[{"#].map(Finder::new)
    });
    let [activity, rendering, degraded] = &*NAMES;
    let items = activity.find_iter(page).count();
    ensure!(items == PAGE_ITEMS, "a page has {items} items, not {PAGE_ITEMS}");
    ensure!(!rendered || rendering.find_iter(page).count() == items, "an item is not rendered");
    ensure!(degraded.find(page).is_none(), "a hook failed while a page was built");
    Ok(())
}

/// Reads the first pages of readers chosen uniformly.
pub async fn read_pages(
    client: &Client,
    readers: &[User],
    query: &str,
    pace: Pace,
) -> Result<Tally> {
    drive(client, READ_CONNECTIONS, pace, async |connection, _| {
        read_page(connection, readers[fastrand::usize(..readers.len())], query).await.map(drop)
    })
    .await
}

/// Reads each reader's first page once.
pub async fn visit(client: &Client, readers: &[User]) -> Result<()> {
    visit_with(client, readers, "").await
}

pub async fn visit_with(client: &Client, readers: &[User], query: &str) -> Result<()> {
    let read = async |connection: &mut Connection<'_>, index: usize| {
        read_page(connection, readers[index], query).await.map(drop)
    };
    drive(client, READ_CONNECTIONS, Pace::Times(readers.len()), read).await.map(drop)
}

/// The ids on some readers' first pages: what people would react to and share.
pub async fn recent_ids(client: &Client, world: &World) -> Result<Vec<String>> {
    let mut connection = client.connect().await?;
    let mut ids = Vec::new();
    for reader in fastrand::choose_multiple(&world.readers, (world.users() / 500).max(5)) {
        let page: Items<Item> =
            serde_json::from_slice(&read_page(&mut connection, reader, "").await?)?;
        ids.extend(page.items.into_iter().map(|item| item.activity.id));
    }
    Ok(ids)
}

/// A random generator that continues the run's seeded sequence.
pub fn rng() -> Rng {
    Rng::with_seed(fastrand::u64(..))
}

/// A post by anyone.
pub fn any_post(world: &World) -> String {
    world::post(world.any_user(), "", &mut rng())
}

/// One time in ten a share of one of `originals`, and else a post.
pub fn post_or_share(world: &World, originals: &[String]) -> String {
    match fastrand::choice(originals).filter(|_| fastrand::u8(..10) == 0) {
        Some(id) => {
            format!(r#"{{"actor":"{}","kind":"share","refers_to":"{id}"}}"#, world.any_user())
        }
        None => any_post(world),
    }
}

pub fn publication(activity: String) -> Request {
    Request::post("/v1/activities").body(JSON, activity)
}

/// Publishes one activity and returns its id.
pub async fn publish(connection: &mut Connection<'_>, activity: String) -> Result<String> {
    let answer = connection.send(&publication(activity)).await?;
    Ok(serde_json::from_slice::<Activity>(&answer)?.id)
}

/// Publishes what `activity` makes, one to a request.
pub async fn publish_singly(
    client: &Client,
    pace: Pace,
    activity: impl Fn() -> String,
) -> Result<Tally> {
    drive(client, WRITE_CONNECTIONS, pace, async |connection, _| {
        publish(connection, activity()).await.map(drop)
    })
    .await
}

pub fn batch(path: &str, items: impl Iterator<Item = String>) -> Request {
    let items = items.collect::<Vec<_>>().join(",");
    Request::post(path).body(JSON, format!(r#"{{"items":[{items}]}}"#))
}

/// Publishes one batch and returns its ids.
pub async fn publish_batch(
    connection: &mut Connection<'_>,
    activities: impl ExactSizeIterator<Item = String>,
) -> Result<Vec<String>> {
    let sent = activities.len();
    let answer = connection.send(&batch("/v1/activities/batch", activities)).await?;
    let Items::<Activity> { items, .. } = serde_json::from_slice(&answer)?;
    ensure!(items.len() == sent, "a batch of {sent} stored {}", items.len());
    Ok(items.into_iter().map(|activity| activity.id).collect())
}

/// Publishes `count` activities in the largest batches. `activity` is given each one's number.
pub async fn publish_all(
    client: &Client,
    count: usize,
    activity: impl Fn(usize) -> String,
) -> Result<()> {
    let publish = async |connection: &mut Connection<'_>, batch: usize| {
        let numbers = batch * BATCH_ITEMS..count.min((batch + 1) * BATCH_ITEMS);
        publish_batch(connection, numbers.map(&activity)).await.map(drop)
    };
    drive(client, 4, Pace::Times(count.div_ceil(BATCH_ITEMS)), publish).await.map(drop)
}

/// One member of a batch of follows.
pub fn follow(user: impl std::fmt::Display, target: impl std::fmt::Display) -> String {
    format!(r#"{{"user":"{user}","target":"{target}"}}"#)
}

/// Stores follows in the largest batches, and fails unless each one is new.
pub async fn follow_all(client: &Client, follows: impl Iterator<Item = String>) -> Result<()> {
    #[derive(Deserialize)]
    struct Outcome {
        added: usize,
    }
    let follows = RefCell::new(follows.fuse());
    let send_batches = async || loop {
        let items: Vec<_> = follows.borrow_mut().by_ref().take(BATCH_FOLLOWS).collect();
        let sent = items.len();
        if sent == 0 {
            return Ok(());
        }
        let body = format!(r#"{{"imported":true,"items":[{}]}}"#, items.join(","));
        let Outcome { added } =
            client.fetch(&Request::post("/v1/follows/batch").body(JSON, body)).await?;
        ensure!(added == sent, "a batch of {sent} follows added {added}");
    };
    // Two, so that the server reads one batch while it stores the other.
    tokio::try_join!(send_batches(), send_batches()).map(drop)
}

pub fn like(id: &str, user: impl std::fmt::Display) -> Request {
    Request::put(format!("/v1/activities/{id}/reactions/like/{user}"))
}

/// The writes that flow while pages are measured, so that no remembered page can stand in.
pub struct Writes<'a> {
    pub world: &'a World,
    /// Of publishes, and also of reactions.
    pub rate: f64,
    /// Whether a tenth of the publishes are shares.
    pub shares: bool,
}

impl Writes<'_> {
    /// Sends the writes for `length`, about `recent` activities, and fails unless all are taken.
    pub async fn flow(&self, client: &Client, recent: &[String], length: Duration) -> Result<()> {
        let pace = Pace::Rate(self.rate, length);
        let originals = if self.shares { recent } else { &[] };
        let publishes = publish_singly(client, pace, || post_or_share(self.world, originals));
        let reactions = drive(client, WRITE_CONNECTIONS, pace, async |connection, _| {
            let id = &recent[fastrand::usize(..recent.len())];
            connection.send(&like(id, self.world.any_user())).await.map(drop)
        });
        let (publishes, reactions) = tokio::try_join!(publishes, reactions)?;
        publishes.complete().and(reactions.complete()).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(item: &str, count: usize, rest: &str) -> Vec<u8> {
        format!(r#"{{"items":[{}]{rest}}}"#, vec![item; count].join(",")).into()
    }

    #[test]
    fn only_a_full_and_sound_page_counts() {
        let item = r#"{"activity":{"data":{"text":"\"activity\":{"}}}"#;
        assert!(check_page(&page(item, 30, ""), false).is_ok());
        assert!(check_page(&page(item, 15, ""), false).is_err());
        assert!(check_page(&page(item, 30, ""), true).is_err());
        assert!(check_page(&page(item, 30, r#","degraded":[{"hook":"rank"}]"#), false).is_err());
    }
}
