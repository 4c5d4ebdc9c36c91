//! Apps, and the plugins that they own, in an export.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::export::Out;
use super::line::Decimal;
use super::restore::Context;
use crate::model::{
    App, AppId, AppSettings, Change, Error, History, Result, Stamp, check_text, limits,
    next_in_region,
};
use crate::store::sql::{Connection, sql};
use crate::store::transaction::Tx;

#[derive(Serialize, Deserialize)]
pub struct AppLine {
    id: Decimal,
    settings: AppSettings,
    stamp: Decimal,
}

#[derive(Serialize, Deserialize)]
pub struct PluginLine {
    name: String,
    /// The app's name, which decides over the id in the history.
    owner: String,
    history: History,
    stamp: Decimal,
}

pub async fn export_apps(snapshot: &mut Connection, out: &mut Out) -> Result<()> {
    let query = sql("SELECT id, settings, stamp FROM apps ORDER BY id");
    for (id, settings, stamp) in query.all::<(_, String, _)>(snapshot.db()).await? {
        let settings = serde_json::from_str(&settings).map_err(Error::internal)?;
        out.record("app", &AppLine { id: Decimal(id), settings, stamp: Decimal(stamp) }).await?;
    }
    Ok(())
}

pub async fn export_plugins(snapshot: &mut Connection, out: &mut Out) -> Result<()> {
    let apps: Vec<(AppId, String)> = sql("SELECT id, name FROM apps").all(snapshot.db()).await?;
    let query = sql("SELECT name, history, stamp FROM plugins ORDER BY stamp");
    for (name, history, stamp) in query.all::<(_, String, _)>(snapshot.db()).await? {
        let history: History = serde_json::from_str(&history).map_err(Error::internal)?;
        let owner = apps.iter().find(|(id, _)| *id == history.owner);
        let owner = owner.map_or(App::admin().settings.name, |(_, name)| name.clone());
        out.record("plugin", &PluginLine { name, owner, history, stamp: Decimal(stamp) }).await?;
    }
    Ok(())
}

/// This database's apps by name, each with whether it is only a placeholder.
pub struct AppNames(HashMap<String, (AppId, bool)>);

impl AppNames {
    pub async fn load(tx: &mut Tx<'_>) -> Result<Self> {
        let mut apps: Vec<(String, AppId, u64)> =
            sql("SELECT name, id, stamp FROM apps").all(tx.db()).await?;
        apps.push((App::admin().settings.name, AppId::ADMIN, 1));
        Ok(Self(apps.into_iter().map(|(name, id, stamp)| (name, (id, stamp == 0))).collect()))
    }

    /// One user's export only names apps. An unknown one gets a placeholder that may do nothing.
    pub async fn id(&mut self, tx: &mut Tx<'_>, name: &str) -> Result<AppId> {
        if let Some((id, _)) = self.0.get(name) {
            return Ok(*id);
        }
        let (name, scopes) = (name.to_owned(), Vec::new());
        let settings = AppSettings { name, scopes, first_party: false, ..App::admin().settings };
        self.save(tx, self.free_id(tx), &settings, Stamp(0)).await
    }

    fn free_id(&self, tx: &Tx<'_>) -> AppId {
        let last = self.0.values().map(|(id, _)| id.0).max().unwrap_or(0);
        AppId(next_in_region(last.into(), tx.head.region) as u32)
    }

    async fn save(
        &mut self,
        tx: &mut Tx<'_>,
        id: AppId,
        settings: &AppSettings,
        stamp: Stamp,
    ) -> Result<AppId> {
        settings.check()?;
        sql("INSERT INTO apps VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET settings = $3, stamp = $4")
        .bind(id)
        .bind(settings.name.as_str())
        .bind(serde_json::to_string(settings).map_err(Error::internal)?)
        .bind(stamp)
        .run(tx.db())
        .await?;
        tx.log(Change::Apps);
        self.0.insert(settings.name.clone(), (id, stamp.0 == 0));
        Ok(id)
    }
}

impl AppLine {
    /// It keeps its id if that is free. Gives whether it was added.
    pub async fn restore(&self, tx: &mut Tx<'_>, context: &mut Context) -> Result<bool> {
        let (stamp, apps) = (context.ids.stamp(Stamp(self.stamp.0))?, &mut context.apps);
        let own = i32::try_from(self.id.0).ok().map(|id| AppId(id as u32));
        let id = match apps.0.get(&self.settings.name) {
            Some((id, true)) if stamp.0 > 0 => *id,
            Some(_) => return Ok(false),
            None => (own.filter(|own| apps.0.values().all(|(id, _)| id != own)))
                .unwrap_or_else(|| apps.free_id(tx)),
        };
        apps.save(tx, id, &self.settings, stamp).await.map(|_| true)
    }
}

impl PluginLine {
    /// Gives whether it was added.
    pub async fn restore(&self, tx: &mut Tx<'_>, context: &mut Context) -> Result<bool> {
        check_text("`name`", &self.name, limits::NAME_BYTES)?;
        let (stamp, mut history) = (context.ids.stamp(Stamp(self.stamp.0))?, self.history.clone());
        history.owner = context.apps.id(tx, &self.owner).await?;
        let added =
            sql("INSERT INTO plugins VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING name")
                .bind(self.name.as_str())
                .bind(serde_json::to_string(&history).map_err(Error::internal)?)
                .bind(stamp)
                .optional::<String>(tx.db())
                .await?;
        Ok(added.map(|name| tx.log(Change::Plugin { name: name.into() })).is_some())
    }
}
