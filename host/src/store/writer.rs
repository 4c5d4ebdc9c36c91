//! The one task that writes. It takes all that is waiting into one transaction.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, MutexGuard, mpsc, oneshot};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Store;
use super::dialect::{Connector, Dialect};
use super::history::{self, Seen};
use super::names::Names;
use super::postgres::{unavailable, unless_lost};
use super::receipts::{self, Idempotency, Once};
use super::sql::{Connection, sql};
use super::transaction::Tx;
use crate::model::{Code, Commit, Error, Position, Result};

const WAITING_WRITES: usize = 1_024;
const WAITING_ITEMS: usize = 100_000;
/// With more writes waiting than this, a whole commit's worth of items is already too many.
/// A few large batches are an import, and may wait; a crowd that waits so long is an overload.
const CROWD_WRITES: usize = 64;
const COMMIT_ITEMS: usize = 10_000;
/// The longest from the start of one commit until the next stops waiting for company.
const GATHER_TIME: Duration = Duration::from_millis(8);
const GATHER_WRITES: usize = 64;
/// The longest wait for the lock on the head row, or for a synchronous standby to confirm.
const POSTGRES_WAIT: Duration = Duration::from_secs(5);
/// A node that freezes or is cut off while it holds the head row stops everyone's writes, until this.
const POSTGRES_WRITER: [&str; 2] =
    ["SET idle_in_transaction_session_timeout = '10s'", "SET lock_timeout = '5s'"];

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
        place.send(Box::new(Batch {
            waiting: vec![Waiting { write, key, reply }],
            results: Vec::new(),
        }));
        answer.await.map_err(|_| stopped())?
    }
}

struct Waiting<W: Write> {
    write: W,
    key: Option<Idempotency>,
    reply: oneshot::Sender<Result<Written<Once<W::Output>>>>,
}

/// Waiting writes of one type.
struct Batch<W: Write> {
    waiting: Vec<Waiting<W>>,
    results: Vec<Result<Once<W::Output>>>,
}

/// A [`Batch`] of any type.
trait Job: Any + Send {
    fn items(&self) -> usize;
    /// Takes over the writes of `other`, if they are of the same type.
    fn absorb(&mut self, other: &mut dyn Any) -> bool;
    fn split(self: Box<Self>) -> Vec<Box<dyn Job>>;
    fn run<'a>(&'a mut self, tx: &'a mut Tx<'_>) -> BoxFuture<'a, Result<()>>;
    fn finish(self: Box<Self>, position: Result<Position>);
}

impl<W: Write> Job for Batch<W> {
    fn items(&self) -> usize {
        self.waiting.iter().map(|waiting| waiting.write.items()).sum()
    }

    fn absorb(&mut self, other: &mut dyn Any) -> bool {
        other.downcast_mut::<Self>().map(|other| self.waiting.append(&mut other.waiting)).is_some()
    }

    fn split(self: Box<Self>) -> Vec<Box<dyn Job>> {
        let alone = |waiting| Box::new(Self { waiting: vec![waiting], results: Vec::new() }) as _;
        self.waiting.into_iter().map(alone).collect()
    }

    fn run<'a>(&'a mut self, tx: &'a mut Tx<'_>) -> BoxFuture<'a, Result<()>> {
        let writes = self.waiting.iter().map(|waiting| (&waiting.write, waiting.key)).collect();
        let results = &mut self.results;
        Box::pin(async move {
            *results = receipts::apply_once(writes, tx).await?;
            Ok(())
        })
    }

    fn finish(self: Box<Self>, position: Result<Position>) {
        let mut results = self.results.into_iter();
        for waiting in self.waiting {
            let written = position.clone().and_then(|position| {
                let result = results.next().ok_or_else(|| Error::internal("a write has no result"));
                Ok(Written { position, output: result?? })
            });
            // The caller may have gone; the write stands all the same.
            let _ = waiting.reply.send(written);
        }
    }
}

pub fn spawn(
    connector: Connector,
    names: Arc<Names>,
    seen: Arc<Seen>,
) -> (Queue, mpsc::Receiver<Committed>) {
    let (jobs, waiting) = mpsc::channel(WAITING_WRITES);
    let (commits, committed) = mpsc::channel(4);
    let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
    let queue =
        Queue { jobs, waiting_items: Arc::default(), turn: Arc::default(), closing, closed };
    let writer = Writer { connector, connection: None, names, seen, commits };
    let Queue { waiting_items, turn, closing, closed, .. } = queue.clone();
    tokio::spawn(async move {
        let _closed = closed.drop_guard();
        writer.run(waiting, &waiting_items, &turn, &closing).await;
    });
    (queue, committed)
}

/// What the next commit waits for. A commit's cost is mostly fixed, so it waits a moment for as
/// many writes as were lately under way together. A lone writer never waits.
#[derive(Clone, Copy)]
struct Company {
    writes: usize,
    until: Instant,
}

/// The jobs of one commit, with their number of items and of writes.
async fn gather(
    first: Box<dyn Job>,
    waiting: &mut mpsc::Receiver<Box<dyn Job>>,
    company: Company,
) -> (Vec<Box<dyn Job>>, usize, usize) {
    let (mut items, mut writes, mut jobs) = (first.items(), 1, vec![first]);
    while items < COMMIT_ITEMS {
        let next = match waiting.try_recv() {
            Ok(job) => Some(job),
            Err(_) if writes >= company.writes => None,
            Err(_) => timeout_at(company.until, waiting.recv()).await.ok().flatten(),
        };
        let Some(mut job) = next else { break };
        (items, writes) = (items + job.items(), writes + 1);
        // Writes that wait together are concurrent, so any order among them is right.
        if !jobs.iter_mut().any(|earlier| earlier.absorb(job.as_mut())) {
            jobs.push(job);
        }
    }
    (jobs, items, writes)
}

