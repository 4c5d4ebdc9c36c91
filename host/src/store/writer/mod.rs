//! Writes, and the bounded queue that they wait in. One task takes them from it.

mod batch;
mod task;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub use task::spawn;

use super::Store;
use super::receipts::{Idempotency, Once};
use super::sql::sql;
use super::transaction::Tx;
use crate::model::{Code, Commit, Error, Position, Result};
use batch::{Batch, Job};

const WAITING_WRITES: usize = 1_024;
const WAITING_ITEMS: usize = 100_000;
/// With more writes waiting than this, a whole commit's worth of items is already too many.
/// A few large batches are an import, and may wait; a crowd that waits so long is an overload.
const CROWD_WRITES: usize = 64;
const COMMIT_ITEMS: usize = 10_000;

/// A kind of write of which many are applied together, in a few statements.
pub trait Write: Send + Sync + Sized + 'static {
    type Output: Send + 'static;

    /// One result per write. A refused write must leave no trace in `tx`.
    fn apply_all(
        writes: &[&Self],
        tx: &mut Tx<'_>,
    ) -> impl Future<Output = Result<Vec<Result<Self::Output>>>> + Send;

    /// How many rows this write is about.
    fn items(&self) -> usize;

    /// What a retry needs to know of the outcome. It holds no content.
    fn receipt(output: &Self::Output) -> Vec<i64>;
}

/// A rare write, applied by itself. If it is refused, whatever it did is undone.
pub trait SingleWrite: Send + Sync + 'static {
    type Output: Send + 'static;

    fn apply(&self, tx: &mut Tx<'_>) -> impl Future<Output = Result<Self::Output>> + Send;

    fn receipt(_output: &Self::Output) -> Vec<i64> {
        Vec::new()
    }
}

impl<W: SingleWrite> Write for W {
    type Output = W::Output;

    async fn apply_all(writes: &[&Self], tx: &mut Tx<'_>) -> Result<Vec<Result<W::Output>>> {
        let mut results = Vec::new();
        for write in writes {
            let bookmark = tx.bookmark();
            sql("SAVEPOINT single").run(tx.db()).await?;
            let result = write.apply(tx).await;
            match &result {
                Ok(_) => {}
                Err(error) if !error.is_refusal() => return Err(error.clone()),
                Err(_) => {
                    sql("ROLLBACK TO single").run(tx.db()).await?;
                    tx.rewind(bookmark);
                }
            }
            sql("RELEASE single").run(tx.db()).await?;
            results.push(result);
        }
        Ok(results)
    }

    fn items(&self) -> usize {
        1
    }

    fn receipt(output: &W::Output) -> Vec<i64> {
        <W as SingleWrite>::receipt(output)
    }
}

/// The outcome of a write that is on disk.
pub struct Written<T> {
    pub position: Position,
    pub output: T,
}

impl<T> Written<T> {
    pub fn map<U>(self, map: impl FnOnce(T) -> U) -> Written<U> {
        Written { position: self.position, output: map(self.output) }
    }
}

/// A transaction that is on disk. Its writers wait until `acknowledge` is called.
pub struct Committed {
    pub commit: Commit,
    pub acknowledge: Box<dyn FnOnce() + Send>,
}

#[derive(Clone)]
pub struct Queue {
    jobs: mpsc::Sender<Box<dyn Job>>,
    waiting_items: Arc<AtomicUsize>,
    /// Held for each transaction.
    turn: Arc<Mutex<()>>,
    closing: CancellationToken,
    closed: CancellationToken,
}

impl Queue {
    /// No transaction of this node is open while the guard lives.
    pub async fn hold(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    pub async fn close(&self) -> Result<()> {
        self.closing.cancel();
        self.closed.cancelled().await;
        Ok(())
    }
}

impl Store {
    /// Returns once the write is on disk and this node reflects it.
    pub async fn write<W: Write>(&self, write: W) -> Result<Written<W::Output>> {
        let written = self.write_once(write, None).await?;
        Ok(Written { position: written.position, output: written.output.done()? })
    }

    /// [`Self::write`], unless a write with this key was already made.
    pub async fn write_once<W: Write>(
        &self,
        write: W,
        key: Option<Idempotency>,
    ) -> Result<Written<Once<W::Output>>> {
        let stopped = || Error::new(Code::Unavailable, "the server is stopping");
        let overloaded = || {
            Error::new(Code::Overloaded, "writes are arriving faster than they can be stored")
                .retry_after(Duration::from_secs(1))
        };
        let is_crowded = WAITING_WRITES - self.queue.jobs.capacity() > CROWD_WRITES;
        let room_items = if is_crowded && write.items() > 1 { COMMIT_ITEMS } else { WAITING_ITEMS };
        if self.queue.waiting_items.load(Ordering::Relaxed) > room_items {
            return Err(overloaded());
        }
        let place = self.queue.jobs.try_reserve().map_err(|error| match error {
            mpsc::error::TrySendError::Full(()) => overloaded(),
            mpsc::error::TrySendError::Closed(()) => stopped(),
        })?;
        let (reply, answer) = oneshot::channel();
        self.queue.waiting_items.fetch_add(write.items(), Ordering::Relaxed);
        place.send(Box::new(Batch::of_one(write, key, reply)));
        answer.await.map_err(|_| stopped())?
    }
}
