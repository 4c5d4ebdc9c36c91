use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{ActivityId, AppId, Audience, Counts, Key, Kind, Outbox, Stamp, Term, Time, UserId};

/// What selection and ranking need of an activity. Held once per node; timelines hold only ids.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub key: Key,
    pub actor: UserId,
    pub engagement: f32,
    pub kind: Kind,
    weight_steps: u16,
    /// One [`topic_bit`] per topic: it can rule a topic out, never in.
    pub topics: u16,
    flags: u16,
}

const _: () = assert!(size_of::<Entry>() == 32);
const WEIGHT_STEPS: f32 = 6_000.0;

impl Entry {
    const OPEN: u16 = 1;
    const SHARE: u16 = 2;
    const GROUPED: u16 = 4;
    const REPLACEABLE: u16 = 8;
    const DELETED: u16 = 16;
    const ABSENT: u16 = 32;

    pub fn weight(&self) -> f32 {
        f32::from(self.weight_steps) / WEIGHT_STEPS
    }

    /// Public, without exceptions or an expiry, so its details need not be consulted.
    pub fn is_open(&self) -> bool {
        self.flags & Self::OPEN != 0
    }

    pub fn is_share(&self) -> bool {
        self.flags & Self::SHARE != 0
    }

    /// Whether it may fold into one item with others.
    pub fn is_groupable(&self) -> bool {
        self.flags & (Self::SHARE | Self::GROUPED) != 0
    }

    pub fn is_replaceable(&self) -> bool {
        self.flags & Self::REPLACEABLE != 0
    }

    pub fn is_deleted(&self) -> bool {
        self.flags & Self::DELETED != 0
    }

    /// No row has this id, so its time is unknown. It counts as deleted too.
    pub fn is_absent(&self) -> bool {
        self.flags & Self::ABSENT != 0
    }
}

pub fn topic_bit(topic: &str) -> u16 {
    1 << (xxh3_64(topic.as_bytes()) % 16)
}

/// How an activity combines with others of its app and kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    #[schema(example = "album-4")]
    pub key: String,
    #[serde(default)]
    pub mode: MergeMode,
}

/// `group` folds activities with one key into one item; `replace` shows the actor's newest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MergeMode {
    #[default]
    Group,
    Replace,
}

/// The exact values that an entry only hints at. Most activities have the default ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Details {
    pub audience: Audience,
    pub original: Option<ActivityId>,
    pub merge: Option<Merge>,
    pub weight: f64,
    pub topics: Vec<String>,
    pub expires: Option<Time>,
    pub kind: Option<Box<str>>,
}

static PLAIN: LazyLock<Details> = LazyLock::new(Details::default);

impl Default for Details {
    fn default() -> Self {
        Self {
            audience: Audience::default(),
            original: None,
            merge: None,
            weight: 1.0,
            topics: Vec::new(),
            expires: None,
            kind: None,
        }
    }
}

/// Everything about an activity but its content.
#[derive(Clone, Debug)]
pub struct Record {
    pub entry: Entry,
    pub app: AppId,
    /// Changes with every edit.
    pub revision: Stamp,
    counts: Counts,
    details: Option<Arc<Details>>,
}

impl Record {
    pub fn new(key: Key, app: AppId, actor: UserId, kind: &str, mut details: Details) -> Self {
        let number = Kind::of(kind);
        details.kind = (number == Kind::UNLISTED).then(|| kind.into());
        let mode = details.merge.as_ref().map(|merge| merge.mode);
        let flag = |set: bool, flag: u16| if set { flag } else { 0 };
        let entry = Entry {
            key,
            actor,
            engagement: 0.0,
            kind: number,
            weight_steps: (details.weight as f32 * WEIGHT_STEPS).round() as u16,
            topics: details.topics.iter().fold(0, |bits, topic| bits | topic_bit(topic)),
            flags: flag(details.audience.is_open() && details.expires.is_none(), Entry::OPEN)
                | flag(details.original.is_some(), Entry::SHARE)
                | flag(mode == Some(MergeMode::Group), Entry::GROUPED)
                | flag(mode == Some(MergeMode::Replace), Entry::REPLACEABLE),
        };
        let details = (details != *PLAIN).then(|| Arc::new(details));
        Self { entry, app, revision: Stamp::default(), counts: Counts::default(), details }
    }

