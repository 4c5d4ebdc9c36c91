//! Who may add a comment, and who may delete one.

use super::Publisher;
use crate::access::Caller;
use crate::model::{ActivityId, Code, Comment, CommentBody, Error, Result, Scope, Stamp, UserName};
use crate::store::{AddComment, DeleteComment, Idempotency, Once, Written};

impl Publisher {
    /// The author must be able to see the activity.
    pub async fn comment(
        &self,
        caller: &Caller,
        activity: ActivityId,
        author: UserName,
        body: CommentBody,
        idempotency: Option<Idempotency>,
    ) -> Result<Written<Comment>> {
        let feeds = &self.feeds;
        feeds.access.may_act(caller, Scope::Publish, &author).await?;
        feeds.visible_one(&feeds.viewer(Some(&author)).await?, activity).await?;
        let write = AddComment { activity, author, app: caller.app.id, body, time: None };
        let Written { position, output } = feeds.store.write_once(write, idempotency).await?;
        let output = match output {
            Once::Done(comment) => comment,
            Once::Replayed(receipt) => {
                let ids = receipt.iter().map(|id| Stamp(*id as u64)).collect();
                let deleted = || Error::new(Code::Deleted, "the comment has since been deleted");
                feeds.store.comments(ids).await?.pop().ok_or_else(deleted)?
            }
        };
        Ok(Written { position, output })
    }

    /// The caller must act for the comment's author or for the activity's actor. A third-party app
    /// must also be the one that submitted that comment or that activity.
    pub async fn delete_comment(
        &self,
        caller: &Caller,
        activity: ActivityId,
        id: Stamp,
    ) -> Result<Written<()>> {
        caller.require(Scope::Publish)?;
        let feeds = &self.feeds;
        let origin = feeds.store.comment_origin(activity, id).await?;
        let record = feeds.index.records.get_one(activity).await?;
        for (user, app) in
            [origin.ok_or_else(Comment::not_found)?, (record.entry.actor, record.app)]
        {
            if !caller.app.settings.first_party && caller.app.id != app {
                continue;
            }
            let card = feeds.graph.card(user).await?;
            match feeds.access.may_act(caller, Scope::Publish, &card.name).await {
                Ok(()) => return feeds.store.write(DeleteComment(id)).await,
                Err(error) if error.is_refusal() => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::forbidden(
            "a comment is deleted only by its author or the activity's actor, \
             through the app that submitted it or a first-party one",
        ))
    }
}
