//! Counts uses in windows of time: in Redis for the whole cluster, or else on this node.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use redis::Script;

use crate::redis::Redis;

/// A counter with its place in the cache.
const COUNTER_BYTES: usize = 128;

/// The same as [`Window::add`]. It answers whether it added, the count and the milliseconds left.
static ADD: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local amount, limit = tonumber(ARGV[1]), tonumber(ARGV[2])
         local used = tonumber(redis.call('GET', KEYS[1]) or 0)
         local left = redis.call('PTTL', KEYS[1])
         if left <= 0 then used, left = 0, tonumber(ARGV[3]) end
         if amount > 0 and used + amount > limit then return {0, used, left} end
         used = math.max(used + amount, 0)
         redis.call('SET', KEYS[1], used, 'PX', left)
         return {1, used, left}",
    )
});

pub struct Meter {
    redis: Redis,
    span: Duration,
    /// It mirrors Redis, so counting goes on from there when Redis goes away. When it is full, the
    /// least used counters start again from nothing.
    windows: Cache<u128, Arc<Mutex<Window>>>,
}

/// It begins with the first use after the last one ended.
#[derive(Clone, Copy)]
pub struct Window {
    pub used: u32,
    pub ends: Instant,
}

impl Window {
    fn add(&mut self, amount: i64, limit: u32, span: Duration, now: Instant) -> bool {
        if self.ends <= now {
            *self = Self { used: 0, ends: now + span };
        }
        let used = (i64::from(self.used) + amount).max(0);
        let fits = amount <= 0 || used <= limit.into();
        if fits {
            self.used = used as u32;
        }
        fits
    }
}

impl Meter {
    pub fn new(redis: &Redis, span: Duration, budget_bytes: usize) -> Self {
        let windows = Cache::new((budget_bytes / COUNTER_BYTES).max(1_024));
        Self { redis: redis.clone(), span, windows }
    }

    pub fn span(&self) -> Duration {
        self.span
    }

    /// The running window, if this node already knows it to be used up.
    pub fn spent(&self, key: u128, limit: u32) -> Option<Window> {
        let window = *self.windows.get(&key)?.lock();
        (window.used >= limit && Instant::now() < window.ends).then_some(window)
    }

    /// Adds `amount` unless that would pass `limit`. A negative amount gives uses back.
    pub async fn add(&self, key: u128, amount: i64, limit: u32) -> (bool, Window) {
        let shared = self.add_in_redis(key, amount, limit).await;
        let now = Instant::now();
        let unused = || Ok::<_, Infallible>(Arc::new(Mutex::new(Window { used: 0, ends: now })));
        let Ok(window) = self.windows.get_or_insert_with(&key, unused);
        let mut window = window.lock();
        let added = match shared {
            Some((added, used, left_millis)) => {
                *window = Window { used, ends: now + Duration::from_millis(left_millis) };
                added
            }
            None => window.add(amount, limit, self.span, now),
        };
        (added, *window)
    }

    async fn add_in_redis(&self, key: u128, amount: i64, limit: u32) -> Option<(bool, u32, u64)> {
        if !self.redis.is_up() {
            return None;
        }
        let mut add = ADD.key(self.redis.key(format_args!("limit:{key:032x}")));
        add.arg(amount).arg(limit).arg(self.span.as_millis() as u64);
        self.redis.script(&add).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn a_window_refuses_past_its_limit_until_it_ends() {
        let start = Instant::now();
        let mut window = Window { used: 0, ends: start };
        let mut add =
            |amount, seconds| window.add(amount, 3, MINUTE, start + Duration::from_secs(seconds));
        assert_eq!([add(2, 0), add(2, 1), add(1, 2), add(1, 59)], [true, false, true, false]);
        assert_eq!([add(3, 60), add(-9, 61), add(4, 62), add(3, 63)], [true, true, false, true]);
    }

    #[tokio::test]
    async fn a_crowd_of_keys_neither_grows_the_meter_nor_frees_a_busy_one() {
        let meter = Meter::new(&Redis::default(), 60 * MINUTE, 0);
        assert!(meter.add(0, 1, 1).await.0);
        for key in 1..20_000 {
            meter.add(key, 1, 1).await;
            assert!(meter.spent(0, 1).is_some());
        }
        assert!(meter.windows.len() <= 1_024);
    }
}
