//! The log of administrative acts. An entry commits with the act that it records.

use super::Store;
use super::sql::sql;
use super::transaction::Tx;
use super::writer::SingleWrite;
use crate::model::{AppId, Result, Stamp};

/// Who did what to which thing. It must hold no secret, and no user's id or content.
pub struct Act {
    pub by: AppId,
    /// Such as `app.create`.
    pub action: &'static str,
    pub subject: String,
}

pub struct AuditEntry {
    pub stamp: Stamp,
    pub by: AppId,
    pub action: String,
    pub subject: String,
}

/// Writing an act by itself records one that changes nothing in the database.
impl SingleWrite for Act {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        sql("INSERT INTO audit VALUES ($1, $2, $3, $4)")
            .bind(tx.stamp())
            .bind(self.by)
            .bind(self.action)
            .bind(self.subject.as_str())
            .run(tx.db())
            .await
    }
}

impl Store {
    /// Newest first, from just after `before`.
    pub async fn audit_log(&self, before: Option<Stamp>, limit: usize) -> Result<Vec<AuditEntry>> {
        let rows = sql("SELECT stamp, app, action, subject FROM audit WHERE stamp < $1 ORDER BY stamp DESC LIMIT $2")
            .bind(before.unwrap_or(Stamp(i64::MAX as u64)))
            .bind(limit)
            .all(self.pool.db())
            .await?;
        let entry = |(stamp, by, action, subject)| AuditEntry { stamp, by, action, subject };
        Ok(rows.into_iter().map(entry).collect())
    }
}
