//! What a reader likes: learned from their latest interactions, and declared on their profile.
//!
//! It is a pure function of rows that exist anyway, so nothing extra is written, replicated or erased.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Signals;
use crate::cache::{Cached, Place};
use crate::model::{ActivityId, Change, Commit, Position, Record, Result, Time, UserId, topic_bit};
use crate::store::{Response, ResponseKind};

/// How many of a reader's latest reactions, and of each other kind of response, count.
pub const LEARNED_FROM: usize = 200;
const HALF_LIFE_MILLIS: f32 = 14.0 * 86_400_000.0;
/// The weight at which a signal is one half: three fresh likes.
const HALF_SIGNAL_WEIGHT: f32 = 3.0;
const EDIT_SLOTS: usize = 1 << 16;

/// The weight of liking and of disliking, as of [`Taste::newest`].
#[derive(Clone, Copy, Default)]
struct Weights {
    liked: f32,
    disliked: f32,
    declared: bool,
}

pub struct Taste {
    actors: HashMap<UserId, Weights>,
    /// By the hash of the topic.
    topics: HashMap<u64, Weights>,
    topic_bits: u16,
    newest: Time,
    /// The activities that it was learned from, as they were at `position`.
    sources: Box<[ActivityId]>,
    position: Position,
}

/// How a reader leans towards one activity. Each is from 0 to 1.
#[derive(Clone, Copy, Default)]
pub struct Leaning {
    pub affinity: f32,
    pub interest: f32,
    pub dislike: f32,
}

/// A taste, faded to one moment.
#[derive(Clone, Copy)]
pub struct TasteAt<'a> {
    taste: &'a Taste,
    fade: f32,
}

fn fade(from: Time, to: Time) -> f32 {
    (-((to.0 - from.0).max(0) as f32) / HALF_LIFE_MILLIS).exp2()
}

impl Taste {
    pub fn is_blank(&self) -> bool {
        self.actors.is_empty() && self.topics.is_empty()
    }

    pub fn at(&self, now: Time) -> TasteAt<'_> {
        TasteAt { taste: self, fade: fade(self.newest, now) }
    }

    fn topic(&mut self, topic: &str) -> &mut Weights {
        self.topic_bits |= topic_bit(topic);
        self.topics.entry(xxh3_64(topic.as_bytes())).or_default()
    }

    /// A negative `weight` is a dislike.
    fn learn(&mut self, record: &Record, weight: f32) {
        let add = |weights: &mut Weights| {
            weights.liked += weight.max(0.0);
            weights.disliked += (-weight).max(0.0);
        };
        add(self.actors.entry(record.entry.actor).or_default());
        record.details().topics.iter().for_each(|topic| add(self.topic(topic)));
    }
}

impl TasteAt<'_> {
    #[inline]
    pub fn towards(self, record: &Record) -> Leaning {
        let signal = |weight: f32| weight * self.fade / (weight * self.fade + HALF_SIGNAL_WEIGHT);
        let mut leaning =
            self.taste.actors.get(&record.entry.actor).map_or_else(Leaning::default, |actor| {
                Leaning {
                    affinity: signal(actor.liked),
                    interest: 0.0,
                    dislike: signal(actor.disliked),
                }
            });
        if record.entry.topics & self.taste.topic_bits != 0 {
            let topics = record.details().topics.iter();
            for topic in
                topics.filter_map(|topic| self.taste.topics.get(&xxh3_64(topic.as_bytes())))
            {
                leaning.interest =
                    leaning.interest.max(if topic.declared { 1.0 } else { signal(topic.liked) });
                leaning.dislike = leaning.dislike.max(signal(topic.disliked));
            }
        }
        leaning
    }
}

impl Signals {
    pub async fn taste(&self, user: UserId) -> Result<Arc<Taste>> {
        let get = || self.tastes.get_one(Place::at(user.0), || self.learn(user));
        let taste = get().await?;
        if !self.edits.outdate(&taste) {
            return Ok(taste);
        }
        self.tastes.forget(user.0.into());
        get().await
    }

