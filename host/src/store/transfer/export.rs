//! Streaming an export from one snapshot of the database.

use std::time::Duration;

use futures_util::TryStreamExt;
use serde::Serialize;
use tokio::sync::mpsc;

use super::line::{Decimal, ExportHeader, FORMAT};
use super::table::Table;
use super::tables::{AFTER_ACTIVITIES, BEFORE_ACTIVITIES};
use super::{activities, apps, ids, profiles};
use crate::model::{Code, Error, Result, Time, UserId, UserName};
use crate::store::sql::{Connection, sql};
use crate::store::{Store, log, names};

/// How many users' exports a node makes at once. Each holds a connection.
pub const EXPORTS_OF_USERS: usize = 4;
const CHUNK_BYTES: usize = 64 << 10;
/// A snapshot keeps the database from reusing space, so a slow reader is not waited for.
const CHUNK_PATIENCE: Duration = Duration::from_secs(600);
const USER_PATIENCE: Duration = Duration::from_secs(600);

/// Where the lines go.
pub struct Out {
    chunk: Vec<u8>,
    chunks: mpsc::Sender<Result<Vec<u8>>>,
}

impl Out {
    /// A line of the fields of `record`.
    pub async fn record(&mut self, kind: &str, record: &(impl Serialize + Sync)) -> Result<()> {
        let object = serde_json::to_vec(record).map_err(Error::internal)?;
        self.line(kind, &[b",", &object[1..object.len() - 1]].concat()).await
    }

    async fn line(&mut self, kind: &str, members: &[u8]) -> Result<()> {
        for part in [br#"{"type":""#, kind.as_bytes(), b"\"", members, b"}\n"] {
            self.chunk.extend_from_slice(part);
        }
        if self.chunk.len() < CHUNK_BYTES { Ok(()) } else { self.flush().await }
    }

    async fn flush(&mut self) -> Result<()> {
        let sent = self.chunks.send_timeout(Ok(std::mem::take(&mut self.chunk)), CHUNK_PATIENCE);
        sent.await.map_err(|_| too_slow())
    }
}

fn too_slow() -> Error {
    Error::new(Code::Unavailable, "the export was not read in time")
}

impl Store {
    /// Everything, or what is one user's, as of now. Chunks end with an error if it is cut short.
    pub async fn export(&self, name: Option<UserName>) -> Result<mpsc::Receiver<Result<Vec<u8>>>> {
        let slot = name.as_ref().map(|_| self.exports.clone().try_acquire_owned()).transpose();
        let slot = slot.map_err(|_| {
            Error::new(Code::Overloaded, "too many exports are under way; try again")
                .retry_after(Duration::from_secs(1))
        })?;
        let mut snapshot = self.own_connection().await?;
        sql(snapshot.dialect().begin_snapshot()).run(snapshot.db()).await?;
        let head = log::read_head(snapshot.db(), "").await?;
        let mut user = None;
        if let Some(name) = &name {
            let found = names::look_up(snapshot.db(), vec![name.to_string()]).await?;
            let unknown = || Error::not_found(format!("nothing has mentioned `{name}`"));
            user = Some(found.first().ok_or_else(unknown)?.1);
        }
        let header = ExportHeader {
            format: FORMAT,
            time: Time::now(),
            user: name,
            origin: Decimal(ids::origin(self.identity())),
            last_activity: Decimal(head.last_activity.0),
            stamp: Decimal(head.mark.stamp.0),
        };
        let ((chunks, receiver), store) = (mpsc::channel(4), self.clone());
        tokio::spawn(async move {
            let mut out = Out { chunk: Vec::new(), chunks };
            let patience = if user.is_some() { USER_PATIENCE } else { Duration::MAX };
            let writing = store.write_export(&mut snapshot, &header, user, &mut out);
            let outcome = tokio::time::timeout(patience, writing).await;
            drop((snapshot, slot));
            if let Err(error) = outcome.map_err(|_| too_slow()).flatten() {
                let _ = out.chunks.send(Err(error)).await;
            }
        });
        Ok(receiver)
    }

    async fn write_export(
        &self,
        snapshot: &mut Connection,
        header: &ExportHeader,
        user: Option<UserId>,
        out: &mut Out,
    ) -> Result<()> {
        out.record("export", header).await?;
        profiles::export(snapshot, user, out).await?;
        if user.is_none() {
            apps::export_apps(snapshot, out).await?;
        }
        export_tables(BEFORE_ACTIVITIES, snapshot, user, out).await?;
        if user.is_none() {
            apps::export_plugins(snapshot, out).await?;
        }
        activities::export(self, snapshot, user, out).await?;
        export_tables(AFTER_ACTIVITIES, snapshot, user, out).await?;
        out.line("end", b"").await?;
        out.flush().await
    }
}

async fn export_tables(
    tables: &[Table],
    snapshot: &mut Connection,
    user: Option<UserId>,
    out: &mut Out,
) -> Result<()> {
    for table in tables {
        let mut queries = Vec::from_iter(user.is_none().then(|| table.select("1 = 1", None)));
        for (condition, blank) in table.of_user {
            queries.extend(user.map(|user| table.select(condition, *blank).bind(user)));
        }
        for query in queries {
            let mut rows = query.stream(snapshot)?;
            while let Some(row) = rows.try_next().await? {
                if let Some(members) = table.members(&row)? {
                    out.line(table.line, &members).await?;
                }
            }
        }
    }
    Ok(())
}
