//! Removing activities that are past the retention period.

use super::sql::sql;
use super::transaction::Tx;
use super::value::list;
use super::writer::{SingleWrite, Write};
use super::{Rights, Store, Submit};
use crate::model::{Action, ActivityId, AppId, Result, Target, Time};

/// Short steps let other writes through.
const STEP_ACTIVITIES: usize = 500;

impl Store {
    /// Deletes every activity from before `time`, with all that hangs on it, and every
    /// notification from before then.
    pub async fn remove_older_than(&self, time: Time) -> Result<()> {
        while self.write(RemoveOlder(time)).await?.output == STEP_ACTIVITIES {}
        self.remove_notifications_before(time).await
    }
}

struct RemoveOlder(Time);

impl SingleWrite for RemoveOlder {
    /// How many were removed.
    type Output = usize;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<usize> {
        let ids: Vec<ActivityId> = sql(
            "SELECT id FROM activities WHERE time < $1 AND deleted IS NULL ORDER BY time LIMIT $2",
        )
        .bind(self.0)
        .bind(STEP_ACTIVITIES)
        .all(tx.db())
        .await?;
        delete_for_good(tx, &ids).await?;
        Ok(ids.len())
    }
}

/// Deletes activities with their reactions and counts. A tombstone stays only where it has a
/// `foreign_id` to guard against a replay.
pub(super) async fn delete_for_good(tx: &mut Tx<'_>, ids: &[ActivityId]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let submit = Submit {
        rights: Rights { app: AppId::ADMIN, any_app: true, plugin: None },
        actions: ids.iter().map(|id| Action::Delete(Target::Id(*id))).collect(),
        lenient: true,
        imported: false,
    };
    Submit::apply_all(&[&submit], tx).await?.into_iter().try_for_each(|result| result.map(drop))?;
    for statement in [
        "DELETE FROM reactions WHERE activity IN LIST($1)",
        "DELETE FROM counts WHERE activity IN LIST($1)",
        "DELETE FROM activities WHERE id IN LIST($1) AND foreign_id IS NULL",
    ] {
        sql(statement).bind(list(ids.iter().copied())).run(tx.db()).await?;
    }
    Ok(())
}
