use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Error;

/// What came of each row of an import, in order.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub items: Vec<RowOutcome>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RowOutcome {
    Added,
    Existing,
    /// A follow that awaits a protected user's approval.
    Requested,
    /// A follow of oneself.
    Own,
    /// A follow across a block.
    Blocked,
    /// An activity that was deleted here, and stays so.
    Deleted,
    /// A record about an activity that is not here.
    Unattached,
    /// A share whose original is not here. Send it again once that is.
    Orphan(String),
    /// The row is at fault, for this reason.
    Rejected(String),
}

impl From<Error> for RowOutcome {
    fn from(error: Error) -> Self {
        // A row is parsed by itself, so the parser's line and column say nothing.
        let cause = error.detail.rsplit_once(" at line 1 column ");
        Self::Rejected(cause.map_or(&*error.detail, |(cause, _)| cause).to_owned())
    }
}

/// Joins the rows that were refused early with the outcomes of the rest, in their first order.
#[derive(Default)]
pub struct Sieve(Vec<Option<RowOutcome>>);

impl Sieve {
    /// Passes on a sound row, and notes a refused one. Any other failure is not the row's.
    pub fn sift<T>(&mut self, row: Result<T, Error>) -> Result<Option<T>, Error> {
        match row {
            Ok(row) => {
                self.0.push(None);
                Ok(Some(row))
            }
            Err(error) if error.is_refusal() && error.retry_after.is_none() => {
                self.0.push(Some(error.into()));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub fn join(self, passed: impl IntoIterator<Item = RowOutcome>) -> Vec<RowOutcome> {
        let mut passed = passed.into_iter();
        self.0.into_iter().filter_map(|refused| refused.or_else(|| passed.next())).collect()
    }
}
