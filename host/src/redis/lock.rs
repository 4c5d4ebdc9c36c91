//! A lock that keeps several nodes from doing the same work. It guards cost, never correctness.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use redis::Script;

use super::Redis;

/// A holder that outlived its lease must not release its successor's lock.
static RELEASE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end")
});

pub enum Lock {
    Taken(Held),
    /// Another has it, until they finish or their lease ends.
    Busy,
    /// Redis is away or not configured, so each node decides for itself.
    Unavailable,
}

/// Released when dropped, or else when its lease ends.
pub struct Held {
    redis: Redis,
    key: String,
    token: u64,
}

impl Redis {
    /// Never waits for a holder.
    pub async fn lock(&self, name: impl Display, lease: Duration) -> Lock {
        let (key, token) = (self.key(format_args!("lock:{name}")), rand::random::<u64>());
        let mut take = redis::cmd("SET");
        take.arg(&key).arg(token).arg("NX").arg("PX").arg(lease.as_millis() as u64);
        match self.run::<Option<String>>(&take).await {
            Some(Some(_)) => Lock::Taken(Held { redis: self.clone(), key, token }),
            Some(None) => Lock::Busy,
            None => Lock::Unavailable,
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (redis, key, token) = (self.redis.clone(), std::mem::take(&mut self.key), self.token);
        tokio::spawn(async move { redis.script::<()>(RELEASE.key(key).arg(token)).await });
    }
}
