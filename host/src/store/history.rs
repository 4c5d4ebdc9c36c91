//! Noticing that the database was restored, and giving it a new epoch when it was.
//!
//! A restore is told in two ways: a node remembers a commit that the log lacks, or a starting
//! node finds PostgreSQL on another lineage than the one that the database last noted.

use super::Store;
use super::dialect::Dialect;
use super::log::{encode, new_epoch};
use super::sql::{Connection, Db, sql};
use crate::model::{Code, Error, Mark, Position, Result, Stamp};

/// The least by which a restored database skips ids and positions, so that none that was given
/// out since the backup is given again.
const SKIPPED: u64 = 1 << 28;

/// A restored dump has other object ids, and recovery to a point in time another timeline.
const LINEAGE: &str =
    "SELECT system_identifier || ' ' || CAST(CAST('head' AS regclass) AS oid) || ' ' ||
    left(pg_walfile_name(pg_current_wal_lsn()), 8) FROM pg_control_system()";

/// How the log stands to a commit that was once in it.
#[derive(Debug, PartialEq)]
enum Course {
    Through,
    Trimmed,
    Forked,
}

async fn course(db: Db<'_>, mark: Mark) -> Result<Course> {
    let nearest: Option<(Position, Stamp)> =
        sql("SELECT position, stamp FROM changes WHERE position <= $1
             ORDER BY position DESC LIMIT 1")
        .bind(mark.position)
        .optional(db)
        .await?;
    Ok(match nearest {
        None => Course::Trimmed,
        Some(nearest) if nearest == (mark.position, mark.stamp) => Course::Through,
        Some(_) => Course::Forked,
    })
}

/// Starts a new epoch. The log starts afresh too, which makes every running node rebuild.
pub(super) async fn renew(connection: &mut Connection) -> Result<()> {
    let epoch = new_epoch();
    // By a different amount each time, as one backup may be restored twice.
    sql("UPDATE head SET epoch = $1, last_activity = last_activity + $2, position = position + $2")
        .bind(epoch)
        .bind(SKIPPED + epoch % SKIPPED)
        .run(connection.db())
        .await?;
    sql("DELETE FROM changes").run(connection.db()).await?;
    let start = sql("INSERT INTO changes SELECT position, stamp, $1 FROM head");
    start.bind(encode(&[])?).run(connection.db()).await
}

/// Notes the server's present lineage. Returns whether another was noted before.
pub(super) async fn note_lineage(connection: &mut Connection) -> Result<bool> {
    if connection.dialect() == Dialect::Sqlite {
        return Ok(false);
    }
    let present: String = sql(LINEAGE).one(connection.db()).await?;
    let noted: Option<String> = sql("SELECT name FROM lineage").one(connection.db()).await?;
    if noted.as_ref() != Some(&present) {
        sql("UPDATE lineage SET name = $1").bind(&*present).run(connection.db()).await?;
    }
    Ok(noted.is_some_and(|noted| noted != present))
}

/// Call on a new connection before writing: all that this node has `seen` must still be there.
/// If so, a change of lineage was a failover that lost nothing.
pub(super) async fn check(connection: &mut Connection, seen: Mark) -> Result<()> {
    if course(connection.db(), seen).await? != Course::Through {
        return Err(diverged());
    }
    note_lineage(connection).await.map(drop)
}

pub(super) fn diverged() -> Error {
    Error::new(Code::Unavailable, "this node is rebuilding from the database; try again")
        .retry_after(std::time::Duration::from_secs(1))
}

impl Store {
    /// Starts a new epoch if the database has lost the commit at `mark`, unless another node has
    /// done so. Returns whether this handle's epoch is now over.
    pub async fn renew_if_lost(&self, mark: Mark) -> Result<bool> {
        let renewing = async {
            let mut connection = self.connector.connect().await?;
            let dialect = connection.dialect();
            sql(dialect.begin()).run(connection.db()).await?;
            let epoch = sql(format!("SELECT epoch FROM head {}", dialect.locking()));
            if epoch.one::<u64>(connection.db()).await? != u64::from(self.identity.epoch) {
                return Ok(true);
            }
            if course(connection.db(), mark).await? != Course::Forked {
                return Ok(false);
            }
            tracing::warn!("the database has lost commits, as by a restore; starting a new epoch");
            renew(&mut connection).await?;
            note_lineage(&mut connection).await?;
            sql("COMMIT").run(connection.db()).await.map(|()| true)
        };
        super::postgres::unless_lost(&self.connector.lost(), renewing).await
    }

    /// [`Self::renew_if_lost`] for the latest commit that this handle has made or read.
    pub async fn renew_if_restored(&self) -> Result<bool> {
        self.renew_if_lost(self.seen.get()).await
    }
}

/// The latest commit that one node has made or read.
#[derive(Default)]
pub struct Seen(parking_lot::Mutex<Mark>);

impl Seen {
    pub fn get(&self) -> Mark {
        *self.0.lock()
    }

    pub fn note(&self, mark: Mark) {
        let mut seen = self.0.lock();
        if mark.position > seen.position {
            *seen = mark;
        }
    }
}
