//! Idempotency: a receipt is stored in the transaction of the write that it stands for.

use std::time::Duration;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::sql::{insert, integers, row, sql};
use super::transaction::Tx;
use super::value::Value;
use super::writer::Write;
use crate::model::{Code, Error, Result};

const KEPT_FOR: Duration = Duration::from_secs(24 * 3_600);

/// An `Idempotency-Key` and the request that it came with, both as hashes.
#[derive(Clone, Copy)]
pub struct Idempotency {
    key: u128,
    request: i64,
}

impl Idempotency {
    /// `key` must include the caller, so that callers cannot meet each other's keys.
    pub fn new(key: &[&[u8]], request: &[&[u8]]) -> Self {
        Self { key: hash(key), request: hash(request) as i64 }
    }

    fn text(&self) -> String {
        format!("{:032x}", self.key)
    }
}

fn hash(parts: &[&[u8]]) -> u128 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().take(16).fold(0, |hash, byte| hash << 8 | u128::from(*byte))
}

pub enum Once<T> {
    Done(T),
    /// It was done before, and this is its [`Write::receipt`].
    Replayed(Vec<i64>),
}

impl<T> Once<T> {
    /// The output of a write that had no key.
    pub fn done(self) -> Result<T> {
        match self {
            Self::Done(output) => Ok(output),
            Self::Replayed(_) => Err(Error::internal("a write without a key was replayed")),
        }
    }
}

/// A request's hash and what came of it.
type Receipt = (i64, Result<Vec<i64>>);

impl super::Store {
    /// Whether a write with this key was made.
    pub async fn has_receipt(&self, key: Option<Idempotency>) -> Result<bool> {
        let Some(key) = key else { return Ok(false) };
        let query = sql("SELECT time FROM receipts WHERE key = $1").bind(key.text());
        Ok(query.optional::<i64>(self.pool.db()).await?.is_some())
    }
}

/// Applies the writes whose key is new or absent, and replays the others.
pub async fn apply_once<W: Write>(
    writes: Vec<(&W, Option<Idempotency>)>,
    tx: &mut Tx<'_>,
) -> Result<Vec<Result<Once<W::Output>>>> {
    let keys = writes.iter().filter_map(|(_, key)| key.as_ref().map(Idempotency::text)).collect();
    let mut receipts = load(tx, keys).await?;
    let mut claimed: foldhash::HashSet<String> = receipts.keys().cloned().collect();
    let is_new: Vec<bool> =
        writes.iter().map(|(_, key)| key.is_none_or(|key| claimed.insert(key.text()))).collect();
    let new: Vec<&W> =
        writes.iter().zip(&is_new).filter(|(_, new)| **new).map(|((write, _), _)| *write).collect();
    let mut outputs = W::apply_all(&new, tx).await?.into_iter();

    let (mut results, mut rows) = (Vec::with_capacity(writes.len()), Vec::new());
    for ((_, key), is_new) in writes.iter().zip(is_new) {
        let output = is_new.then(|| outputs.next()).flatten();
        if let (Some(key), Some(output)) = (key, &output) {
            let receipt = output.as_ref().map(W::receipt).map_err(Error::clone);
            if let Ok(numbers) = &receipt {
                let numbers: Vec<_> = numbers.iter().map(i64::to_string).collect();
                rows.push(row![key.text(), key.request, numbers.join(" "), tx.now]);
            }
            receipts.insert(key.text(), (key.request, receipt));
        }
        results.push(match output {
            Some(output) => output.map(Once::Done),
            None => replay(*key, &receipts),
        });
    }
    insert(tx.connection, "receipts", rows, "").await?;
    Ok(results)
}

fn replay<T>(key: Option<Idempotency>, receipts: &HashMap<String, Receipt>) -> Result<Once<T>> {
    match key.and_then(|key| Some((key, receipts.get(&key.text())?))) {
        Some((key, (request, receipt))) if *request == key.request => {
            receipt.clone().map(Once::Replayed)
        }
        Some(_) => Err(Error::new(
            Code::IdempotencyKeyReused,
            "this Idempotency-Key was used for a different request; send a new key",
        )),
        None => Err(Error::internal("a write has no result")),
    }
}

async fn load(tx: &mut Tx<'_>, keys: Vec<String>) -> Result<HashMap<String, Receipt>> {
    if keys.is_empty() {
        return Ok(HashMap::default());
    }
    let rows: Vec<(String, i64, String)> =
        sql("SELECT key, request, outcome FROM receipts WHERE key IN LIST($1)")
            .bind(Value::Texts(keys))
            .all(tx.db())
            .await?;
    let receipt = |(key, request, outcome): (_, _, String)| {
        (key, (request, Ok(integers(Some(&outcome)).collect())))
    };
    Ok(rows.into_iter().map(receipt).collect())
}

/// Removes some receipts that are over a day old. Returns whether there were any.
pub async fn trim(tx: &mut Tx<'_>) -> Result<bool> {
    let trimmed = sql("DELETE FROM receipts WHERE key IN (
            SELECT key FROM receipts WHERE time < $1 LIMIT 512
        ) RETURNING time")
    .bind(tx.now.minus(KEPT_FOR))
    .all::<i64>(tx.db())
    .await?;
    Ok(!trimmed.is_empty())
}
