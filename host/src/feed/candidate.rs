//! Activities that a viewer may see.

use super::{Feeds, Viewer};
use crate::model::{ActivityId, Error, Record, Result, Verdict, in_home, may_see};

/// An activity with, if it is a share, its original.
#[derive(Clone)]
pub struct Candidate {
    pub record: Record,
    pub original: Option<Box<Record>>,
}

/// One item of a page: an activity, or a group led by its newest member.
pub struct Item {
    pub lead: Candidate,
    /// The other members, newest first.
    pub others: Vec<Candidate>,
}

impl From<Candidate> for Item {
    fn from(lead: Candidate) -> Self {
        Self { lead, others: Vec::new() }
    }
}

impl Item {
    pub fn members(&self) -> impl Iterator<Item = &Record> {
        std::iter::once(&self.lead).chain(&self.others).map(|member| &member.record)
    }
}

impl Viewer {
    #[inline]
    pub fn may_see(&self, candidate: &Candidate) -> Verdict {
        may_see(
            &self.reader,
            &candidate.record,
            candidate.original.as_deref(),
            &self.standing,
            self.now,
        )
    }

    /// Whether the viewer may see it and it belongs in their home.
    #[inline]
    pub fn gets_at_home(&self, candidate: &Candidate) -> Verdict {
        self.may_see(candidate)?;
        in_home(&self.reader, &candidate.record, candidate.original.as_deref())
    }
}

impl Feeds {
    /// Joins shares with their originals. Nothing is judged yet.
    pub async fn candidates(&self, records: Vec<Record>) -> Result<Vec<Candidate>> {
        let shared: Vec<_> = records.iter().filter_map(Record::original).collect();
        let originals =
            if shared.is_empty() { Vec::new() } else { self.index.records.get(&shared).await? };
        let mut originals = originals.into_iter().map(Box::new);
        let join = |record: Record| Candidate {
            original: record.original().and_then(|_| originals.next()),
            record,
        };
        Ok(records.into_iter().map(join).collect())
    }

    /// Those of `ids` that the viewer may see, in order.
    pub async fn visible(&self, viewer: &Viewer, ids: &[ActivityId]) -> Result<Vec<Candidate>> {
        let mut candidates = self.candidates(self.index.records.get(ids).await?).await?;
        candidates.retain(|candidate| viewer.may_see(candidate).is_ok());
        Ok(candidates)
    }

    pub async fn visible_one(&self, viewer: &Viewer, id: ActivityId) -> Result<Candidate> {
        self.visible(viewer, &[id]).await?.pop().ok_or_else(Error::no_such_activity)
    }
}
