//! The truth: state and the change log, in SQL. No other module holds a query.

mod activities;
mod apps;
mod audit;
mod backup;
mod codec;
mod comments;
mod dialect;
mod erasure;
mod expiries;
mod grants;
mod history;
mod hot;
mod inbox;
mod log;
mod names;
mod notify;
mod outboxes;
mod partitions;
mod plugins;
mod postgres;
mod reactions;
mod receipts;
mod relate;
mod relations;
mod retention;
mod scrub;
mod shares;
mod sql;
mod submit;
#[cfg(test)]
mod tests;
mod transaction;
mod transfer;
mod users;
mod value;
mod webhooks;
mod writer;

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc};

pub use activities::Packed;
pub use apps::{AppKey, CreateApp, IssueKey, RevokeKey, UpdateApp};
pub use audit::{Act, AuditEntry};
pub use comments::{AddComment, DeleteComment};
pub use dialect::Location;
pub use erasure::Erase;
pub use grants::Grant;
pub use inbox::MarkInbox;
pub use log::{Head, Identity};
pub use outboxes::{Arrival, Narrowing};
pub use plugins::{EditPlugin, Histories};
pub use reactions::{Hide, Response, ResponseKind};
pub use receipts::{Idempotency, Once};
pub use relate::{Edge, EdgeChange, Relate, Related};
pub use relations::{Listed, Listing};
pub use submit::{Outcome, Rights, Submit};
pub use transfer::{ExportHeader, Restore};
pub use users::{PutProfile, UserCounts};
pub use webhooks::{AddWebhook, RemoveWebhook};
pub use writer::{Committed, Written};

use crate::model::Result;
use names::Names;
use sql::Pool;

/// A handle on the database. Reads go through a pool; all writes go through one task.
#[derive(Clone)]
pub struct Store {
    pool: Pool,
    file: scrub::OpenFile,
    exports: Arc<Semaphore>,
    names: Arc<Names>,
    queue: writer::Queue,
    identity: Arc<Identity>,
    connector: dialect::Connector,
    seen: Arc<history::Seen>,
}

/// Memory that the store may use.
#[derive(Clone, Copy)]
pub struct Budget {
    pub pages_bytes: usize,
    pub names_bytes: usize,
}

impl Store {
    /// Opens the database, creating or migrating it as needed. Every commit of this handle is
    /// sent to the receiver, which acknowledges it.
    pub async fn open(
        location: &Location,
        budget: Budget,
    ) -> anyhow::Result<(Self, mpsc::Receiver<Committed>)> {
        let (pool, connector) = dialect::open(location, budget.pages_bytes).await?;
        let (identity, start) = log::initialise(&connector).await?;
        let identity = Arc::new(identity);
        let names = Arc::new(Names::new(budget.names_bytes));
        let seen = Arc::new(history::Seen::default());
        seen.note(start);
        let (queue, commits) = writer::spawn(connector.clone(), names.clone(), seen.clone());
        let (file, exports) =
            (Default::default(), Semaphore::new(transfer::EXPORTS_OF_USERS).into());
        Ok((Self { pool, file, exports, names, queue, identity, connector, seen }, commits))
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Whether other nodes may write to this database.
    pub fn is_shared(&self) -> bool {
        matches!(self.pool, Pool::Postgres(..))
    }

    /// A connection for long work, which would starve the pool.
    async fn own_connection(&self) -> Result<sql::Connection> {
        let mut connection = self.connector.connect().await?;
        if !self.is_shared() {
            sql::sql("PRAGMA cache_size = -2048").run(connection.db()).await?;
        }
        Ok(connection)
    }

    /// Finishes the writes that are waiting, and refuses later ones.
    pub async fn close(&self) -> Result<()> {
        self.pool.close().await;
        self.queue.close().await
    }
}
