//! The daily quota, which only new activities use.

use std::collections::BTreeMap;

use super::Publisher;
use crate::access::Caller;
use crate::model::{Action, Draft, Result, UserName};
use crate::store::{Idempotency, Once, Outcome, Submit, Written};

type Stored = Result<Written<Once<Vec<Outcome>>>>;

impl Publisher {
    /// Writes a submission that is within the caller's quota.
    pub(super) async fn store(
        &self,
        caller: &Caller,
        submit: Submit,
        idempotency: Option<Idempotency>,
    ) -> Stored {
        if self.feeds.limiter.quota(caller) == 0 {
            return self.feeds.store.write_once(submit, idempotency).await;
        }
        Box::pin(self.store_within_quota(caller, submit, idempotency)).await
    }

    /// The quota is taken first, so that concurrent requests cannot pass it, and what was not
    /// created is given back.
    async fn store_within_quota(
        &self,
        caller: &Caller,
        submit: Submit,
        idempotency: Option<Idempotency>,
    ) -> Stored {
        let (store, limiter) = (&self.feeds.store, &self.feeds.limiter);
        let is_retry = store.has_receipt(idempotency).await?;
        let mut new = BTreeMap::<UserName, Vec<usize>>::new();
        for (index, action) in submit.actions.iter().enumerate() {
            if let Action::Publish(draft) = action
                && !is_retry
                && !self.is_update(caller, draft).await?
            {
                new.entry(draft.actor.clone()).or_default().push(index);
            }
        }

        let (mut reserved, mut refusal) = (Vec::new(), None);
        for (actor, indexes) in new {
            refusal = limiter.reserve(caller, &actor, indexes.len()).await.err();
            if refusal.is_some() {
                break;
            }
            reserved.push((actor, indexes));
        }
        let stored = match refusal {
            Some(refusal) => Err(refusal),
            None => store.write_once(submit, idempotency).await,
        };

        let outcomes = match &stored {
            Ok(Written { output: Once::Done(outcomes), .. }) => &outcomes[..],
            _ => &[],
        };
        let is_unused =
            |index: &&usize| !matches!(outcomes.get(**index), Some(Outcome::Created(_)));
        for (actor, indexes) in reserved {
            let unused = indexes.iter().filter(is_unused).count();
            if unused > 0 {
                limiter.refund(caller, &actor, unused).await;
            }
        }
        stored
    }

    /// Whether the draft's `foreign_id` names an activity that is there.
    pub(super) async fn is_update(&self, caller: &Caller, draft: &Draft) -> Result<bool> {
        let Some(own) = draft.target() else { return Ok(false) };
        let Some(id) = self.resolve(caller, &own).await? else { return Ok(false) };
        Ok(!self.feeds.index.records.get_one(id).await?.entry.is_deleted())
    }
}
