//! Plugins' histories and uploaded code.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::sql::{Db, sql};
use super::transaction::Tx;
use super::value::Value;
use super::writer::SingleWrite;
use super::{Act, Store};
use crate::model::{AppId, Change, Error, History, Result, Time};

/// By plugin name. A standard plugin has none until something about it is changed.
pub type Histories = BTreeMap<String, History>;

/// Replaces one plugin's history with what `decide` makes of all the present ones.
/// Gives whether that changed anything.
pub struct EditPlugin<F> {
    pub by: AppId,
    pub action: &'static str,
    pub name: String,
    /// The digest and bytes of a version that the new history adds.
    pub code: Option<(String, Bytes)>,
    pub decide: F,
}

impl<F> SingleWrite for EditPlugin<F>
where
    F: Fn(Histories, Time) -> Result<Option<History>> + Send + Sync + 'static,
{
    type Output = bool;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<bool> {
        let name = self.name.as_str();
        let Some(history) = (self.decide)(histories(tx.db()).await?, tx.now)? else {
            return Ok(false);
        };
        sql("INSERT INTO plugins VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET history = $2, stamp = $3")
        .bind(name)
        .bind(serde_json::to_string(&history).map_err(Error::internal)?)
        .bind(tx.stamp())
        .run(tx.db())
        .await?;
        if let Some((digest, wasm)) = &self.code {
            sql("INSERT INTO plugin_code VALUES ($1, $2, $3) ON CONFLICT (digest) DO NOTHING")
                .bind(digest.as_str())
                .bind(name)
                .bind(wasm.to_vec())
                .run(tx.db())
                .await?;
        }
        sql("DELETE FROM plugin_code WHERE plugin = $1 AND digest NOT IN LIST($2)")
            .bind(name)
            .bind(Value::Texts(history.versions.iter().map(|it| it.digest.clone()).collect()))
            .run(tx.db())
            .await?;
        tx.log(Change::Plugin { name: name.into() });
        let subject = format!("plugin {name}: {history}");
        Act { by: self.by, action: self.action, subject }.apply(tx).await?;
        Ok(true)
    }

    fn receipt(changed: &bool) -> Vec<i64> {
        vec![(*changed).into()]
    }
}

async fn histories(db: Db<'_>) -> Result<Histories> {
    let rows: Vec<(String, String)> = sql("SELECT name, history FROM plugins").all(db).await?;
    let parse = |(name, history): (String, String)| {
        Ok((name, serde_json::from_str(&history).map_err(Error::internal)?))
    };
    rows.into_iter().map(parse).collect()
}

impl Store {
    pub async fn plugin_histories(&self) -> Result<Histories> {
        histories(self.pool.db()).await
    }

    /// `None` if the version has just been removed.
    pub async fn plugin_code(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let query = sql("SELECT wasm FROM plugin_code WHERE digest = $1").bind(digest);
        query.optional(self.pool.db()).await
    }
}
