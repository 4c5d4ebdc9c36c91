//! Webhooks. There are few, so each write reads them all.

use super::Store;
use super::apps::record;
use super::sql::{Db, sql};
use super::transaction::Tx;
use super::writer::SingleWrite;
use crate::model::{AppId, Code, Error, Result, UserName, Webhook, WebhookSettings};

/// Gives the new webhook's id.
pub struct AddWebhook {
    pub by: AppId,
    pub app: AppId,
    pub settings: WebhookSettings,
}

impl SingleWrite for AddWebhook {
    type Output = u64;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<u64> {
        let key = self.settings.key()?;
        let has_key = |other: &Webhook| other.settings.key().is_ok_and(|other| other == key);
        if all(tx.db()).await?.iter().any(has_key) {
            return Err(Error::new(
                Code::Conflict,
                "another webhook has this `secret`, so each would accept the other's deliveries",
            ));
        }
        let (id, app, plugin) = (tx.stamp(), self.app, &self.settings.plugin);
        sql("INSERT INTO webhooks VALUES ($1, $2, $3, $1)")
            .bind(id)
            .bind(app)
            .bind(serde_json::to_string(&self.settings).map_err(Error::internal)?)
            .run(tx.db())
            .await?;
        let subject = format!("webhook {id} of app {app}, into {plugin}");
        record(tx, self.by, "webhook.create", subject).await?;
        Ok(id.0)
    }

    fn receipt(id: &u64) -> Vec<i64> {
        vec![*id as i64]
    }
}

pub struct RemoveWebhook {
    pub by: AppId,
    pub id: u64,
}

impl SingleWrite for RemoveWebhook {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        sql("UPDATE webhooks SET settings = '', stamp = $2 WHERE id = $1")
            .bind(self.id)
            .bind(tx.stamp())
            .run(tx.db())
            .await?;
        record(tx, self.by, "webhook.remove", format!("webhook {}", self.id)).await
    }
}

/// For an erasure: such a webhook holds the user's id, and would bring the user back.
pub(super) async fn remove_naming(tx: &mut Tx<'_>, by: AppId, user: &UserName) -> Result<()> {
    for Webhook { id, settings, .. } in all(tx.db()).await? {
        if settings.users().is_ok_and(|users| users.contains(user)) {
            RemoveWebhook { by, id }.apply(tx).await?;
        }
    }
    Ok(())
}

async fn all(db: Db<'_>) -> Result<Vec<Webhook>> {
    let query = sql("SELECT id, app, settings FROM webhooks WHERE settings <> '' ORDER BY id");
    let webhook = |(id, app, settings): (u64, AppId, String)| {
        // The parser's own message might quote the secret.
        let unreadable = |_| Error::internal(format!("webhook {id} is unreadable"));
        Ok(Webhook { id, app, settings: serde_json::from_str(&settings).map_err(unreadable)? })
    };
    query.all(db).await?.into_iter().map(webhook).collect()
}

impl Store {
    pub async fn webhooks(&self) -> Result<Vec<Webhook>> {
        all(self.pool.db()).await
    }
}
