//! Gathers waiting writes for one commit, those of one type together.

use std::any::Any;

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::{COMMIT_ITEMS, Write, Written};
use crate::model::{Error, Position, Result};
use crate::store::receipts::{self, Idempotency, Once};
use crate::store::transaction::Tx;

type Reply<W> = oneshot::Sender<Result<Written<Once<<W as Write>::Output>>>>;

struct Waiting<W: Write> {
    write: W,
    key: Option<Idempotency>,
    reply: Reply<W>,
}

/// Waiting writes of one type.
pub struct Batch<W: Write> {
    waiting: Vec<Waiting<W>>,
    results: Vec<Result<Once<W::Output>>>,
}

impl<W: Write> Batch<W> {
    pub fn of_one(write: W, key: Option<Idempotency>, reply: Reply<W>) -> Self {
        Self { waiting: vec![Waiting { write, key, reply }], results: Vec::new() }
    }
}

/// A [`Batch`] of any type.
pub trait Job: Any + Send {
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

/// What the next commit waits for. A commit's cost is mostly fixed, so it waits a moment for as
/// many writes as were lately under way together. A lone writer never waits.
#[derive(Clone, Copy)]
pub struct Company {
    pub writes: usize,
    pub until: Instant,
}

/// The jobs of one commit, with their number of items and of writes.
pub async fn gather(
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
