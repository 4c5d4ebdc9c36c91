//! Cursors carry all that paging needs, so that any node can go on from one, after any restart.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::{ActivityId, Code, Error, Key, Result, Time};

/// Far more than the largest window can leave in a cursor.
const CURSOR_CHARS: usize = 16_384;

/// The order in which a feed is gone through.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Direction {
    /// By falling key, among what had arrived at the first page.
    Older,
    /// By rising id, which is the order of arrival.
    Newer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub direction: Direction,
    /// Everything up to and including this is done with. For `Newer`, only its id counts.
    pub mark: Key,
    /// The newest activity that had arrived at `clock`.
    pub arrived: ActivityId,
    /// When the reading began.
    pub clock: Time,
    /// What was served from beyond the mark, sorted. Ids, as a delete would shift indexes.
    #[serde(with = "gaps")]
    pub served: Vec<ActivityId>,
    /// No served activity is further on than this.
    pub horizon: Key,
}

impl Direction {
    /// Whether `key` comes later than `mark` in this order.
    #[inline]
    pub fn is_beyond(self, key: Key, mark: Key) -> bool {
        match self {
            Self::Older => key < mark,
            Self::Newer => key.id > mark.id,
        }
    }
}

impl Cursor {
    pub fn start(direction: Direction, arrived: ActivityId, clock: Time) -> Self {
        let mark = if direction == Direction::Older {
            Key::MAX
        } else {
            Key { id: arrived, time: Time(0) }
        };
        Self {
            direction,
            mark,
            arrived,
            clock,
            served: Vec::new(),
            horizon: Key::first_at(Time(0)),
        }
    }

    pub fn has_served(&self, id: ActivityId) -> bool {
        self.served.binary_search(&id).is_ok()
    }

    /// Notes that `keys` were served.
    pub fn serve(&mut self, keys: impl Iterator<Item = Key>) {
        for key in keys.filter(|key| self.direction.is_beyond(*key, self.mark)) {
            if self.served.is_empty() || self.direction.is_beyond(key, self.horizon) {
                self.horizon = key;
            }
            self.served.push(key.id);
        }
        self.served.sort_unstable();
    }

    /// Moves the mark on. Served ids that are among `passed` need not be remembered.
    pub fn advance(&mut self, mark: Key, passed: impl Iterator<Item = ActivityId>) {
        self.mark = mark;
        if self.served.is_empty() || !self.direction.is_beyond(self.horizon, mark) {
            self.served.clear();
        } else {
            let passed: foldhash::HashSet<_> = passed.collect();
            self.served.retain(|id| !passed.contains(id));
        }
    }
}

/// Sorted ids, each as its distance from the last.
mod gaps {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::model::ActivityId;

    pub fn serialize<S: Serializer>(ids: &[ActivityId], serializer: S) -> Result<S::Ok, S::Error> {
        let mut last = 0;
        serializer.collect_seq(ids.iter().map(|id| id.0 - std::mem::replace(&mut last, id.0)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<ActivityId>, D::Error> {
        let mut last = 0_u64;
        let id = |gap: u64| {
            last = last.saturating_add(gap);
            ActivityId(last)
        };
        Ok(Vec::deserialize(deserializer)?.into_iter().map(id).collect())
    }
}

/// Any paging state as a cursor for the list called `list`, in the database of `epoch`.
///
/// It is not signed: whatever a cursor says, each page is judged afresh for its reader.
pub fn seal_cursor(state: &impl Serialize, list: &str, epoch: u32) -> String {
    let mut bytes =
        postcard::to_extend(&(epoch, state), Vec::with_capacity(64)).unwrap_or_default();
    bytes.extend_from_slice(&checksum(&bytes, list));
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub fn open_cursor<T: DeserializeOwned>(text: &str, list: &str, epoch: u32) -> Result<T> {
    let open = || {
        let bytes = BASE64_URL_SAFE_NO_PAD
            .decode(Some(text).filter(|text| text.len() <= CURSOR_CHARS)?)
            .ok()?;
        let (state, sum) = bytes.split_last_chunk()?;
        postcard::from_bytes::<(u32, T)>(state).ok().filter(|_| *sum == checksum(state, list))
    };
    match open() {
        Some((made_in, state)) if made_in == epoch => Ok(state),
        Some(_) => Err(Error::new(
            Code::CursorExpired,
            "`cursor` is from another region, or from before the database was restored; start from the first page",
        )),
        None => Err(Error::new(
            Code::BadCursor,
            "`cursor` is not one that this list gave; pass its `next` or `newer` unchanged",
        )),
    }
}

fn checksum(state: &[u8], list: &str) -> [u8; 4] {
    let seed = xxh3_64_with_seed(list.as_bytes(), 0);
    (xxh3_64_with_seed(state, seed) as u32).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_cursor_opens_only_for_its_own_list_and_epoch() {
        let mut cursor = Cursor::start(Direction::Older, ActivityId(80), Time(5));
        cursor.serve([24, 8].map(|id| Key { time: Time(1), id: ActivityId(id) }).into_iter());
        let sealed = seal_cursor(&cursor, "home", 1);
        assert_eq!(open_cursor::<Cursor>(&sealed, "home", 1).unwrap(), cursor);
        assert_eq!(open_cursor::<Cursor>(&sealed, "user", 1).unwrap_err().code, Code::BadCursor);
        assert_eq!(
            open_cursor::<Cursor>(&sealed, "home", 2).unwrap_err().code,
            Code::CursorExpired
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2_000, ..Config::default() })]

        #[test]
        fn a_forged_cursor_is_refused_or_well_formed(mut state in prop::collection::vec(prop_oneof![0..4_u8, any::<u8>()], 0..60)) {
            state.splice(..0, [1, 0]);
            state.extend(checksum(&state, "home"));
            if let Ok(cursor) = open_cursor::<Cursor>(&BASE64_URL_SAFE_NO_PAD.encode(state), "home", 1) {
                prop_assert!(cursor.served.is_sorted());
                prop_assert_eq!(open_cursor::<Cursor>(&seal_cursor(&cursor, "home", 1), "home", 1).unwrap(), cursor);
            }
        }
    }
}
