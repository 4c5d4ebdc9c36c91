//! The tier between a node's memory and the source, which all nodes share.

use std::time::Duration;

use metrics::{Counter, counter};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Place;
use crate::model::Result;
use crate::redis::Redis;

/// Reading does not extend it, so nothing that was deleted or erased stays in Redis for longer.
const KEPT_FOR: Duration = Duration::from_secs(300);

/// Only for values that their place's revision decides wholly, as no change is applied to them.
/// It counts what a [`super::Loader`] above it misses.
pub struct Shared {
    redis: Redis,
    name: &'static str,
    from_redis: Counter,
    from_source: Counter,
}

impl Shared {
    pub fn new(name: &'static str, redis: &Redis) -> Self {
        let requests =
            |tier| counter!("feedloom_cache_requests_total", "cache" => name, "tier" => tier);
        let (from_redis, from_source) = (requests("redis"), requests("source"));
        Self { redis: redis.clone(), name, from_redis, from_source }
    }

    /// The value at each place. `load` is given the indexes of those that Redis lacks, and must
    /// give one value for each; those for which `shareable` gives bytes are then stored.
    pub async fn get<V, F>(
        &self,
        places: &[Place],
        revive: impl Fn(Vec<u8>) -> V,
        shareable: impl Fn(&V) -> Option<&[u8]>,
        load: impl FnOnce(Vec<usize>) -> F,
    ) -> Result<Vec<V>>
    where
        F: Future<Output = Result<Vec<V>>>,
    {
        let found = self.read(places).await;
        let missing: Vec<_> = (0..places.len()).filter(|index| found[*index].is_none()).collect();
        self.from_redis.increment((places.len() - missing.len()) as u64);
        self.from_source.increment(missing.len() as u64);
        let loaded = if missing.is_empty() { Vec::new() } else { load(missing.clone()).await? };
        let placed = missing.iter().zip(&loaded);
        self.write(placed.filter_map(|(index, value)| Some((places[*index], shareable(value)?))));

        let mut loaded = loaded.into_iter();
        Ok(found.into_iter().filter_map(|it| it.map(&revive).or_else(|| loaded.next())).collect())
    }

    /// Frees whatever revision these keys hold, without waiting.
    pub fn remove(&self, keys: impl Iterator<Item = u64>) {
        if !self.redis.is_up() {
            return;
        }
        let (redis, keys) = (self.redis.clone(), Vec::from_iter(keys.map(|key| self.key(key))));
        if !keys.is_empty() {
            tokio::spawn(async move { redis.remove_all(&keys).await });
        }
    }

    async fn read(&self, places: &[Place]) -> Vec<Option<Vec<u8>>> {
        let mut values = None;
        if self.redis.is_up() {
            let keys: Vec<_> = places.iter().map(|place| self.key(place.key)).collect();
            values = self.redis.get_all(&keys).await;
        }
        let values = values.unwrap_or_else(|| vec![None; places.len()]);
        values.into_iter().zip(places).map(|(value, place)| unseal(value?, *place)).collect()
    }

    fn write<'a>(&self, values: impl Iterator<Item = (Place, &'a [u8])>) {
        if !self.redis.is_up() {
            return;
        }
        let sealed = values.map(|(place, value)| (self.key(place.key), seal(value, place)));
        let (redis, sealed) = (self.redis.clone(), Vec::from_iter(sealed));
        if !sealed.is_empty() {
            tokio::spawn(async move { redis.set_all(sealed, KEPT_FOR).await });
        }
    }

    /// Versions may run side by side, and need not agree on what a value is.
    fn key(&self, key: u64) -> String {
        self.redis.key(format_args!("{}:{}:{key:x}", env!("CARGO_PKG_VERSION"), self.name))
    }
}

/// The checksum covers the revision, so another revision's value is a miss like a damaged one.
fn seal(value: &[u8], place: Place) -> Vec<u8> {
    [value, &xxh3_64_with_seed(value, place.revision).to_le_bytes()].concat()
}

fn unseal(mut sealed: Vec<u8>, place: Place) -> Option<Vec<u8>> {
    let (value, sum) = sealed.split_last_chunk()?;
    let is_right = xxh3_64_with_seed(value, place.revision) == u64::from_le_bytes(*sum);
    sealed.truncate(value.len());
    is_right.then_some(sealed)
}
