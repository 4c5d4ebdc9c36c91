//! Callers' user ids, and the numbers that stand for them in every table.

use foldhash::HashMap;
use parking_lot::RwLock;
use quick_cache::sync::Cache;

use super::Store;
use super::sql::{Db, sql};
use super::value::Value;
use crate::model::{Result, UserId};

const BYTES_PER_NAME: usize = 80;

/// A name keeps its number until the user is erased, so only an erasure empties this cache.
pub struct Names {
    cache: Cache<Box<str>, UserId>,
    /// How many erasures the cache reflects.
    erasures: RwLock<u64>,
}

impl Names {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            cache: Cache::new((budget_bytes / BYTES_PER_NAME).max(16)),
            erasures: RwLock::new(0),
        }
    }

    pub fn cached(&self, name: &str) -> Option<UserId> {
        self.cache.get(name)
    }

    pub fn note_erasures(&self, erasures: u64) {
        if *self.erasures.read() < erasures {
            let mut known = self.erasures.write();
            self.cache.clear();
            *known = erasures.max(*known);
        }
    }

    /// Caches a number that was right after so many `erasures`.
    pub fn remember(&self, name: &str, id: UserId, erasures: u64) {
        self.note_erasures(erasures);
        let known = self.erasures.read();
        if *known == erasures {
            self.cache.insert(name.into(), id);
        }
    }
}

/// The numbers of those `names` that exist, each with the count of erasures at the time.
pub async fn look_up(db: Db<'_>, names: Vec<String>) -> Result<Vec<(String, UserId, u64)>> {
    sql("SELECT name, id, (SELECT erasures FROM head) FROM users WHERE name IN LIST($1)")
        .bind(Value::Texts(names))
        .all(db)
        .await
}

impl Store {
    pub fn forget_names(&self) {
        self.names.cache.clear();
    }

    /// [`UserId::UNKNOWN`] for a name that was never mentioned.
    pub async fn user_id(&self, name: &str) -> Result<UserId> {
        match self.names.cached(name) {
            Some(id) => Ok(id),
            None => Ok(Box::pin(self.user_ids(&[name])).await?.remove(name).unwrap_or_default()),
        }
    }

    /// The numbers of those `names` that exist.
    pub async fn user_ids(&self, names: &[&str]) -> Result<HashMap<String, UserId>> {
        let names = names.iter().map(|name| (*name).to_owned()).collect();
        let found = look_up(self.pool.db(), names).await?;
        found.iter().for_each(|(name, id, erasures)| self.names.remember(name, *id, *erasures));
        Ok(found.into_iter().map(|(name, id, _)| (name, id)).collect())
    }
}
