//! History that is moving in. Each activity stands or falls by itself.

use super::Publisher;
use crate::access::Caller;
use crate::model::{Action, Code, Draft, Result, RowOutcome, Sieve, Target};
use crate::store::{Outcome, Rights, Submit, Written};

impl Publisher {
    pub async fn import(
        &self,
        caller: &Caller,
        drafts: Vec<Result<Draft>>,
    ) -> Result<Written<Vec<RowOutcome>>> {
        let _turn = self.feeds.limiter.turn(caller, drafts.len()).await;
        self.feeds.index.admit(caller.app.id)?;
        let (mut sieve, mut actions) = (Sieve::default(), Vec::with_capacity(drafts.len()));
        for draft in drafts {
            let action = async { self.allow_history(caller, draft?).await };
            actions.extend(sieve.sift(action.await)?);
        }
        let rights = Rights { app: caller.app.id, any_app: false, plugin: None };
        let submit = Submit { rights, actions, lenient: true, imported: true };
        let Written { position, output } = self.store(caller, submit, None).await?;
        Ok(Written { position, output: sieve.join(output.done()?.into_iter().map(row_outcome)) })
    }

    /// A first-party app's word is taken that the sharer could see the original at the time.
    /// Readers are shown the share only if they may see the original now.
    async fn allow_history(&self, caller: &Caller, mut draft: Draft) -> Result<Action> {
        let trusted = draft.refers_to.take_if(|_| caller.is_first_party());
        let mut action = Action::Publish(Box::new(draft));
        self.allow(caller, None, &mut action).await?;
        if let (Action::Publish(draft), Some(original)) = (&mut action, trusted) {
            draft.refers_to = Some(original);
        }
        Ok(action)
    }
}

fn row_outcome(outcome: Outcome) -> RowOutcome {
    match outcome {
        Outcome::Created(_) => RowOutcome::Added,
        Outcome::Updated(_) | Outcome::Done => RowOutcome::Existing,
        Outcome::Skipped(error) if error.code == Code::Deleted => RowOutcome::Deleted,
        Outcome::Skipped(error) if error.detail == Target::no_original().detail => {
            RowOutcome::Orphan(
                "`refers_to` names no activity that was sent, or a deleted one".into(),
            )
        }
        Outcome::Skipped(error) => error.into(),
    }
}
