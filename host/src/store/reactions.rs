//! A reader's own reactions and feedback.

use super::Store;
use super::sql::sql;
use super::transaction::Tx;
use super::value::list;
use super::writer::SingleWrite;
use crate::model::{ActivityId, Change, Result, UserId, UserName};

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

impl Store {
    /// A user's reactions to the latest activities that have any, by falling id.
    pub async fn latest_reactions(
        &self,
        user: UserId,
        limit: usize,
    ) -> Result<Vec<(ActivityId, String)>> {
        sql("SELECT activity, kind FROM reactions WHERE reactor = $1 AND present = 1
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
