//! The one task that writes. It takes all that is waiting into one transaction.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::batch::{Company, Job, gather};
use super::{Committed, Queue, WAITING_WRITES};
use crate::model::{Commit, Error, Position, Result};
use crate::store::dialect::{Connector, Dialect};
use crate::store::history::{self, Seen};
use crate::store::names::Names;
use crate::store::postgres::{unavailable, unless_lost};
use crate::store::sql::{Connection, sql};
use crate::store::transaction::Tx;

/// The longest from the start of one commit until the next stops waiting for company.
const GATHER_TIME: Duration = Duration::from_millis(8);
const GATHER_WRITES: usize = 64;
/// The longest wait for the lock on the head row, or for a synchronous standby to confirm.
const POSTGRES_WAIT: Duration = Duration::from_secs(5);
/// A node that freezes or is cut off while it holds the head row stops everyone's writes, until this.
const POSTGRES_WRITER: [&str; 2] =
    ["SET idle_in_transaction_session_timeout = '10s'", "SET lock_timeout = '5s'"];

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
