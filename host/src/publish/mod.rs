//! Publishing: normalize, validate, store. Fan-out follows behind the acknowledgement.

mod comments;
mod import;
mod ingest;
mod quota;
mod rights;
mod trials;

use std::sync::Arc;

pub use ingest::Ingest;

use crate::access::Caller;
use crate::feed::{Feeds, consistently};
use crate::model::{Action, Activity, ActivityId, Code, Error, Record, Result, limits};
use crate::store::{Idempotency, Once, Outcome, Rights, Submit, Written};

pub struct Publisher {
    feeds: Arc<Feeds>,
}

/// Actions that a caller asks for, to be applied all or none.
#[derive(Default)]
pub struct Submission {
    pub actions: Vec<Action>,
    /// The plugin that made them.
    pub plugin: Option<String>,
    /// Skip, rather than refuse, an action on an activity that is deleted or unknown.
    pub lenient: bool,
    /// History that is moving in: it raises no live event or notification.
    pub imported: bool,
    /// Apply the actions in reverse, so that the first listed is the latest to arrive.
    pub newest_first: bool,
    pub idempotency: Option<Idempotency>,
    pub recording: Option<Box<trials::Pending>>,
}

impl From<Action> for Submission {
    fn from(action: Action) -> Self {
        Self { actions: vec![action], ..Self::default() }
    }
}

impl Publisher {
    pub fn new(feeds: &Arc<Feeds>) -> Self {
        Self { feeds: feeds.clone() }
    }

    /// Returns once the submission is on disk and this node reflects it.
    pub async fn submit(
        &self,
        caller: &Caller,
        mut submission: Submission,
    ) -> Result<Written<Vec<Outcome>>> {
        let _turn = self.feeds.limiter.turn(caller, submission.actions.len()).await;
        if let Err(refusal) = self.validate(caller, &mut submission).await {
            // What was right the first time may no longer be, and a retry must still succeed.
            if refusal.code == Code::Forbidden
                || !self.feeds.store.has_receipt(submission.idempotency).await?
            {
                return Err(refusal);
            }
        }
        let Submission {
            mut actions,
            plugin,
            lenient,
            imported,
            newest_first,
            idempotency,
            recording,
        } = submission;
        if newest_first {
            actions.reverse();
        }
        let rights =
            Rights { app: caller.app.id, any_app: caller.app.settings.first_party, plugin };
        let submit = Submit { rights, actions, lenient, imported };
        let Written { position, output } = self.store(caller, submit, idempotency).await?;
        if let Some(pending) = recording {
            Box::pin(self.record(*pending)).await;
        }
        let mut output = match output {
            Once::Done(outcomes) => outcomes,
            Once::Replayed(receipt) => Box::pin(consistently(|| self.replay(&receipt))).await?,
        };
        if newest_first {
            output.reverse();
        }
        Ok(Written { position, output })
    }

    async fn validate(&self, caller: &Caller, submission: &mut Submission) -> Result<()> {
        let count = submission.actions.len();
        let limit = if submission.plugin.is_some() {
            limits::INGEST_ACTIONS
        } else {
            limits::BATCH_ACTIVITIES
        };
        if count > limit {
            return Err(Error::over_limit("activities in a batch", count, limit));
        }
        let mut allowed = Vec::with_capacity(count);
        for (index, mut action) in std::mem::take(&mut submission.actions).into_iter().enumerate() {
            match self.allow(caller, submission.plugin.as_deref(), &mut action).await {
                Ok(true) => allowed.push(action),
                Ok(false) => {}
                Err(error) if count > 1 => return Err(error.at(format!("items[{index}]"))),
                Err(error) => return Err(error),
            }
        }
        if allowed.iter().any(Action::may_fan_out) {
            self.feeds.index.admit(caller.app.id)?;
        }
        submission.actions = allowed;
        Ok(())
    }

    /// The outcomes of an earlier submission, with its activities as they are now.
    async fn replay(&self, receipt: &[i64]) -> Result<Vec<Outcome>> {
        let ids: Vec<_> = receipt.iter().map(|id| ActivityId(id.unsigned_abs())).collect();
        let records = self.feeds.store.records(&ids).await?;
        let live: Vec<_> = records.iter().filter(|record| !record.entry.is_deleted()).collect();
        let mut activities = self.feeds.activities(&live).await?.into_iter();
        let outcome = |(record, id): (&Record, &i64)| match (!record.entry.is_deleted())
            .then(|| activities.next())
            .flatten()
        {
            Some(activity) if *id > 0 => Outcome::Created(activity),
            Some(activity) => Outcome::Updated(activity),
            None => {
                Outcome::Skipped(Error::new(Code::Deleted, "the activity has since been deleted"))
            }
        };
        Ok(records.iter().zip(receipt).map(outcome).collect())
    }
}

/// The activities among some outcomes.
pub fn activities_in(outcomes: Vec<Outcome>) -> Vec<Activity> {
    let activity = |outcome| match outcome {
        Outcome::Created(activity) | Outcome::Updated(activity) => Some(activity),
        Outcome::Done | Outcome::Skipped(_) => None,
    };
    outcomes.into_iter().filter_map(activity).collect()
}
