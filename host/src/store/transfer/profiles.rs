//! Users and their profiles in an export.

use foldhash::{HashMap, HashSet};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::export::Out;
use super::line::Decimal;
use super::restore::{Context, outcome};
use crate::model::{Change, Error, Profile, Result, RowOutcome, Sieve, Stamp, UserId, UserName};
use crate::store::sql::{Connection, insert, row, sql};
use crate::store::transaction::Tx;
use crate::store::value::list;

#[derive(Serialize, Deserialize)]
pub struct UserLine {
    id: UserName,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Profile>,
    stamp: Decimal,
}

impl UserLine {
    pub fn checked(self) -> Result<Self> {
        Ok(Self { profile: self.profile.map(Profile::checked).transpose()?, ..self })
    }
}

pub async fn export(snapshot: &mut Connection, user: Option<UserId>, out: &mut Out) -> Result<()> {
    let query = match user {
        Some(user) => sql("SELECT name, profile, stamp FROM users WHERE id = $1").bind(user),
        None => sql("SELECT name, profile, stamp FROM users ORDER BY id"),
    };
    let mut rows = query.stream(snapshot)?;
    while let Some(row) = rows.try_next().await? {
        let profile = row.get::<Option<String>>(1)?.map(|json| serde_json::from_str(&json));
        let line = UserLine {
            id: row.get::<String>(0)?.parse()?,
            profile: profile.transpose().map_err(Error::internal)?,
            stamp: Decimal(row.get(2)?),
        };
        out.record("user", &line).await?;
    }
    Ok(())
}

pub async fn restore(
    tx: &mut Tx<'_>,
    lines: Vec<&UserLine>,
    context: &Context,
) -> Result<Vec<RowOutcome>> {
    tx.load_users(lines.iter().map(|line| &*line.id).collect()).await?;
    let known = list(lines.iter().filter_map(|line| tx.known_user(&line.id)));
    let query = sql("SELECT id, profile FROM users WHERE id IN LIST($1) AND profile IS NOT NULL")
        .bind(known);
    let present: HashMap<UserId, String> = query.all(tx.db()).await?.into_iter().collect();
    let mut seen = HashSet::default();
    let (mut sieve, mut outcomes, mut rows) = (Sieve::default(), Vec::new(), Vec::new());
    for line in lines {
        let Some(stamp) = sieve.sift(context.ids.stamp(Stamp(line.stamp.0)))? else { continue };
        let (is_new, user) = (tx.known_user(&line.id).is_none(), tx.user(&line.id));
        let profile =
            match (line.profile.as_ref().filter(|_| seen.insert(user)), present.get(&user)) {
                (Some(exported), Some(present)) => protected_like(exported, present)?,
                (exported, _) => exported.cloned(),
            };
        if let Some(profile) = &profile {
            let protected = profile.protected.unwrap_or(false);
            rows.push(row![user, &*line.id, profile.to_json()?, protected, stamp]);
            tx.log(Change::Profile { user, protected });
        }
        outcomes.push(outcome(is_new || profile.is_some()));
    }
    let tail = "ON CONFLICT (id) DO UPDATE SET profile = excluded.profile,
                protected = excluded.protected, stamp = excluded.stamp";
    insert(tx.connection, "users (id, name, profile, protected, stamp)", rows, tail).await?;
    Ok(sieve.join(outcomes))
}

/// The `present` profile made protected, if the exported one is and nobody here has decided
/// otherwise. Their restored history would be public if it were not.
fn protected_like(exported: &Profile, present: &str) -> Result<Option<Profile>> {
    let present: Profile = crate::model::json::parse(present.as_bytes())?;
    let is_exposed = exported.protected == Some(true) && present.protected.is_none();
    Ok(is_exposed.then_some(Profile { protected: Some(true), ..present }))
}
