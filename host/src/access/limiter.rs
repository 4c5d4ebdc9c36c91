//! Rate limits and the daily quota.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use metrics::counter;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::Caller;
use super::meter::{Meter, Window};
use crate::config::{Part, Settings};
use crate::model::{Code, Error, Result};
use crate::redis::Redis;

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3_600);
const CALLERS_TAKING_TURNS: usize = 4_096;

tokio::task_local! {
    static ALLOWANCES: RefCell<Vec<Allowance>>;
}

/// What one limit leaves to the caller.
pub struct Allowance {
    /// `app`, `token` or `daily`.
    pub policy: &'static str,
    pub limit: u32,
    pub span: Duration,
    pub remaining: u32,
    pub reset: Duration,
}

impl Allowance {
    /// Runs a connection, whose requests come one after another, and notes the limits they meet.
    pub fn track<F: Future>(connection: F) -> impl Future<Output = F::Output> {
        ALLOWANCES.scope(RefCell::default(), connection)
    }

    /// What was noted since the last call.
    pub fn take() -> Vec<Self> {
        ALLOWANCES.try_with(RefCell::take).unwrap_or_default()
    }

    /// Gives the time until the window ends. Of one policy, the last note stands.
    fn note(policy: &'static str, limit: u32, meter: &Meter, window: Window) -> Duration {
        let reset = window.ends.saturating_duration_since(Instant::now());
        let (span, remaining) = (meter.span(), limit.saturating_sub(window.used));
        let _ = ALLOWANCES.try_with(|noted| {
            let mut noted = noted.borrow_mut();
            noted.retain(|earlier| earlier.policy != policy);
            noted.push(Self { policy, limit, span, remaining, reset });
        });
        reset.max(Duration::from_secs(1))
    }
}

/// Everywhere here, a limit of 0 is none.
pub struct Limiter {
    app_rate: u32,
    token_rate: u32,
    daily_quota: u32,
    requests: Meter,
    activities: Meter,
    turns: Cache<u128, Arc<Mutex<()>>>,
}

impl Limiter {
    pub fn new(redis: &Redis, settings: &Settings) -> Self {
        let budget_bytes = settings.budget_bytes(Part::Minor);
        Self {
            app_rate: settings.app_rate_limit,
            token_rate: settings.token_rate_limit,
            daily_quota: settings.daily_quota,
            requests: Meter::new(redis, MINUTE, budget_bytes),
            activities: Meter::new(redis, DAY, budget_bytes),
            turns: Cache::new(CALLERS_TAKING_TURNS),
        }
    }

    /// Counts one request, or refuses it. A caller without limits touches no counter.
    pub async fn admit(&self, caller: &Caller) -> Result<()> {
        let app = &caller.app.settings;
        // The user's own limit comes first, so that their flood cannot use up the app's.
        if let Some(user) = caller.user() {
            let limit = app.token_rate_limit.unwrap_or(self.token_rate);
            Box::pin(self.count_request("token", caller, user, limit)).await?;
        }
        match app.rate_limit.unwrap_or(if app.first_party { 0 } else { self.app_rate }) {
            0 => Ok(()),
            limit => Box::pin(self.count_request("app", caller, "", limit)).await,
        }
    }

    async fn count_request(
        &self,
        policy: &'static str,
        caller: &Caller,
        user: &str,
        limit: u32,
    ) -> Result<()> {
        if limit == 0 {
            return Ok(());
        }
        let key = key_of(policy, caller, user);
        // Past its limit, a flood does not reach Redis.
        let (added, window) = match self.requests.spent(key, limit) {
            Some(window) => (false, window),
            None => self.requests.add(key, 1, limit).await,
        };
        let wait = Allowance::note(policy, limit, &self.requests, window);
        if added {
            return Ok(());
        }
        counter!("feedloom_limited_total", "policy" => policy).increment(1);
        let detail = format!("this {policy} is over its rate limit of {limit} requests a minute");
        Err(Error::new(Code::RateLimited, detail).retry_after(wait))
    }

    /// Hold this while writing `items`. A third-party app, or one user, writes one batch at a time,
    /// and so cannot fill the queue that everyone's writes wait in.
    pub async fn turn(&self, caller: &Caller, items: usize) -> Option<OwnedMutexGuard<()>> {
        if items <= 1 || caller.is_first_party() {
            return None;
        }
        // A third-party app could mint itself any number of tokens.
        let user = caller.user().filter(|_| caller.app.settings.first_party);
        let key = key_of("turn", caller, user.map_or("", |user| user));
        let Ok(turn) = self.turns.get_or_insert_with(&key, || Ok::<_, Infallible>(Arc::default()));
        Some(turn.lock_owned().await)
    }

    /// The new activities that the caller may publish for each actor in a day.
    pub fn quota(&self, caller: &Caller) -> u32 {
        let default = if caller.is_first_party() { 0 } else { self.daily_quota };
        caller.app.settings.daily_quota.unwrap_or(default)
    }

    /// Takes `count` from an actor's quota, or nothing.
    pub async fn reserve(&self, caller: &Caller, actor: &str, count: usize) -> Result<()> {
        let limit = self.quota(caller);
        if count > limit as usize {
            let what = format!("the daily quota of new activities for `{actor}`");
            return Err(Error::over_limit(&what, count, limit as usize));
        }
        match self.count_activities(caller, actor, count as i64).await {
            (true, _) => Ok(()),
            (false, wait) => {
                counter!("feedloom_limited_total", "policy" => "daily").increment(1);
                let detail = format!(
                    "this would pass the daily quota of {limit} activities for `{actor}` from this app"
                );
                Err(Error::new(Code::QuotaExceeded, detail).retry_after(wait))
            }
        }
    }

    pub async fn refund(&self, caller: &Caller, actor: &str, count: usize) {
        self.count_activities(caller, actor, -(count as i64)).await;
    }

    async fn count_activities(&self, caller: &Caller, actor: &str, count: i64) -> (bool, Duration) {
        let limit = self.quota(caller);
        let (added, window) =
            self.activities.add(key_of("daily", caller, actor), count, limit).await;
        (added, Allowance::note("daily", limit, &self.activities, window))
    }
}

/// A hash, so that no counter holds a user's id and nobody can aim at another's.
fn key_of(policy: &str, caller: &Caller, user: &str) -> u128 {
    let hash = Sha256::new().chain_update(caller.app.id.0.to_le_bytes()).chain_update(policy);
    let hash = hash.chain_update(user).finalize();
    hash.iter().take(16).fold(0, |key, byte| key << 8 | u128::from(*byte))
}
