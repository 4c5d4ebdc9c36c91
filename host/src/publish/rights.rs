//! Whether a caller may take one action. What depends on the rows themselves, the store checks.

use super::Publisher;
use crate::access::Caller;
use crate::model::{
    Action, ActivityId, Draft, Error, Patch, Posting, Result, Scope, Target, Term, UserName,
    plugin_of,
};

impl Publisher {
    /// Checks an action and caps its weight. `Ok(false)` leaves it out: a plugin may well hear of
    /// shares of, and reactions to, what their user cannot see here.
    pub(super) async fn allow(
        &self,
        caller: &Caller,
        plugin: Option<&str>,
        action: &mut Action,
    ) -> Result<bool> {
        caller.require(Scope::Publish)?;
        let unseen = |error: Error| if plugin.is_some() { Ok(false) } else { Err(error) };
        match action {
            Action::Publish(draft) => {
                draft.check()?;
                check_kind(draft, plugin)?;
                self.feeds.access.may_act(caller, Scope::Publish, &draft.actor).await?;
                self.allow_patch(caller, &draft.actor, &mut draft.patch).await?;
                if let Some(original) = &draft.refers_to
                    && !Box::pin(self.may_share(caller, draft, original)).await?
                {
                    return unseen(Target::no_original());
                }
            }
            Action::Edit(target, patch) => {
                patch.check()?;
                if let Some(actor) = Box::pin(self.actor_if_allowed(caller, target)).await? {
                    self.allow_patch(caller, &actor, patch).await?;
                }
            }
            Action::Delete(target) => drop(Box::pin(self.actor_if_allowed(caller, target)).await?),
            Action::Detach(_, feed) => {
                self.feeds.access.may_act(caller, Scope::Publish, feed).await?
            }
            Action::React { target, user, undo, .. } => {
                self.feeds.access.may_act(caller, Scope::Publish, user).await?;
                if !*undo && self.may_see(caller, user, target).await? == Some(false) {
                    return unseen(Error::no_such_activity());
                }
            }
        }
        Ok(true)
    }

    /// The id that `target` stands for, deleted or not.
    pub async fn resolve(&self, caller: &Caller, target: &Target) -> Result<Option<ActivityId>> {
        let (store, app) = (&self.feeds.store, caller.app.id);
        match target {
            Target::Id(id) => Ok(Some(*id)),
            Target::Foreign { actor: None, foreign_id } => {
                Box::pin(store.id_by_name(app, None, foreign_id)).await
            }
            Target::Foreign { actor: Some(actor), foreign_id } => {
                Box::pin(store.id_by_name(app, Some(store.user_id(actor).await?), foreign_id)).await
            }
        }
    }

    /// `None` if no such activity is stored. An earlier action may yet create it.
    async fn may_see(
        &self,
        caller: &Caller,
        user: &UserName,
        target: &Target,
    ) -> Result<Option<bool>> {
        let Some(id) = self.resolve(caller, target).await? else { return Ok(None) };
        let viewer = self.feeds.viewer(Some(user)).await?;
        Ok(Some(!self.feeds.visible(&viewer, &[id]).await?.is_empty()))
    }

    /// Sending a share again must work even if its original has gone since.
    async fn may_share(&self, caller: &Caller, draft: &Draft, original: &Target) -> Result<bool> {
        if self.may_see(caller, &draft.actor, original).await? != Some(false) {
            return Ok(true);
        }
        self.is_update(caller, draft).await
    }

    /// The actor of an activity that the caller may change; `None` where the caller may change any.
    async fn actor_if_allowed(&self, caller: &Caller, target: &Target) -> Result<Option<UserName>> {
        if caller.is_first_party() && caller.weight_cap() >= crate::model::limits::MAX_WEIGHT {
            return Ok(None);
        }
        let actor = match target {
            Target::Foreign { actor, .. } => actor.clone(),
            Target::Id(id) => {
                let record = self.feeds.index.records.get_one(*id).await?;
                self.feeds.graph.card(record.entry.actor).await?.name.parse().ok()
            }
        };
        let actor = actor.ok_or_else(Error::no_such_activity)?;
        // The usual message would name the actor of an activity that the caller may not see.
        self.feeds.access.may_act(caller, Scope::Publish, &actor).await.map_err(
            |error| match error.is_refusal() {
                true => Error::forbidden("this credential may not act for that activity's actor"),
                false => error,
            },
        )?;
        Ok(Some(actor))
    }

    async fn allow_patch(
        &self,
        caller: &Caller,
        actor: &UserName,
        patch: &mut Patch,
    ) -> Result<()> {
        let cap = caller.weight_cap();
        patch.weight = patch.weight.map(|weight| weight.min(cap));
        patch.default_weight = (cap < 1.0).then_some(cap);
        for term in patch.to.iter().flatten() {
            if let Term::Feed(feed) = term
                && !(caller.is_first_party()
                    || feed == actor
                    || caller.user().is_none() && caller.app.owns(feed))
            {
                Box::pin(self.allow_posting(actor, feed)).await?;
            }
        }
        Ok(())
    }

    async fn allow_posting(&self, actor: &UserName, feed: &UserName) -> Result<()> {
        let (poster, owner) =
            (self.feeds.graph.reader_named(actor).await?, self.feeds.store.user_id(feed).await?);
        let is_welcome = match self
            .feeds
            .graph
            .card(owner)
            .await?
            .parse_profile()?
            .posting
            .unwrap_or_default()
        {
            Posting::Owner => false,
            Posting::Followers => poster.follows(owner),
            Posting::Anyone => true,
        };
        if is_welcome && !poster.is_blocked_with(owner) {
            return Ok(());
        }
        Err(Error::forbidden(format!(
            "`{actor}` may not post onto `feed:{feed}`; see that user's `posting` setting"
        )))
    }
}

fn check_kind(draft: &Draft, plugin: Option<&str>) -> Result<()> {
    match plugin_of(&draft.kind) {
        Some(owner) if Some(owner) != plugin => Err(Error::invalid(format!(
            "`kind`: `{}` belongs to a plugin; send it to /v1/ingest/{owner}, or use a kind without a dot",
            draft.kind
        ))),
        _ => Ok(()),
    }
}
