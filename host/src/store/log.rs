//! The change log, and the head row that numbers it.

use super::dialect::Connector;
use super::sql::{Connection, Db, sql};
use super::{Store, history, partitions};
use crate::model::{ActivityId, Change, Commit, Error, Mark, Position, Result, Stamp, UserId};

/// Commits read at once. One can hold 20,000 changes.
const READ_COMMITS: usize = 64;

/// What tells this database from every other.
pub struct Identity {
    /// Changes when the database is restored, so that cursors into the lost history are refused.
    pub epoch: u32,
    /// Signs what the server hands out and must later trust.
    pub secret: Vec<u8>,
}

/// The counters that every writing transaction advances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    pub mark: Mark,
    pub last_activity: ActivityId,
    pub last_user: UserId,
    pub erasures: u64,
    pub region: u8,
}

/// Gives a new database its head row, and a restored one a new epoch. Several nodes may do so at
/// once. Returns the end of the log too.
pub(super) async fn initialise(connector: &Connector) -> Result<(Identity, Mark)> {
    let mut connection = connector.connect().await?;
    sql(connection.dialect().begin()).run(connection.db()).await?;
    if sql("SELECT epoch FROM head").optional::<u64>(connection.db()).await?.is_none() {
        let first =
            sql("INSERT INTO changes VALUES (0, 0, $1) ON CONFLICT DO NOTHING RETURNING stamp")
                .bind(encode(&[])?);
        if first.optional::<Stamp>(connection.db()).await?.is_some() {
            sql("INSERT INTO head VALUES (0, 0, 0, 0, 0, 0, $1, $2)")
                .bind(new_epoch())
                .bind(rand::random::<[u8; 32]>().to_vec())
                .run(connection.db())
                .await?;
            partitions::initialise(&mut connection).await?;
        }
    }
    let locking = connection.dialect().locking();
    read_head(connection.db(), locking).await?;
    if history::note_lineage(&mut connection).await? {
        tracing::warn!("the database has moved or was restored; starting a new epoch");
        history::renew(&mut connection).await?;
    }
    let end = last_mark(connection.db()).await?;
    let (epoch, secret): (u64, _) =
        sql("SELECT epoch, secret FROM head").one(connection.db()).await?;
    sql("COMMIT").run(connection.db()).await?;
    connection.close().await?;
    Ok((Identity { epoch: epoch as u32, secret }, end))
}

async fn last_mark(db: Db<'_>) -> Result<Mark> {
    let last = sql("SELECT position, stamp FROM changes ORDER BY position DESC LIMIT 1");
    let (position, stamp) = last.one(db).await?;
    Ok(Mark { position, stamp })
}

pub(super) fn new_epoch() -> u64 {
    rand::random::<u32>().into()
}

pub(super) async fn read_head(db: Db<'_>, locking: &str) -> Result<Head> {
    let text = format!(
        "SELECT position, stamp, last_activity, last_user, erasures, region FROM head {locking}"
    );
    let (position, stamp, last_activity, last_user, erasures, region): (_, _, _, _, _, u64) =
        sql(text).one(db).await?;
    Ok(Head {
        mark: Mark { position, stamp },
        last_activity,
        last_user,
        erasures,
        region: region as u8,
    })
}

/// Records `changes`, the last of which is at `head`.
pub(super) async fn append(
    connection: &mut Connection,
    head: Head,
    changes: &[Change],
) -> Result<()> {
    if !changes.is_empty() {
        sql("INSERT INTO changes VALUES ($1, $2, $3)")
            .bind(head.mark.position)
            .bind(head.mark.stamp)
            .bind(encode(changes)?)
            .run(connection.db())
            .await?;
    }
    sql("UPDATE head SET position = $1, stamp = $2, last_activity = $3, last_user = $4, erasures = $5")
        .bind(head.mark.position)
        .bind(head.mark.stamp)
        .bind(head.last_activity)
        .bind(head.last_user)
        .bind(head.erasures)
        .run(connection.db())
        .await
}

