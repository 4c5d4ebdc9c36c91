//! Writing and reading comments.

use foldhash::HashSet;

use super::Store;
use super::activities::rows_by;
use super::notify::{Cause, Notice};
use super::sql::{insert, row, sql};
use super::transaction::Tx;
use super::value::{FromRow, Row, list};
use super::writer::{SingleWrite, Write};
use crate::model::{
    ActivityId, AppId, Change, Comment, CommentBody, Counts, Error, Result, Stamp, Time, UserId,
    UserName,
};

const COLUMNS: &str = "id, activity, author, app, time, body";

pub struct AddComment {
    pub activity: ActivityId,
    pub author: UserName,
    pub app: AppId,
    pub body: CommentBody,
    /// Given for history that is moving in, which raises no notification.
    pub time: Option<Time>,
}

impl Write for AddComment {
    type Output = Comment;

    async fn apply_all(writes: &[&Self], tx: &mut Tx<'_>) -> Result<Vec<Result<Comment>>> {
        tx.load_users(writes.iter().map(|write| &*write.author).collect()).await?;
        let ids = writes.iter().map(|write| write.activity.0).collect();
        let stored = rows_by(tx.db(), "id", ids).await?;
        let live: HashSet<_> =
            stored.iter().filter(|row| row.deleted.is_none()).map(|row| row.record.id()).collect();
        let (mut results, mut rows) = (Vec::with_capacity(writes.len()), Vec::new());
        for write in writes {
            let (activity, app) = (write.activity, write.app);
            if !live.contains(&activity) {
                results.push(Err(Error::no_such_activity()));
                continue;
            }
            let (id, author) = (tx.stamp(), tx.user(&write.author));
            let time = write.time.map_or(tx.now, |time| time.min(tx.now));
            let body = serde_json::to_string(&write.body).map_err(Error::internal)?;
            rows.push(row![id, activity, author, app, time, body, true, id]);
            tx.count(activity, Counts::COMMENT, 1);
            tx.log(Change::Comment { id, activity, author, present: true });
            if write.time.is_none() {
                tx.notify(Notice::Raise {
                    cause: Cause::comment(author, id),
                    subject: activity.0,
                    app,
                });
            }
            results.push(Ok(Comment { id, activity, author, app, time, body: write.body.clone() }));
        }
        insert(tx.connection, "comments", rows, "").await?;
        Ok(results)
    }

    fn items(&self) -> usize {
        1
    }

    fn receipt(comment: &Comment) -> Vec<i64> {
        vec![comment.id.0 as i64]
    }
}

/// Deleting a comment twice does no harm.
pub struct DeleteComment(pub Stamp);

impl SingleWrite for DeleteComment {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        delete_comments(tx, &[self.0]).await
    }
}

/// Leaves a tombstone of each comment, without what it said.
pub(super) async fn delete_comments(tx: &mut Tx<'_>, ids: &[Stamp]) -> Result<()> {
    let deleted: Vec<(Stamp, ActivityId, UserId)> =
        sql("UPDATE comments SET present = 0, body = '', stamp = $2
             WHERE id IN LIST($1) AND present = 1 RETURNING id, activity, author")
        .bind(list(ids.iter().copied()))
        .bind(tx.stamp())
        .all(tx.db())
        .await?;
    for (id, activity, author) in deleted {
        tx.count(activity, Counts::COMMENT, -1);
        tx.log(Change::Comment { id, activity, author, present: false });
        tx.notify(Notice::Withdraw(Cause::comment(author, id)));
    }
    Ok(())
}

/// Removes the comments of deleted activities. The activity's tombstone stands for them.
pub(super) async fn remove_comments_on(tx: &mut Tx<'_>, deleted: Vec<ActivityId>) -> Result<()> {
    if deleted.is_empty() {
        return Ok(());
    }
    sql("DELETE FROM comments WHERE activity IN LIST($1)").bind(list(deleted)).run(tx.db()).await
}

impl FromRow for Comment {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            activity: row.get(1)?,
            author: row.get(2)?,
            app: row.get(3)?,
            time: row.get(4)?,
            body: serde_json::from_str(&row.get::<String>(5)?).map_err(Error::internal)?,
        })
    }
}

impl Store {
    /// An activity's comments from just after `after`, oldest first.
    pub async fn comments_on(
        &self,
        activity: ActivityId,
        after: Option<(Time, Stamp)>,
        limit: usize,
    ) -> Result<Vec<Comment>> {
        let (time, id) = after.unwrap_or((Time(i64::MIN), Stamp(0)));
        sql(format!(
            "SELECT {COLUMNS} FROM comments
             WHERE activity = $1 AND present = 1 AND (time, id) > ($2, $3) ORDER BY time, id LIMIT $4"
        ))
        .bind(activity)
        .bind(time)
        .bind(id)
        .bind(limit)
        .all(self.pool.db())
        .await
    }

    /// Those of `ids` that are not deleted, in no order.
    pub async fn comments(&self, ids: Vec<Stamp>) -> Result<Vec<Comment>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let text = format!("SELECT {COLUMNS} FROM comments WHERE id IN LIST($1) AND present = 1");
        sql(text).bind(list(ids)).all(self.pool.db()).await
    }

    /// Who wrote a comment on `activity`, deleted or not, and through which app.
    pub async fn comment_origin(
        &self,
        activity: ActivityId,
        id: Stamp,
    ) -> Result<Option<(UserId, AppId)>> {
        let query = sql("SELECT author, app FROM comments WHERE id = $1 AND activity = $2");
        query.bind(id).bind(activity).optional(self.pool.db()).await
    }
}
