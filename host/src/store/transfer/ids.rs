//! Makes room in this database for an export's activity ids and stamps.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::line::{ExportHeader, FORMAT};
use crate::model::{ActivityId, Code, Error, Result, Stamp, Time};
use crate::store::Identity;
use crate::store::sql::sql;
use crate::store::transaction::Tx;

/// How far ahead of this server's clock an export may be. Its stamps move that clock on.
const CLOCK_SLACK: Duration = Duration::from_secs(600);
const LARGEST_ID: u64 = 1 << 53;
/// A shift by a multiple of this keeps an id's region.
const SHIFT_STEP: u64 = 8;

/// Stands for a database and its backups, without giving away its secret.
pub fn origin(identity: &Identity) -> u64 {
    let hash = Sha256::digest([b"origin", &identity.secret[..]].concat());
    hash.iter().take(7).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Where an export's ids are in this database. Every export of one origin gets the same answers.
pub struct Ids {
    /// The last id of each range, rising, with what is added to the ids in it.
    ranges: Vec<(u64, u64)>,
    last_activity: u64,
    last_stamp: Stamp,
}

impl Ids {
    /// Ids are kept, unless this database has given them out and `renumber` allows others.
    pub async fn reserve(
        tx: &mut Tx<'_>,
        header: &ExportHeader,
        own_origin: u64,
        renumber: bool,
    ) -> Result<Self> {
        let (last, last_stamp) = (header.last_activity.0, Stamp(header.stamp.0));
        if header.format != FORMAT {
            let detail = format!("the export has format {}; upgrade this server", header.format);
            return Err(Error::invalid(detail));
        }
        if last_stamp.time() > Time::now().plus(CLOCK_SLACK) {
            let detail = format!("the export is from {}, in the future", last_stamp.time());
            return Err(Error::invalid(detail));
        }
        let mut ranges = vec![(last, 0)];
        if header.origin.0 != own_origin {
            let query = sql("SELECT through, shift FROM id_ranges WHERE origin = $1 ORDER BY 1");
            ranges = query.bind(header.origin.0).all(tx.db()).await?;
        }
        let covered = ranges.last().map_or(0, |(through, _)| *through);
        if last > covered {
            let shift =
                tx.head.last_activity.0.saturating_sub(covered).next_multiple_of(SHIFT_STEP);
            if shift > 0 && !renumber {
                return Err(Error::new(
                    Code::Conflict,
                    "this server has given the export's ids to other activities; import into an \
                     empty one, or allow new ids with --renumber",
                ));
            }
            let range = sql("INSERT INTO id_ranges VALUES ($1, $2, $3)").bind(header.origin.0);
            range.bind(last).bind(shift).run(tx.db()).await?;
            ranges.push((last, shift));
        }
        let ids = Self { ranges, last_activity: last, last_stamp };
        let last_here = ids.activity(ActivityId(last))?;
        if last_here.0 > LARGEST_ID {
            return Err(Error::invalid("the export's `last_activity` is too large"));
        }
        tx.head.last_activity = tx.head.last_activity.max(last_here);
        tx.head.mark.stamp = tx.head.mark.stamp.max(last_stamp);
        // The commit must end on a stamp of its own, which tells this history from any other.
        tx.stamp();
        Ok(ids)
    }

    pub fn activity(&self, id: ActivityId) -> Result<ActivityId> {
        if id.0 > self.last_activity {
            return Err(Error::invalid(format!(
                "the id {id} is past the export's `last_activity`"
            )));
        }
        let range = self.ranges.iter().find(|(through, _)| (1..=*through).contains(&id.0));
        Ok(ActivityId(id.0 + range.map_or(0, |(_, shift)| *shift)))
    }

    pub fn stamp(&self, stamp: Stamp) -> Result<Stamp> {
        if stamp > self.last_stamp {
            return Err(Error::invalid(format!("the stamp {stamp} is past the export's own")));
        }
        Ok(stamp)
    }
}
