//! Keeps one connection alive, and keeps calls away from a server that is dead or frozen.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use redis::{ErrorKind, RedisError, RedisResult};
use tokio::time::timeout;

use super::address::{Address, Connection};

/// What a frozen server costs the calls that are under way. Later ones do not wait at all.
const CALL_TIMEOUT: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CHECK_EVERY: Duration = Duration::from_millis(250);
/// Answers that concern one command, and say nothing about the connection.
const REFUSALS: [&str; 5] = ["ERR", "OOM", "WRONGTYPE", "NOGROUP", "BUSYGROUP"];

pub struct Link {
    address: Address,
    /// `None` from the first failure until a new connection has answered.
    connection: ArcSwapOption<Connection>,
}

impl Link {
    pub async fn open(address: Address) -> anyhow::Result<Arc<Self>> {
        let link = Arc::new(Self { address, connection: ArcSwapOption::empty() });
        if let Err(cause) = link.connect().await {
            let is_login = cause.kind() == ErrorKind::AuthenticationFailed
                || matches!(cause.code(), Some("NOAUTH" | "WRONGPASS"));
            anyhow::ensure!(!is_login, "Redis refuses the password in its URL, or needs one");
            tracing::warn!(%cause, "Redis is unavailable; going on without it");
        }
        tokio::spawn(keep_connected(Arc::downgrade(&link)));
        Ok(link)
    }

    pub fn is_up(&self) -> bool {
        self.connection.load().is_some()
    }

    pub async fn call<T, F>(&self, commands: impl FnOnce(Connection) -> F) -> Option<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let connection = self.connection.load_full()?;
        let cause = match within(CALL_TIMEOUT, commands(Connection::clone(&connection))).await {
            Ok(answer) => return Some(answer),
            Err(cause) => cause,
        };
        metrics::counter!("feedloom_redis_errors_total").increment(1);
        if cause.code().is_some_and(|code| REFUSALS.contains(&code)) {
            tracing::debug!(%cause, "Redis refused a command");
        } else {
            // A late failure must not take down the connection that replaced this one.
            let before = self.connection.compare_and_swap(&connection, None);
            if before.as_ref().is_some_and(|before| Arc::ptr_eq(before, &connection)) {
                tracing::warn!(%cause, "Redis is unavailable; going on without it");
            }
        }
        None
    }

    async fn connect(&self) -> RedisResult<()> {
        let connecting = async { ping(self.address.connect().await?).await };
        self.connection.store(Some(Arc::new(within(CONNECT_TIMEOUT, connecting).await?)));
        Ok(())
    }
}

/// Pings as well, so that a failure is nearly always met here rather than by a request.
async fn keep_connected(link: Weak<Link>) {
    loop {
        tokio::time::sleep(CHECK_EVERY).await;
        let Some(link) = link.upgrade() else { return };
        if link.call(ping).await.is_none() && link.connect().await.is_ok() {
            tracing::info!("Redis is available");
        }
    }
}

async fn ping(mut connection: Connection) -> RedisResult<Connection> {
    redis::cmd("PING").exec_async(&mut connection).await.map(|()| connection)
}

async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    timeout(limit, work).await.map_err(|late| RedisError::from(std::io::Error::from(late)))?
}
