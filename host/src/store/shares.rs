//! Finding the shares that a change to something else bears on.

use super::Store;
use super::sql::sql;
use super::value::list;
use crate::model::{ActivityId, Outbox, Result, UserId};

impl Store {
    /// Up to `limit` shares of any of `originals`.
    pub async fn shares_of(
        &self,
        originals: Vec<ActivityId>,
        limit: usize,
    ) -> Result<Vec<ActivityId>> {
        sql("SELECT id FROM activities WHERE original IN LIST($1) AND original IS NOT NULL LIMIT $2")
            .bind(list(originals))
            .bind(limit)
            .all(self.pool.db())
            .await
    }

    /// Up to `limit` shares that `user` made, or that others made of their activities.
    pub async fn shares_around(&self, user: UserId, limit: usize) -> Result<Vec<ActivityId>> {
        sql("SELECT share.id FROM outboxes CROSS JOIN activities AS share
             WHERE outbox = $1 AND own = 1 AND share.original = outboxes.id
             UNION ALL SELECT share.id FROM outboxes CROSS JOIN activities AS share
             WHERE outbox = $1 AND own = 1 AND share.id = outboxes.id AND share.original + 0 > 0
             LIMIT $2")
        .bind(Outbox::of(user))
        .bind(limit)
        .all(self.pool.db())
        .await
    }
}
