use std::ops::Deref;

use serde::Deserialize;

use crate::{Activity, Record, Window};

/// One activity in a [`Window`]. Its signals, such as `weight`, `affinity` and
/// `engagement`, are the fields of [`Record`].
#[derive(Clone, Copy)]
pub struct Candidate<'w> {
    window: &'w Window<'w>,
    index: usize,
    record: Record,
}

impl<'w> Candidate<'w> {
    #[inline(always)]
    pub(crate) fn new(window: &'w Window<'w>, index: usize, packed: &[u8; Record::BYTES]) -> Self {
        Self { window, index, record: Record::unpack(packed) }
    }

    /// Its place in the window, from 0.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// In `rank`, the number of its group, which is the index of that group's score.
    #[inline]
    pub fn group(&self) -> usize {
        self.window.groups.get(self.index).map_or(self.index, |group| *group as usize)
    }

    /// Its kind, such as `blog.post`.
    #[inline]
    pub fn kind(&self) -> &'w str {
        self.window.kinds.get(usize::from(self.record.kind)).copied().unwrap_or_default()
    }

    /// How old it was when the reading began. Never negative.
    #[inline]
    pub fn age_hours(&self) -> f32 {
        self.window.now().saturating_sub(self.time).max(0) as f32 * (1.0 / 3_600_000.0)
    }

    /// Whether it shares another activity.
    #[inline]
    pub fn is_share(&self) -> bool {
        self.flags & Record::SHARE != 0
    }

    /// Whether the reader is its actor.
    #[inline]
    pub fn is_own(&self) -> bool {
        self.flags & Record::OWN != 0
    }

    /// Whether the reader follows its actor.
    #[inline]
    pub fn is_followed(&self) -> bool {
        self.flags & Record::FOLLOWED != 0
    }

    /// The whole activity, less its audience, if the manifest says `content = true`.
    pub fn content(&self) -> Option<&'w Activity> {
        self.window.content.get(self.index)
    }

    /// Its `data`, if the manifest says `content = true` and it fits a `T`.
    pub fn data<T: Deserialize<'w>>(&self) -> Option<T> {
        serde_json::from_str(self.content()?.data.as_deref()?).ok()
    }
}

impl Deref for Candidate<'_> {
    type Target = Record;

    #[inline]
    fn deref(&self) -> &Record {
        &self.record
    }
}
