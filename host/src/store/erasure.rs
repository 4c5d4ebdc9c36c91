//! Erasing a user.
//!
//! One small write takes away their name and hides what is theirs. Short steps then remove the
//! rest, and can be taken by any node, at any time, until the row in `erasures` is gone.

use foldhash::HashSet;

use super::retention::delete_for_good;
use super::sql::sql;
use super::transaction::Tx;
use super::transfer::all_tables;
use super::value::list;
use super::writer::SingleWrite;
use super::{Act, Store};
use crate::model::{ActivityId, AppId, Change, Outbox, Result, UserId, UserName};

const STEP_ROWS: usize = 500;

/// Begins an erasure. Gives the number that the user had, if there was such a user.
pub struct Erase {
    pub by: AppId,
    pub user: UserName,
}

impl SingleWrite for Erase {
    type Output = Option<UserId>;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<Option<UserId>> {
        super::webhooks::remove_naming(tx, self.by, &self.user).await?;
        let Some(user) = tx.release_name(&self.user).await? else { return Ok(None) };
        sql("DELETE FROM users WHERE id = $1").bind(user).run(tx.db()).await?;
        sql("INSERT INTO erasures VALUES ($1)").bind(user).run(tx.db()).await?;
        let erasures = tx.head.erasures;
        tx.log(Change::Erasure { user, erasures });
        tx.log(Change::Profile { user, protected: false });
        Act { by: self.by, action: "user.erase", subject: format!("erasure {erasures}") }
            .apply(tx)
            .await?;
        Ok(Some(user))
    }
}

struct Step(UserId);

impl SingleWrite for Step {
    /// Whether there may be more to remove.
    type Output = bool;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<bool> {
        Ok(erase_own_rows(tx, self.0).await?
            || empty_feed(tx, self.0).await?
            || erase_activities(tx, self.0).await?)
    }
}

async fn erase_own_rows(tx: &mut Tx<'_>, user: UserId) -> Result<bool> {
    let mut erased = 0;
    for table in all_tables() {
        for column in Vec::from_iter(table.user_columns()) {
            let theirs = (format!("{column} = $1"), user.into());
            erased += table.erase(tx, theirs, STEP_ROWS - erased).await?;
        }
    }
    Ok(erased > 0)
}

/// What others posted onto the user or addressed to them stays theirs, and reaches nobody by it.
async fn empty_feed(tx: &mut Tx<'_>, user: UserId) -> Result<bool> {
    let removal = sql("DELETE FROM outboxes WHERE (outbox, time, id) IN (
            SELECT outbox, time, id FROM (
                SELECT outbox, time, id, own FROM outboxes WHERE outbox BETWEEN $1 AND $2
                ORDER BY outbox, time, id LIMIT $3
            ) AS first WHERE own = 0
        ) RETURNING id");
    let removal = removal.bind(Outbox::of(user)).bind(Outbox::mailbox_of(user)).bind(STEP_ROWS);
    Ok(!removal.all::<ActivityId>(tx.db()).await?.is_empty())
}

/// Tombstones go too, as their foreign ids are the user's.
async fn erase_activities(tx: &mut Tx<'_>, user: UserId) -> Result<bool> {
    let ids: Vec<ActivityId> = sql("SELECT id FROM (
             SELECT id, own FROM outboxes WHERE outbox = $1 ORDER BY time, id LIMIT $3
         ) AS first WHERE own = 1
         UNION ALL SELECT id FROM activities WHERE actor = $2 AND deleted IS NOT NULL LIMIT $3")
    .bind(Outbox::of(user))
    .bind(user)
    .bind(STEP_ROWS)
    .all(tx.db())
    .await?;
    // One activity may have a million reactions, so those go first, in steps of their own.
    let mut erased = 0;
    for table in all_tables() {
        if let Some(column) = table.hangs_on {
            let on_theirs = (format!("{column} IN LIST($1)"), list(ids.iter().copied()));
            erased += table.erase(tx, on_theirs, STEP_ROWS - erased).await?;
        }
    }
    if erased == 0 {
        delete_for_good(tx, &ids).await?;
        let tombstones = sql("DELETE FROM activities WHERE id IN LIST($1)");
        tombstones.bind(list(ids.iter().copied())).run(tx.db()).await?;
    }
    Ok(!ids.is_empty())
}

struct Finish(Vec<UserId>);

impl SingleWrite for Finish {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        let finished = sql("DELETE FROM erasures WHERE id IN LIST($1) RETURNING id");
        for user in finished.bind(list(self.0.iter().copied())).all(tx.db()).await? {
            tx.log(Change::Erased { user });
        }
        Ok(())
    }
}

impl Store {
    /// The users whose erasure has begun and is not finished.
    pub async fn erasing(&self) -> Result<HashSet<UserId>> {
        Ok(sql("SELECT id FROM erasures").all(self.pool.db()).await?.into_iter().collect())
    }

    /// Finishes the erasures that have begun. Gives false if a long read, such as an export,
    /// still needs the old bytes.
    pub async fn finish_erasures(&self) -> Result<bool> {
        let users = Vec::from_iter(self.erasing().await?);
        for user in &users {
            while self.write(Step(*user)).await?.output {}
        }
        let is_clean = self.scrub().await?;
        if is_clean {
            self.write(Finish(users)).await?;
        }
        Ok(is_clean)
    }

    /// Forgets the numbers of names, if they may be from before this many erasures.
    pub fn note_erasures(&self, erasures: u64) {
        self.names.note_erasures(erasures);
    }
}