    async fn learn(&self, user: UserId) -> Result<Arc<Taste>> {
        let position = self.recent.applied();
        let reacted = self.reacted(user).await?;
        let load = || async move {
            Ok(Responses(self.store.latest_responses(user, LEARNED_FROM).await?.into()))
        };
        let responses = self.responses.get_one(Place::at(user.0), load).await?;

        let reactions = reacted.reactions.iter().rev().take(LEARNED_FROM);
        let reactions = reactions
            .map(|(id, kind, time)| (*id, *time, if &**kind == "down" { -1.0 } else { 1.0 }));
        let responses = responses
            .0
            .iter()
            .map(|response| (response.activity, response.time, weight_of(response.kind)));
        let interactions: Vec<(ActivityId, Time, f32)> = reactions.chain(responses).collect();
        let mut taste = Taste {
            actors: HashMap::default(),
            topics: HashMap::default(),
            topic_bits: 0,
            newest: interactions.iter().map(|(_, time, _)| *time).max().unwrap_or_default(),
            sources: interactions.iter().map(|(id, ..)| *id).collect(),
            position,
        };
        for (record, (_, time, weight)) in
            self.index.records.get(&taste.sources).await?.iter().zip(interactions)
        {
            if !record.entry.is_deleted() && record.entry.actor != user {
                taste.learn(record, weight * fade(time, taste.newest));
            }
        }
        for interest in self.graph.card(user).await?.parse_profile()?.interests {
            // The standard plugins spell topics in lower case.
            taste.topic(&interest.to_lowercase()).declared = true;
            taste.topic(&interest).declared = true;
        }
        Ok(Arc::new(taste))
    }
}

/// Against a reaction's 1.
fn weight_of(kind: ResponseKind) -> f32 {
    match kind {
        ResponseKind::Comment => 2.0,
        ResponseKind::Share => 3.0,
        ResponseKind::LessLikeThis => -6.0,
    }
}

/// When activities were last edited or deleted, by a hash of their id. Whose taste an edit bears
/// on is not known, so each taste checks its own sources here.
pub struct Edits {
    positions: Box<[AtomicU64]>,
    last: AtomicU64,
}

impl Default for Edits {
    fn default() -> Self {
        Self {
            positions: std::iter::repeat_with(AtomicU64::default).take(EDIT_SLOTS).collect(),
            last: 0.into(),
        }
    }
}

impl Edits {
    pub fn apply(&self, commit: &Commit) {
        for (position, change) in commit.positioned() {
            if let Change::Activity(change) = change
                && !change.is_creation()
            {
                self.of(change.key.id).store(position.0, Ordering::Relaxed);
                self.last.store(position.0, Ordering::Release);
            }
        }
    }

    fn of(&self, id: ActivityId) -> &AtomicU64 {
        &self.positions[id.dense() as usize % EDIT_SLOTS]
    }

    fn outdate(&self, taste: &Taste) -> bool {
        self.last.load(Ordering::Acquire) > taste.position.0
            && taste
                .sources
                .iter()
                .any(|id| self.of(*id).load(Ordering::Relaxed) > taste.position.0)
    }
}

/// Kept apart from the taste, so that learning it anew after a reaction needs no query.
#[derive(Clone)]
pub struct Responses(Arc<[Response]>);

impl Cached for Responses {
    fn heap_bytes(&self) -> usize {
        16 + size_of_val(&*self.0)
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        match change {
            Change::Activity(change) if change.original.is_some() => {
                [Some(change.actor.0.into()), None]
            }
            Change::Feedback { user, .. } | Change::Comment { author: user, .. } => {
                [Some(user.0.into()), None]
            }
            _ => [None; 2],
        }
    }
}

impl Cached for Arc<Taste> {
    fn heap_bytes(&self) -> usize {
        size_of::<Taste>()
            + 24 * (self.actors.capacity() + self.topics.capacity())
            + size_of_val(&*self.sources)
    }

    fn touched(change: &Change) -> [Option<u64>; 2] {
        match change {
            Change::Reaction { user, .. } | Change::Profile { user, .. } => {
                [Some(user.0.into()), None]
            }
            _ => Responses::touched(change),
        }
    }
}
