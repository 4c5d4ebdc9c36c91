//! What users allow third-party apps to do in their name.

use super::sql::sql;
use super::transaction::Tx;
use super::writer::SingleWrite;
use crate::model::{AppId, Change, Result, Scope, UserName};

/// Sets all that a user grants to an app. No scopes revokes the grant.
pub struct Grant {
    pub user: UserName,
    pub app: AppId,
    pub scopes: Vec<Scope>,
}

pub(super) fn scopes_in(bits: i64) -> impl Iterator<Item = Scope> {
    Scope::ALL.into_iter().filter(move |scope| bits & 1 << *scope as i64 != 0)
}

impl SingleWrite for Grant {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        let user = tx.mention(&self.user).await?;
        tx.log(Change::Grants { user });
        sql("INSERT INTO grants VALUES ($1, $2, $3, $4)
             ON CONFLICT (grantor, app) DO UPDATE SET scopes = $3, stamp = $4")
        .bind(user)
        .bind(self.app)
        .bind(self.scopes.iter().fold(0_i64, |bits, scope| bits | 1 << *scope as i64))
        .bind(tx.stamp())
        .run(tx.db())
        .await
    }
}
