//! Content, cached as the very bytes that a response carries.

use std::sync::Arc;
use std::time::Duration;

use feedloom_proto as proto;
use prost::Message;

use super::{Feeds, Form};
use crate::cache::{Cache, Cached, Loader, Place, Recent, Shared, preload_bytes};
use crate::config::{Part, Settings};
use crate::model::{Activity, Change, Code, Commit, Error, Record, Result};
use crate::redis::Redis;
use crate::store::Packed;

const USUAL_BODY_BYTES: usize = 256;

/// An activity without its audience. In JSON it lacks its closing brace.
#[derive(Clone)]
pub struct Body(pub Arc<[u8]>);

pub struct Bodies {
    json: Loader<Body>,
    protobuf: Loader<Body>,
    /// Content as it is at rest, from which either form is made.
    shared: Shared,
}

impl Bodies {
    pub fn new(recent: &Arc<Recent>, redis: &Redis, settings: &Settings) -> Self {
        let budget = settings
            .content_cache
            .map_or(settings.budget_bytes(Part::Content), |size| size.as_u64() as usize);
        Self {
            json: Loader::new("content", budget, USUAL_BODY_BYTES, recent).above_shared(),
            protobuf: Loader::new("protobuf", budget / 2, USUAL_BODY_BYTES, recent).above_shared(),
            shared: Shared::new("content", redis),
        }
    }

    pub(super) fn caches(&self) -> [&dyn Cache; 2] {
        [&self.json, &self.protobuf]
    }

    /// What was just published is what is about to be read.
    pub fn prime(&self, created: &[Activity]) {
        let placed =
            |activity: &Activity| (place(&activity.record), Body(Form::Json.body(activity).into()));
        self.json.prime(created.iter().map(placed).collect());
    }

    /// Takes what `commit` edited or deleted out of Redis, ahead of its expiry.
    pub fn withdraw(&self, commit: &Commit) {
        self.shared.remove(commit.changes.iter().flat_map(Body::touched).flatten());
    }
}

fn place(record: &Record) -> Place {
    Place { key: record.id().dense(), revision: record.revision.0 }
}

impl Feeds {
    /// One body per record, in order. Fails with [`Code::Behind`] if one has since been edited.
    pub(super) async fn bodies(&self, records: &[&Record], form: Form) -> Result<Vec<Body>> {
        let places: Vec<_> = records.iter().map(|record| place(record)).collect();
        let load = |missing: Vec<usize>| async move {
            let wanted: Vec<_> = missing.into_iter().map(|index| records[index]).collect();
            let activities = self.activities(&wanted).await?;
            Ok(activities.iter().map(|activity| Body(form.body(activity).into())).collect())
        };
        let loader = if form == Form::Json { &self.bodies.json } else { &self.bodies.protobuf };
        loader.get(&places, load).await
    }

    /// Whole activities, from Redis or else the database.
    pub async fn activities(&self, records: &[&Record]) -> Result<Vec<Activity>> {
        let places: Vec<_> = records.iter().map(|record| place(record)).collect();
        let load = |missing: Vec<usize>| async move {
            let wanted: Vec<_> = missing.into_iter().map(|index| records[index]).collect();
            self.store.packed_contents(&wanted).await
        };
        let revive = |bytes| Some(Packed(bytes));
        let found =
            self.bodies.shared.get(&places, revive, |it| Some(&it.as_ref()?.0), load).await?;
        for (record, _) in records.iter().zip(&found).filter(|(_, found)| found.is_none()) {
            self.index.records.forget(record.id());
        }
        let found: Vec<Packed> = found.into_iter().collect::<Option<_>>().ok_or_else(|| {
            Error::new(Code::Behind, "an activity kept changing while it was read; try again")
                .retry_after(Duration::from_secs(1))
        })?;
        records.iter().zip(found).map(|(record, packed)| packed.activity(record)).collect()
    }

    /// Activities as messages, without their audiences.
    pub async fn contents(&self, records: &[&Record]) -> Result<Vec<proto::Activity>> {
        let bodies = self.bodies(records, Form::Protobuf).await?;
        bodies
            .iter()
            .map(|body| proto::Activity::decode(&*body.0).map_err(Error::internal))
            .collect()
    }
}

impl Cached for Body {
    #[inline]
    fn preload(&self) -> usize {
        preload_bytes(&self.0)
    }

    fn heap_bytes(&self) -> usize {
        32 + self.0.len()
    }

    /// The revision in its place already keeps an old body from being read; this frees it.
    fn touched(change: &Change) -> [Option<u64>; 2] {
        match change {
            Change::Activity(change) if !change.is_creation() => {
                [Some(change.key.id.dense()), None]
            }
            _ => [None; 2],
        }
    }
}
