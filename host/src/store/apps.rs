//! Apps and their keys.

use std::time::Duration;

use super::sql::{Db, sql};
use super::transaction::Tx;
use super::writer::SingleWrite;
use super::{Act, Store};
use crate::model::{App, AppId, AppSettings, Change, Code, Error, Result, Time, json};

#[derive(Clone)]
pub struct AppKey {
    pub id: u64,
    pub app: AppId,
    pub hash: Vec<u8>,
    pub created: Time,
    pub expires: Option<Time>,
}

/// Creates an app with its first key. Gives the ids of both.
pub struct CreateApp {
    pub by: AppId,
    pub settings: AppSettings,
    pub key_hash: Vec<u8>,
}

impl SingleWrite for CreateApp {
    type Output = (AppId, u64);

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<(AppId, u64)> {
        let last: Option<AppId> = sql("SELECT max(id) FROM apps").one(tx.db()).await?;
        let app =
            AppId(crate::model::next_in_region(last.unwrap_or_default().0.into(), tx.head.region)
                as u32);
        save(tx, self.by, "app.create", app, &self.settings).await?;
        Ok((app, add_key(tx, app, &self.key_hash).await?))
    }

    fn receipt((app, key): &(AppId, u64)) -> Vec<i64> {
        vec![app.0.into(), *key as i64]
    }
}

/// Applies a JSON merge patch to an app's settings.
pub struct UpdateApp {
    pub by: AppId,
    pub app: AppId,
    pub patch: String,
}

impl SingleWrite for UpdateApp {
    type Output = App;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<App> {
        let old = settings_of(tx.db(), self.app).await?;
        let patched = json::merge_patch(&old, &self.patch)?;
        let settings: AppSettings = json::parse(patched.as_bytes())?;
        save(tx, self.by, "app.update", self.app, &settings).await?;
        if json::parse::<AppSettings>(old.as_bytes())?.suspended != settings.suspended {
            tx.log(Change::Suspension { app: self.app });
        }
        Ok(App { id: self.app, settings })
    }
}

/// Adds a key, and lets the app's other keys expire after `overlap`. Gives the key's id.
pub struct IssueKey {
    pub by: AppId,
    pub app: AppId,
    pub key_hash: Vec<u8>,
    pub overlap: Duration,
}

impl SingleWrite for IssueKey {
    type Output = u64;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<u64> {
        settings_of(tx.db(), self.app).await?;
        expire_keys(tx, self.app, None, tx.now.plus(self.overlap)).await?;
        let key = add_key(tx, self.app, &self.key_hash).await?;
        record(tx, self.by, "key.issue", format!("key {key} of app {}", self.app)).await?;
        Ok(key)
    }

    fn receipt(key: &u64) -> Vec<i64> {
        vec![*key as i64]
    }
}

pub struct RevokeKey {
    pub by: AppId,
    pub app: AppId,
    pub key: u64,
}

impl SingleWrite for RevokeKey {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        let query =
            sql("SELECT id FROM app_keys WHERE id = $1 AND app = $2").bind(self.key).bind(self.app);
        if query.optional::<u64>(tx.db()).await?.is_none() {
            return Err(Error::not_found("this app has no such key"));
        }
        // Long past, so that it holds at once on a node whose clock is behind.
        expire_keys(tx, self.app, Some(self.key), Time(0)).await?;
        record(tx, self.by, "key.revoke", format!("key {} of app {}", self.key, self.app)).await
    }
}

async fn settings_of(db: Db<'_>, app: AppId) -> Result<String> {
    let settings = sql("SELECT settings FROM apps WHERE id = $1").bind(app).optional(db).await?;
    settings.ok_or_else(App::not_found)
}

async fn save(
    tx: &mut Tx<'_>,
    by: AppId,
    action: &'static str,
    app: AppId,
    settings: &AppSettings,
) -> Result<()> {
    settings.check()?;
    let name = settings.name.as_str();
    let holder =
        sql("SELECT id FROM apps WHERE name = $1").bind(name).optional::<AppId>(tx.db()).await?;
    if holder.is_some_and(|holder| holder != app) || name == App::admin().settings.name {
        return Err(Error::new(
            Code::Conflict,
            format!("an app named `{name}` exists; choose another `name`"),
        ));
    }
    let json = serde_json::to_string(settings).map_err(Error::internal)?;
    sql("INSERT INTO apps VALUES ($1, $2, $3, $4)
         ON CONFLICT (id) DO UPDATE SET name = $2, settings = $3, stamp = $4")
    .bind(app)
    .bind(name)
    .bind(json.as_str())
    .bind(tx.stamp())
    .run(tx.db())
    .await?;
    record(tx, by, action, format!("app {app}: {json}")).await
}

async fn add_key(tx: &mut Tx<'_>, app: AppId, hash: &[u8]) -> Result<u64> {
    let stamp = tx.stamp();
    sql("INSERT INTO app_keys VALUES ($1, $2, $3, $4, NULL, $1)")
        .bind(stamp)
        .bind(app)
        .bind(hash.to_vec())
        .bind(tx.now)
        .run(tx.db())
        .await?;
    Ok(stamp.0)
}

async fn expire_keys(tx: &mut Tx<'_>, app: AppId, only: Option<u64>, at: Time) -> Result<()> {
    sql("UPDATE app_keys SET expires = $3, stamp = $4
         WHERE app = $1 AND id = coalesce($2, id) AND (expires IS NULL OR expires > $3)")
    .bind(app)
    .bind(only)
    .bind(at)
    .bind(tx.stamp())
    .run(tx.db())
    .await
}

pub(super) async fn record(
    tx: &mut Tx<'_>,
    by: AppId,
    action: &'static str,
    subject: String,
) -> Result<()> {
    tx.log(Change::Apps);
    Act { by, action, subject }.apply(tx).await
}

impl Store {
    pub async fn apps(&self) -> Result<Vec<App>> {
        let rows: Vec<(AppId, String)> =
            sql("SELECT id, settings FROM apps").all(self.pool.db()).await?;
        let app = |(id, settings): (AppId, String)| {
            Ok(App { id, settings: serde_json::from_str(&settings).map_err(Error::internal)? })
        };
        rows.into_iter().map(app).collect()
    }

    /// The keys that have not expired, oldest first.
    pub async fn app_keys(&self) -> Result<Vec<AppKey>> {
        let rows = sql("SELECT id, app, hash, created, expires FROM app_keys
                        WHERE expires IS NULL OR expires > $1 ORDER BY id")
        .bind(Time::now())
        .all(self.pool.db())
        .await?;
        let key = |(id, app, hash, created, expires)| AppKey { id, app, hash, created, expires };
        Ok(rows.into_iter().map(key).collect())
    }
}
