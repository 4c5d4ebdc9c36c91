//! Profiles, and a user's totals.

use foldhash::{HashMap, HashSet};

use super::Store;
use super::sql::sql;
use super::transaction::Tx;
use super::value::list;
use super::writer::SingleWrite;
use crate::model::{Card, Change, Position, Profile, Result, UserId, UserName};

pub struct PutProfile {
    pub user: UserName,
    pub profile: Profile,
}

impl SingleWrite for PutProfile {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        let user = tx.mention(&self.user).await?;
        let query = sql("SELECT profile FROM users WHERE id = $1").bind(user);
        let old = Card::new(String::new(), query.optional(tx.db()).await?.flatten());
        let was = old.parse_profile()?;
        let was_protected = was.protected.unwrap_or(false);
        let profile = self.profile.clone().keeping_settings_of(was);
        let (json, protected) = (profile.to_json()?, profile.protected.unwrap_or(false));
        if old.profile.as_deref() == Some(&json) {
            return Ok(());
        }
        tx.log(Change::Profile { user, protected });
        if protected != was_protected {
            tx.log(Change::Protection { user });
        }
        sql("INSERT INTO users (id, name, profile, protected, stamp) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET profile = $3, protected = $4, stamp = $5")
        .bind(user)
        .bind(&*self.user)
        .bind(json)
        .bind(protected)
        .bind(tx.stamp())
        .run(tx.db())
        .await
    }
}

/// Counted from the rows, then kept exact by the changes after `position`.
#[derive(Clone, Copy, Debug)]
pub struct UserCounts {
    pub followers: u64,
    pub following: u64,
    pub activities: u64,
    pub position: Position,
}

impl Store {
    /// One card per id, in order; an empty one where there is no such user.
    pub async fn cards(&self, ids: &[UserId]) -> Result<Vec<Card>> {
        let query = sql("SELECT id, name, profile FROM users WHERE id IN LIST($1)");
        let rows: Vec<(UserId, String, Option<String>)> =
            query.bind(list(ids.iter().copied())).all(self.pool.db()).await?;
        let found: HashMap<_, _> =
            rows.into_iter().map(|(id, name, profile)| (id, (name, profile))).collect();
        let card = |id| found.get(id).cloned().map(|(name, profile)| Card::new(name, profile));
        Ok(ids.iter().map(|id| card(id).unwrap_or_default()).collect())
    }

    pub async fn protected_users(&self) -> Result<HashSet<UserId>> {
        let rows = sql("SELECT id FROM users WHERE protected = 1").all(self.pool.db()).await?;
        Ok(rows.into_iter().collect())
    }

    pub async fn user_counts(&self, user: UserId) -> Result<UserCounts> {
        let (followers, following, activities, position) = sql(
            "SELECT (SELECT count(*) FROM relations WHERE object = $1 AND kind = 1 AND state = 1),
                    (SELECT count(*) FROM relations WHERE subject = $1 AND kind = 1 AND state = 1),
                    (SELECT count(*) FROM outboxes WHERE outbox = $2 AND own = 1),
                    position FROM head",
        )
        .bind(user)
        .bind(crate::model::Outbox::of(user))
        .one(self.pool.db())
        .await?;
        Ok(UserCounts { followers, following, activities, position })
    }
}
