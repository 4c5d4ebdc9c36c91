//! Logging expiries. Reads judge expiry by the clock; the log tells those who are not reading.

use super::Store;
use super::activities::rows_by;
use super::sql::sql;
use super::transaction::Tx;
use super::writer::SingleWrite;
use crate::model::{ActivityChange, Change, Happened, Result, Time};

/// Short steps let other writes through.
const STEP_ACTIVITIES: usize = 500;

impl Store {
    /// Logs each expiry that is due, once however many nodes do this.
    pub async fn log_expiries(&self) -> Result<()> {
        let due = || sql("SELECT time FROM expiries WHERE time <= $1 LIMIT 1").bind(Time::now());
        while due().optional::<Time>(self.pool.db()).await?.is_some() {
            self.write(LogExpiries).await?;
        }
        Ok(())
    }
}

struct LogExpiries;

impl SingleWrite for LogExpiries {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        let due = sql("DELETE FROM expiries WHERE (time, activity) IN (
                 SELECT time, activity FROM expiries WHERE time <= $1 ORDER BY time LIMIT $2
             ) RETURNING activity");
        let ids = due.bind(tx.now).bind(STEP_ACTIVITIES).all(tx.db()).await?;
        for row in rows_by(tx.db(), "id", ids).await? {
            // An edit may have put it off since.
            if row.record.details().expires.is_some_and(|expires| expires <= tx.now) {
                let change =
                    ActivityChange::between(Happened::Expired, Some(&row.record), &row.record);
                tx.log(Change::Activity(change));
            }
        }
        Ok(())
    }
}
