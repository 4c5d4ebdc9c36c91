//! What the nodes of a cluster share besides the database. Without it they are slower, and right.
//!
//! No call here fails or waits for long: it gives `None`, and the caller does without.

mod address;
mod link;
mod lock;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use redis::{Cmd, FromRedisValue, RedisResult, ScriptInvocation};

pub use address::Connection;
pub use lock::{Held, Lock};

use address::Address;
use link::Link;

/// A handle on one Redis, of any topology. The default stands for none, and is always down.
#[derive(Clone, Default)]
pub struct Redis {
    link: Option<Arc<Link>>,
    prefix: Arc<str>,
}

impl Redis {
    /// Fails only for a malformed URL or a wrong password. A server that is away is tried again.
    pub async fn open(url: &str) -> anyhow::Result<Self> {
        let link = Link::open(url.parse::<Address>()?).await?;
        Ok(Self { link: Some(link), prefix: "feedloom:".into() })
    }

    /// The same server, with keys that no other database, nor this one before a restore, uses.
    pub fn scoped(&self, epoch: u32) -> Self {
        Self { link: self.link.clone(), prefix: format!("feedloom:{epoch:08x}:").into() }
    }

    pub fn is_configured(&self) -> bool {
        self.link.is_some()
    }

    /// Whether a call would be tried now.
    pub fn is_up(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.is_up())
    }

    /// The full key for `name`. Every key that a command names must come from here.
    pub fn key(&self, name: impl Display) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Runs commands that do not block. After `None`, they may or may not have taken effect.
    pub async fn with<T, F>(&self, commands: impl FnOnce(Connection) -> F) -> Option<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        self.link.as_ref()?.call(commands).await
    }

    pub async fn run<T: FromRedisValue>(&self, command: &Cmd) -> Option<T> {
        self.with(|mut connection| async move { command.query_async(&mut connection).await }).await
    }

    /// On Redis Cluster, the keys of one script must share a `{tag}`.
    pub async fn script<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Option<T> {
        self.with(|mut connection| async move { script.invoke_async(&mut connection).await }).await
    }

    /// The value of each key, in order.
    pub async fn get_all(&self, keys: &[String]) -> Option<Vec<Option<Vec<u8>>>> {
        let values: Vec<_> = self.run(redis::cmd("MGET").arg(keys)).await?;
        (values.len() == keys.len()).then_some(values)
    }

    pub async fn set_all(&self, values: Vec<(String, Vec<u8>)>, expiry: Duration) -> Option<()> {
        let expiry_millis = expiry.as_millis() as u64;
        let set = |(key, value)| Cmd::pset_ex(key, value, expiry_millis);
        self.with(|connection| connection.run_each(values.into_iter().map(set).collect())).await
    }

    pub async fn remove_all(&self, keys: &[String]) -> Option<()> {
        self.run(redis::cmd("UNLINK").arg(keys)).await
    }
}

impl Connection {
    /// Sends commands for any keys at once. A pipeline cannot span the shards of a Redis Cluster.
    async fn run_each(mut self, commands: Vec<Cmd>) -> RedisResult<()> {
        if let Self::Single(connection) = &mut self {
            let mut pipeline = redis::Pipeline::with_capacity(commands.len());
            commands.into_iter().for_each(|command| _ = pipeline.add_command(command));
            return pipeline.exec_async(connection).await;
        }
        let run = |command: Cmd| {
            let mut connection = self.clone();
            async move { command.exec_async(&mut connection).await }
        };
        try_join_all(commands.into_iter().map(run)).await.map(drop)
    }
}