pub(super) fn encode(changes: &[Change]) -> Result<Vec<u8>> {
    postcard::to_stdvec(changes).map_err(Error::internal)
}

fn decode(end: Mark, body: &[u8]) -> Option<Commit> {
    Some(Commit { end, changes: postcard::from_bytes(body).ok()?, created: Vec::new() })
}

impl Store {
    /// The present counters. A write that changed nothing may have advanced the stamp.
    pub async fn head(&self) -> Result<Head> {
        read_head(self.pool.db(), "").await
    }

    /// The end of the last commit.
    pub async fn last_mark(&self) -> Result<Mark> {
        last_mark(self.pool.db()).await
    }

    /// The next few commits after `mark`; none at the end of the log.
    ///
    /// `None` if the log does not pass through `mark`: it was trimmed, or the database restored.
    pub async fn commits_after(&self, mark: Mark) -> Result<Option<Vec<Commit>>> {
        self.read_commits(self.pool.db(), mark).await
    }

    /// [`Self::commits_after`] for the one task that follows the log, and whether they end it.
    pub async fn follow_log(&self, mark: Mark) -> Result<Option<(Vec<Commit>, bool)>> {
        let commits = self.read_commits(self.pool.for_log().db(), mark).await?;
        let is_end = commits.as_ref().is_some_and(|commits| commits.len() + 1 < READ_COMMITS);
        Ok(commits.map(|commits| (commits, is_end)))
    }

    async fn read_commits(&self, db: Db<'_>, mark: Mark) -> Result<Option<Vec<Commit>>> {
        let rows: Vec<(Position, Stamp, Option<Vec<u8>>)> =
            sql("SELECT position, stamp, CASE WHEN position > $1 THEN body END FROM changes
             WHERE position >= $1 ORDER BY position LIMIT $2")
            .bind(mark.position)
            .bind(READ_COMMITS)
            .all(db)
            .await?;
        let mut rows =
            rows.into_iter().map(|(position, stamp, body)| (Mark { position, stamp }, body));
        if rows.next().is_none_or(|(first, _)| first != mark) {
            return Ok(None);
        }
        let commit = |(end, body): (Mark, Option<Vec<u8>>)| {
            self.seen.note(end);
            decode(end, &body?)
        };
        Ok(rows.map(commit).collect())
    }

    /// The next few commits that end after `position`. The log may have lost earlier ones.
    pub async fn commits_beyond(&self, position: Position) -> Result<Vec<Commit>> {
        let rows: Vec<(Position, Stamp, Vec<u8>)> =
            sql("SELECT position, stamp, body FROM changes WHERE position > $1 ORDER BY position LIMIT $2")
            .bind(position).bind(READ_COMMITS).all(self.pool.db()).await?;
        let commits =
            rows.into_iter().map(|(position, stamp, body)| decode(Mark { position, stamp }, &body));
        Ok(commits.collect::<Option<_>>().unwrap_or_default())
    }

    /// Forgets the commits that end before `position`, and old idempotency receipts.
    pub async fn trim_log(&self, position: Position) -> Result<()> {
        while self.write(TrimLog(position)).await?.output {}
        Ok(())
    }
}

struct TrimLog(Position);

impl super::writer::SingleWrite for TrimLog {
    /// Whether there is more to trim. Short steps let other writes through.
    type Output = bool;

    async fn apply(&self, tx: &mut super::transaction::Tx<'_>) -> Result<bool> {
        let trimmed = sql("DELETE FROM changes WHERE position IN (
                SELECT position FROM changes WHERE position < $1 ORDER BY position LIMIT 256
            ) RETURNING position")
        .bind(self.0.min(tx.head.mark.position))
        .all::<Position>(tx.db())
        .await?;
        Ok(super::receipts::trim(tx).await? || !trimmed.is_empty())
    }
}
