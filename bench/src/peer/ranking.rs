//! The peer's `top`: 200 candidates scored in native code.
//!
//! It fetches eight bytes of signals for each candidate, and bodies only for the page.

use anyhow::Result;

use super::Peer;
use super::schema::{self, AFFINITY, SIGNALS, Signals};
use crate::resp::{Pipeline, Replies, decimal};
use crate::world::{PAGE_ITEMS, User};

const WINDOW: usize = 200;
const HALF_LIFE_MICROS: f32 = 6.0 * 3600.0 * 1e6;
/// Each further activity by one actor keeps this share of its score.
const REPEAT_FACTOR: f32 = 0.7;

/// The ids for the reader's first page, best first.
pub(super) async fn best(peer: &Peer, reader: User) -> Result<Vec<Vec<u8>>> {
    let mut pipeline = Pipeline::new();
    peer.layout.newest(&mut pipeline, reader, WINDOW);
    pipeline.command("HGETALL", 1).numbered(AFFINITY, reader);
    let replies = peer.reads.send(pipeline).await?;
    let mut replies = Replies(&replies);
    let (ids, affinities) = (replies.array()?, replies.array()?);

    let mut pipeline = Pipeline::new();
    schema::get_all(&mut pipeline, SIGNALS, &ids);
    let signals = peer.reads.send(pipeline).await?;

    let now = schema::now();
    let mut candidates = Vec::with_capacity(ids.len());
    for (id, signals) in ids.into_iter().zip(Replies(&signals).array()?) {
        let Signals { actor, reactions } = Signals::unpack(signals)?;
        let age = now.saturating_sub(decimal(id)) as f32 / HALF_LIFE_MICROS;
        candidates.push((actor, (1.0 + reactions as f32).sqrt() / (1.0 + age), id));
    }
    candidates
        .sort_unstable_by(|left, right| left.0.cmp(&right.0).then(right.1.total_cmp(&left.1)));
    let affinities: Vec<_> = affinities
        .chunks_exact(2)
        .map(|pair| (decimal(pair[0]) as User, decimal(pair[1])))
        .collect();
    for run in candidates.chunk_by_mut(|left, right| left.0 == right.0) {
        let affinity = affinities.iter().find(|(actor, _)| *actor == run[0].0);
        let mut factor = 1.0 + affinity.map_or(0.0, |(_, reactions)| *reactions as f32);
        for (_, score, _) in run {
            *score *= factor;
            factor *= REPEAT_FACTOR;
        }
    }
    candidates.sort_unstable_by(|left, right| right.1.total_cmp(&left.1));
    Ok(candidates.iter().take(PAGE_ITEMS).map(|(_, _, id)| id.to_vec()).collect())
}
