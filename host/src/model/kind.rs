use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use parking_lot::RwLock;

const TABLE_KINDS: usize = 4_096;

static NAMES: [OnceLock<Box<str>>; TABLE_KINDS] = [const { OnceLock::new() }; TABLE_KINDS];
static NUMBERS: LazyLock<RwLock<HashMap<&str, Kind>>> = LazyLock::new(RwLock::default);

/// A kind's number in this process. The table is bounded, as callers choose the names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind(u16);

impl Kind {
    /// Any kind that came after the table filled. Its record carries the name.
    pub const UNLISTED: Self = Self(u16::MAX);

    pub fn of(name: &str) -> Self {
        if let Some(kind) = NUMBERS.read().get(name) {
            return *kind;
        }
        let mut numbers = NUMBERS.write();
        let next = numbers.len();
        match (numbers.get(name), NAMES.get(next)) {
            (Some(kind), _) => *kind,
            (None, None) => Self::UNLISTED,
            (None, Some(slot)) => {
                numbers.insert(slot.get_or_init(|| name.into()), Self(next as u16));
                Self(next as u16)
            }
        }
    }

    pub fn name(self) -> Option<&'static str> {
        Some(NAMES.get(usize::from(self.0))?.get()?)
    }
}

/// The plugin that owns a kind, if any does.
pub fn plugin_of(kind: &str) -> Option<&str> {
    kind.split_once('.').map(|(plugin, _)| plugin)
}