    /// Stands for an id that has no row.
    pub fn absent(id: ActivityId) -> Self {
        let key = Key { id, ..Key::MIN };
        let mut record = Self::new(key, AppId::ADMIN, UserId::UNKNOWN, "", Details::default());
        record.entry.flags = Entry::DELETED | Entry::ABSENT;
        record
    }

    /// What remains of this activity once it is deleted.
    pub fn tombstone(&self) -> Self {
        let Entry { key, actor, .. } = self.entry;
        let mut record = Self::new(key, self.app, actor, self.kind(), Details::default());
        record.entry.flags = Entry::DELETED;
        record
    }

    pub fn id(&self) -> ActivityId {
        self.entry.key.id
    }

    pub fn kind(&self) -> &str {
        self.entry.kind.name().or_else(|| self.details().kind.as_deref()).unwrap_or_default()
    }

    pub fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or(&PLAIN)
    }

    pub fn original(&self) -> Option<ActivityId> {
        self.entry.is_share().then(|| self.details().original).flatten()
    }

    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    pub fn set_counts(&mut self, counts: Counts) {
        self.entry.engagement = counts.engagement();
        self.counts = counts;
    }

    pub fn has_topic(&self, topic: &str) -> bool {
        self.details().topics.iter().any(|own| own == topic)
    }

    /// Whether `user` published it, or it is posted onto them.
    pub fn is_on_feed_of(&self, user: UserId) -> bool {
        self.entry.actor == user || self.details().audience.to.contains(&Term::Feed(user))
    }

    /// The outboxes that list this activity, sorted.
    pub fn outboxes(&self) -> Vec<Outbox> {
        if self.entry.is_deleted() {
            return Vec::new();
        }
        let mut outboxes = vec![Outbox::of(self.entry.actor)];
        outboxes.extend(self.details().audience.to.iter().filter_map(|term| match term {
            Term::Feed(user) => Some(Outbox::of(*user)),
            Term::User(user) => Some(Outbox::mailbox_of(*user)),
            _ => None,
        }));
        outboxes.sort_unstable();
        outboxes.dedup();
        outboxes
    }

    /// A hash shared by the activities that replace each other. [`Self::replaces`] decides.
    pub fn chain(&self) -> Option<u64> {
        let merge = self.details().merge.as_ref().filter(|_| self.entry.is_replaceable())?;
        let mut hash = Xxh3::new();
        for part in [&self.app.0.to_le_bytes(), self.kind().as_bytes(), merge.key.as_bytes()] {
            hash.update(part);
        }
        Some(hash.digest() >> 33 << 32 | u64::from(self.entry.actor.0))
    }

    pub fn replaces(&self, older: &Self) -> bool {
        self.entry.key > older.entry.key
            && self.entry.is_replaceable()
            && (self.app, self.entry.actor) == (older.app, older.entry.actor)
            && self.kind() == older.kind()
            && self.details().merge == older.details().merge
    }

    /// Memory held outside the record itself.
    pub fn heap_bytes(&self) -> usize {
        let counts = if self.counts.is_empty() { 0 } else { 24 + self.counts.json_members().len() };
        counts
            + self.details.as_deref().map_or(0, |details| {
                let Audience { to, except } = &details.audience;
                size_of::<Details>()
                    + (1 + to.len() + except.len()) * size_of::<Term>()
                    + details.merge.as_ref().map_or(0, |merge| merge.key.len())
                    + details.topics.iter().map(|topic| 32 + topic.len()).sum::<usize>()
            })
    }
}
