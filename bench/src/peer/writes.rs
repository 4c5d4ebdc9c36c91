//! The peer's writes. Each is answered once Redis has synced it, fan-out included.

use std::sync::atomic::Ordering;

use anyhow::Result;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use serde::Deserialize;

use super::schema::{self, AFFINITY, FOLLOWERS, Id, REACTORS, SIGNALS, Submission};
use super::{Failure, Peer, json};
use crate::resp::{Pipeline, Replies, decimal};
use crate::world::User;

/// A timeline is trimmed after one insert in this many, which nearly halves the commands.
const TRIM_ONE_IN: usize = 16;
/// A longer fan-out is split over several connections. Redis reads about this much at a time.
const PIPELINE_BYTES: usize = 16 * 1024;

pub(super) async fn publish_one(
    State(peer): State<&'static Peer>,
    body: Bytes,
) -> Result<(StatusCode, Response), Failure> {
    let bodies = publish(peer, &[serde_json::from_slice(&body)?]).await?;
    Ok((StatusCode::CREATED, json(bodies.concat())))
}

#[derive(Deserialize)]
struct Batch<'a> {
    #[serde(borrow)]
    items: Vec<Submission<'a>>,
}

pub(super) async fn publish_batch(
    State(peer): State<&'static Peer>,
    body: Bytes,
) -> Result<Response, Failure> {
    let batch: Batch = serde_json::from_slice(&body)?;
    Ok(json(format!(r#"{{"items":[{}]}}"#, publish(peer, &batch.items).await?.join(","))))
}

async fn publish(peer: &Peer, submissions: &[Submission<'_>]) -> Result<Vec<String>> {
    let mut lookups = Pipeline::new();
    for submission in submissions {
        lookups.command("SMEMBERS", 1).numbered(FOLLOWERS, submission.actor()?);
    }
    let followers = peer.reads.send(lookups).await?;
    let mut followers = Replies(&followers);

    let (mut pipeline, mut bodies, mut inserts) = (Pipeline::new(), Vec::new(), Vec::new());
    for submission in submissions {
        let id = next_id(peer);
        bodies.push(submission.store(&mut pipeline, id)?);
        inserts.push((submission.actor()?, id));
        inserts.extend(followers.array()?.into_iter().map(|user| (decimal(user) as User, id)));
    }
    // The bodies share a connection with the first inserts only, so when more connections are
    // needed the bodies must be stored first, or a page could name one that is not there.
    let mut split = false;
    let mut sent = Vec::new();
    inserts.sort_unstable();
    for run in inserts.chunk_by(|left, right| left.0 == right.0) {
        if pipeline.bytes() >= PIPELINE_BYTES {
            let written = peer.write(std::mem::take(&mut pipeline));
            if std::mem::replace(&mut split, true) {
                sent.push(written);
            } else {
                written.await?;
            }
        }
        let reader = run[0].0;
        peer.layout.insert(&mut pipeline, reader, run.iter().map(|(_, id)| *id));
        if fastrand::usize(..TRIM_ONE_IN) < run.len() {
            peer.layout.trim(&mut pipeline, reader);
        }
    }
    sent.push(peer.write(pipeline));
    for written in sent {
        written.await?;
    }
    Ok(bodies)
}

fn next_id(peer: &Peer) -> Id {
    peer.last_id.fetch_max(schema::now(), Ordering::Relaxed);
    peer.last_id.fetch_add(1, Ordering::Relaxed)
}

pub(super) async fn react(
    State(peer): State<&'static Peer>,
    Path((id, user)): Path<(Id, User)>,
) -> Result<StatusCode, Failure> {
    let mut pipeline = Pipeline::new();
    pipeline.command("EVALSHA", 6).text(&peer.react_script).text("3");
    pipeline.numbered(REACTORS, id).numbered(SIGNALS, id).numbered(AFFINITY, user).number(user);
    peer.write(pipeline).await?;
    Ok(StatusCode::NO_CONTENT)
}