struct Writer {
    connector: Connector,
    /// With what says that it was lost.
    connection: Option<(Connection, CancellationToken)>,
    names: Arc<Names>,
    seen: Arc<Seen>,
    commits: mpsc::Sender<Committed>,
}

/// How a transaction failed.
enum Failed {
    /// Nothing was stored, and one of the writes may be the cause.
    InWrite(Error),
    /// No write is to blame. If it was the `COMMIT` that failed, the outcome is unknown.
    InDatabase(Error),
}

impl Writer {
    async fn run(
        mut self,
        mut waiting: mpsc::Receiver<Box<dyn Job>>,
        waiting_items: &AtomicUsize,
        turn: &Mutex<()>,
        closing: &CancellationToken,
    ) {
        let mut company = Company { writes: 0, until: Instant::now() };
        loop {
            let first = tokio::select! {
                job = waiting.recv() => job,
                () = closing.cancelled() => {
                    waiting.close();
                    waiting.recv().await
                }
            };
            let Some(first) = first else { break };
            let (jobs, items, writes) = gather(first, &mut waiting, company).await;
            waiting_items.fetch_sub(items, Ordering::Relaxed);
            let _turn = turn.lock().await;
            let until = Instant::now() + GATHER_TIME;
            self.commit_together(jobs).await;
            company = Company { writes: (writes + waiting.len()).min(GATHER_WRITES), until };
        }
        if let Some((connection, lost)) = self.connection {
            lost.run_until_cancelled(connection.close()).await;
        }
    }

    /// One bad write must not fail its neighbours, so a failed group is tried again one by one.
    async fn commit_together(&mut self, mut jobs: Vec<Box<dyn Job>>) {
        match self.transact(&mut jobs).await {
            Err(Failed::InWrite(_)) => {
                for job in jobs.into_iter().flat_map(Job::split).collect::<Vec<_>>() {
                    let mut alone = vec![job];
                    let outcome = self.transact(&mut alone).await;
                    self.answer(alone, outcome).await;
                }
            }
            outcome => self.answer(jobs, outcome).await,
        }
    }

    async fn transact(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<Commit, Failed> {
        // Taken, so that any failure drops the connection, and with it the transaction.
        let (mut connection, lost) = match self.connection.take() {
            Some((connection, lost)) if !lost.is_cancelled() => (connection, lost),
            _ => {
                let lost = self.connector.lost();
                (unless_lost(&lost, self.connect()).await.map_err(Failed::InDatabase)?, lost)
            }
        };
        let (dialect, seen) = (connection.dialect(), self.seen.get());
        let begin = promptly(dialect, Tx::begin(&mut connection, &self.names));
        let mut tx = unless_lost(&lost, begin).await.map_err(Failed::InDatabase)?;
        if tx.head.mark.position < seen.position {
            return Err(Failed::InDatabase(history::diverged()));
        }
        let write = async {
            for job in jobs {
                job.run(&mut tx).await?;
            }
            tx.prepare().await
        };
        unless_lost(&lost, write).await.map_err(Failed::InWrite)?;
        let commit = unless_lost(&lost, promptly(dialect, tx.commit())).await;
        let commit = commit.map_err(|error| Failed::InDatabase(outcome_unknown(dialect, error)))?;
        if !commit.changes.is_empty() {
            self.seen.note(commit.end);
        }
        self.connection = Some((connection, lost));
        Ok(commit)
    }

    async fn connect(&mut self) -> Result<Connection> {
        let mut connection = self.connector.connect().await?;
        if connection.dialect() == Dialect::Postgres {
            for setting in POSTGRES_WRITER {
                sql(setting).run(connection.db()).await?;
            }
            history::check(&mut connection, self.seen.get()).await?;
        }
        Ok(connection)
    }

    async fn answer(&mut self, jobs: Vec<Box<dyn Job>>, outcome: Result<Commit, Failed>) {
        let finish = move |position: Result<Position>| {
            jobs.into_iter().for_each(|job| job.finish(position.clone()));
        };
        match outcome {
            Err(Failed::InWrite(error) | Failed::InDatabase(error)) => finish(Err(error)),
            Ok(commit) => {
                let position = commit.end.position;
                let acknowledge = Box::new(move || finish(Ok(position)));
                if let Err(unheard) = self.commits.send(Committed { commit, acknowledge }).await {
                    (unheard.0.acknowledge)();
                }
            }
        }
    }
}

async fn promptly<T>(dialect: Dialect, work: impl Future<Output = Result<T>>) -> Result<T> {
    match dialect {
        Dialect::Sqlite => work.await,
        Dialect::Postgres => {
            tokio::time::timeout(POSTGRES_WAIT, work).await.map_err(|_| unavailable())?
        }
    }
}

fn outcome_unknown(dialect: Dialect, error: Error) -> Error {
    let detail = "the database did not confirm the write, which may yet be stored; \
                  a retry with the same Idempotency-Key or `foreign_id` will not repeat it";
    match dialect {
        Dialect::Sqlite => error,
        Dialect::Postgres => Error { detail: detail.to_owned(), ..error },
    }
}
