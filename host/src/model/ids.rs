use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, Time};

/// Activity ids and stamps end in their region's number, so that no two regions make the same.
const REGION_BITS: u32 = 3;
const REGION_MASK: u64 = (1 << REGION_BITS) - 1;

/// A number greater than `last` that no other region can give.
pub fn next_in_region(last: u64, region: u8) -> u64 {
    (last | REGION_MASK) + 1 + u64::from(region)
}

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
        )]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

number!(
    /// A user's dense number in this database. Callers know only the name.
    UserId(u32)
);
number!(
    /// An app. The admin key is app 0.
    AppId(u32)
);
number!(
    /// Unique across regions. Within one, a later arrival has a greater id.
    ActivityId(u64)
);
number!(
    /// A change's place in this database's log. Gapless, from 1.
    Position(u64)
);
number!(
    /// A hybrid timestamp with its origin: milliseconds, a counter, then the region.
    /// It decides which of two writes is the later, and is a row's revision.
    Stamp(u64)
);
number!(
    /// A list of activities in time order: what a user published or had posted onto
    /// them, or (their mailbox) what was addressed to them by name.
    Outbox(u64)
);

impl UserId {
    /// Stands for a name that was never mentioned. It matches nothing.
    pub const UNKNOWN: Self = Self(0);
}

impl FromStr for UserId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self).map_err(Error::internal)
    }
}

impl AppId {
    pub const ADMIN: Self = Self(0);
}

impl ActivityId {
    /// The id that `region` gives to the next activity after this one.
    pub fn next(self, region: u8) -> Self {
        Self(next_in_region(self.0, region))
    }

    /// A number that is consecutive for one region's activities, to index arrays with.
    pub fn dense(self) -> u64 {
        self.0.rotate_right(REGION_BITS)
    }
}

impl FromStr for ActivityId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.parse::<i64>() {
            Ok(id) if id > 0 && !text.starts_with(['+', '0']) => Ok(Self(id as u64)),
            _ => Err(Error::no_such_activity()),
        }
    }
}

impl Stamp {
    const TIME_SHIFT: u32 = 16 + REGION_BITS;
    /// The greatest that can be stored.
    pub const MAX: Self = Self(i64::MAX as u64);

    /// No later than any stamp of `time`.
    pub fn first_at(time: Time) -> Self {
        Self((time.0.max(0) as u64) << Self::TIME_SHIFT)
    }

    /// A stamp of `region` that is later than this one, and no earlier than `now`.
    pub fn next(self, now: Time, region: u8) -> Self {
        Self(next_in_region(self.max(Self::first_at(now)).0, region))
    }

    pub fn time(self) -> Time {
        Time((self.0 >> Self::TIME_SHIFT) as i64)
    }
}

impl Outbox {
    pub fn of(user: UserId) -> Self {
        Self(u64::from(user.0) << 1)
    }

    pub fn mailbox_of(user: UserId) -> Self {
        Self(Self::of(user).0 | 1)
    }

    pub fn owner(self) -> UserId {
        UserId((self.0 >> 1) as u32)
    }

    /// A mailbox reaches its owner alone; any other outbox reaches their followers too.
    pub fn is_mailbox(self) -> bool {
        self.0 & 1 == 1
    }
}

/// An activity's place in every feed. Feeds run from the greatest key down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub time: Time,
    pub id: ActivityId,
}

impl Key {
    pub const MIN: Self = Self::first_at(Time(i64::MIN));
    pub const MAX: Self = Self::first_at(Time(i64::MAX));

    /// Less than the key of any activity at `time`.
    pub const fn first_at(time: Time) -> Self {
        Self { time, id: ActivityId(0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_advance_when_the_clock_steps_back() {
        let first = Stamp::default().next(Time(5_000), 2);
        let second = first.next(Time(1_000), 1);
        assert!(second > first);
        assert_eq!(second.time(), Time(5_000));
    }

    #[test]
    fn regions_never_give_the_same_id() {
        let last = ActivityId(0).next(3);
        assert!(last.next(0) > last);
        assert_ne!(last.next(0), last.next(1));
        assert_eq!(last.next(3).dense(), last.dense() + 1);
    }
}
