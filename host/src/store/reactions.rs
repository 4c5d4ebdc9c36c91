//! A reader's own reactions and feedback.

use super::Store;
use super::sql::sql;
use super::transaction::Tx;
use super::value::list;
use super::writer::SingleWrite;
use crate::model::{ActivityId, Change, Result, Stamp, Time, UserId, UserName};

/// Hides an activity from one reader's home, or shows it again.
pub struct Hide {
    pub reader: UserName,
    pub activity: ActivityId,
    pub hidden: bool,
    pub less_like_this: bool,
}

impl SingleWrite for Hide {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        let user = tx.mention(&self.reader).await?;
        tx.log(Change::Feedback { user, activity: self.activity });
        sql("INSERT INTO feedback VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (reader, activity) DO UPDATE SET hidden = $3, less_like_this = $4, stamp = $5")
        .bind(user)
        .bind(self.activity)
        .bind(self.hidden)
        .bind(self.less_like_this)
        .bind(tx.stamp())
        .run(tx.db())
        .await
    }
}

/// Something other than a reaction that a user did about an activity.
#[derive(Clone, Copy)]
pub struct Response {
    pub kind: ResponseKind,
    pub activity: ActivityId,
    pub time: Time,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ResponseKind {
    Share,
    Comment,
    LessLikeThis,
}

impl Store {
    /// A user's latest `limit` responses of each kind.
    pub async fn latest_responses(&self, user: UserId, limit: usize) -> Result<Vec<Response>> {
        let rows: Vec<(String, ActivityId, i64)> = sql("SELECT 'share', original, time FROM (
                 SELECT original, time FROM activities WHERE actor = $1 AND original IS NOT NULL
                 ORDER BY id DESC LIMIT $2
             ) AS shares
             UNION ALL SELECT 'comment', activity, time FROM (
                 SELECT activity, time FROM comments WHERE author = $1 AND present = 1
                 ORDER BY id DESC LIMIT $2
             ) AS comments
             UNION ALL SELECT 'less', activity, stamp FROM (
                 SELECT activity, stamp FROM feedback WHERE reader = $1 AND less_like_this = 1
                 ORDER BY activity DESC LIMIT $2
             ) AS disliked")
        .bind(user)
        .bind(limit)
        .all(self.pool.db())
        .await?;
        let response = |(kind, activity, when): (String, _, i64)| match &*kind {
            "comment" => Response { kind: ResponseKind::Comment, activity, time: Time(when) },
            "share" => Response { kind: ResponseKind::Share, activity, time: Time(when) },
            _ => Response {
                kind: ResponseKind::LessLikeThis,
                activity,
                time: Stamp(when as u64).time(),
            },
        };
        Ok(rows.into_iter().map(response).collect())
    }

    /// A user's reactions to the latest activities that have any, by falling id.
    pub async fn latest_reactions(
        &self,
        user: UserId,
        limit: usize,
    ) -> Result<Vec<(ActivityId, String, Time)>> {
        sql("SELECT activity, kind, time FROM reactions WHERE reactor = $1 AND present = 1
             ORDER BY activity DESC LIMIT $2")
        .bind(user)
        .bind(limit)
        .all(self.pool.db())
        .await
    }

    pub async fn reactions_to(
        &self,
        user: UserId,
        ids: Vec<ActivityId>,
    ) -> Result<Vec<(ActivityId, String)>> {
        sql("SELECT activity, kind FROM reactions WHERE reactor = $1 AND activity IN LIST($2) AND present = 1")
            .bind(user)
            .bind(list(ids))
            .all(self.pool.db())
            .await
    }
}
