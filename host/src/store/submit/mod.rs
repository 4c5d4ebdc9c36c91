//! The write that publishes, edits, deletes and reacts.
//!
//! A group of submissions is loaded in a few queries, played out in memory, and saved in a few more.

mod plan;
mod stage;

use super::transaction::Tx;
use super::writer::Write;
use crate::model::{Action, Activity, AppId, Error, Result};
use plan::Plan;
use stage::Stage;
pub(super) use stage::insert_rows;

/// Actions that are applied in order, all or none.
pub struct Submit {
    pub rights: Rights,
    pub actions: Vec<Action>,
    /// Skip, rather than refuse, an action on an activity that is deleted or unknown; and in
    /// an import, any action that is refused.
    pub lenient: bool,
    /// History that is moving in: it raises no live event or notification.
    pub imported: bool,
}

/// Whose activities a submission may change.
#[derive(Clone)]
pub struct Rights {
    pub app: AppId,
    /// It may edit and delete what other apps submitted.
    pub any_app: bool,
    /// The plugin that it came through, which alone may create and edit that plugin's kinds.
    pub plugin: Option<String>,
}

/// What came of one action.
#[derive(Clone, Debug)]
pub enum Outcome {
    Created(Activity),
    /// The activity as it now is, whether or not anything changed.
    Updated(Activity),
    Done,
    Skipped(Error),
}

impl Write for Submit {
    type Output = Vec<Outcome>;

    async fn apply_all(writes: &[&Self], tx: &mut Tx<'_>) -> Result<Vec<Result<Vec<Outcome>>>> {
        let mut stage = Stage::load(writes, tx).await?;
        let mut results = Vec::with_capacity(writes.len());
        for submit in writes {
            let bookmark = tx.bookmark();
            let result = Plan { submit, stage: &mut stage, tx }.play();
            match result {
                Ok(_) => stage.keep(),
                Err(_) => {
                    stage.undo();
                    tx.rewind(bookmark);
                }
            }
            results.push(result);
        }
        stage.save(tx).await?;
        Ok(results)
    }

    fn items(&self) -> usize {
        self.actions.len()
    }

    /// The id of each activity in the answer, negated if it was not new.
    fn receipt(outcomes: &Vec<Outcome>) -> Vec<i64> {
        let id = |outcome: &Outcome| match outcome {
            Outcome::Created(activity) => Some(activity.record.id().0 as i64),
            Outcome::Updated(activity) => Some(-(activity.record.id().0 as i64)),
            Outcome::Done | Outcome::Skipped(_) => None,
        };
        outcomes.iter().filter_map(id).collect()
    }
}
