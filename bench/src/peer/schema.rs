//! What the peer keeps in Redis.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::resp::Pipeline;
use crate::world::User;

/// By activity: the JSON that a page shows.
pub const BODY: &str = "b:";
/// By activity: its [`Signals`].
pub const SIGNALS: &str = "s:";
/// By user: a set of users.
pub const FOLLOWERS: &str = "f:";
/// By user: a hash of how often they reacted to each actor.
pub const AFFINITY: &str = "a:";
/// By activity: a set of the users who reacted.
pub const REACTORS: &str = "r:";
/// By user: activity ids.
pub const TIMELINE: &str = "t:";

/// Counts a reaction once. Keys: reactors, signals, affinity. Argument: the user.
pub const REACT_SCRIPT: &str = "
    if redis.call('SADD', KEYS[1], ARGV[1]) == 1 then
        local signals = redis.call('BITFIELD', KEYS[2], 'GET', 'u32', 0, 'INCRBY', 'u32', 32, 1)
        redis.call('HINCRBY', KEYS[3], signals[1], 1)
    end";

/// Microseconds since 1970, made unique. A sorted set's score holds it exactly.
pub type Id = u64;

pub fn now() -> Id {
    Timestamp::now().as_microsecond() as Id
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Layout {
    List,
    SortedSet,
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::SortedSet => "sorted-set",
        }
    }

    /// Sorted sets 800 deep would take 10 GB at scale 1. Shallower ones only favour the peer.
    pub fn depth(self) -> usize {
        match self {
            Self::List => 800,
            Self::SortedSet => 200,
        }
    }

    /// Adds `ids`, which are oldest first, to a timeline.
    pub fn insert(
        self,
        pipeline: &mut Pipeline,
        reader: User,
        ids: impl ExactSizeIterator<Item = Id>,
    ) {
        match self {
            Self::List => pipeline.command("LPUSH", 1 + ids.len()),
            Self::SortedSet => pipeline.command("ZADD", 1 + 2 * ids.len()),
        };
        pipeline.numbered(TIMELINE, reader);
        for id in ids {
            if self == Self::SortedSet {
                pipeline.number(id);
            }
            pipeline.number(id);
        }
    }

    pub fn trim(self, pipeline: &mut Pipeline, reader: User) {
        let (command, end) = match self {
            Self::List => ("LTRIM", self.depth() as i64 - 1),
            Self::SortedSet => ("ZREMRANGEBYRANK", -(self.depth() as i64) - 1),
        };
        pipeline.command(command, 3).numbered(TIMELINE, reader).text("0").number(end);
    }

    pub fn newest(self, pipeline: &mut Pipeline, reader: User, count: usize) {
        let command = match self {
            Self::List => "LRANGE",
            Self::SortedSet => "ZREVRANGE",
        };
        pipeline.command(command, 3).numbered(TIMELINE, reader).text("0").number(count - 1);
    }
}

/// Asks for the value under `prefix` of each id.
pub fn get_all(pipeline: &mut Pipeline, prefix: &str, ids: &[impl AsRef<[u8]>]) {
    pipeline.command("MGET", ids.len());
    for id in ids {
        pipeline.key(prefix, id);
    }
}

/// What ranking needs of an activity, packed so that `BITFIELD` can count in it.
pub struct Signals {
    pub actor: User,
    pub reactions: u32,
}

impl Signals {
    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let packed = u64::from_be_bytes(bytes.try_into()?);
        Ok(Self { actor: (packed >> 32) as User, reactions: packed as u32 })
    }

    fn pack(&self) -> [u8; 8] {
        (u64::from(self.actor) << 32 | u64::from(self.reactions)).to_be_bytes()
    }
}

#[derive(Deserialize, Serialize)]
pub struct Submission<'a> {
    actor: &'a str,
    kind: &'a str,
    #[serde(borrow)]
    topics: &'a RawValue,
    #[serde(borrow)]
    data: &'a RawValue,
}

impl Submission<'_> {
    pub fn actor(&self) -> Result<User> {
        Ok(self.actor.parse()?)
    }

    /// Adds the command that stores this activity, and returns its JSON.
    pub fn store(&self, pipeline: &mut Pipeline, id: Id) -> Result<String> {
        let time = Timestamp::from_microsecond(id as i64)?;
        let members = serde_json::to_string(self)?;
        let body = format!(r#"{{"id":"{id}","time":"{time:.3}","weight":1.0,{}"#, &members[1..]);
        let signals = Signals { actor: self.actor()?, reactions: 0 }.pack();
        pipeline
            .command("MSET", 4)
            .numbered(BODY, id)
            .text(&body)
            .numbered(SIGNALS, id)
            .text(signals);
        Ok(body)
    }
}
