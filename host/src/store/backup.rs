//! Copies of the embedded database.

use std::path::Path;

use super::Store;
use super::dialect::{self, Location};
use super::sql::sql;
use crate::model::{Code, Error, Result};

impl Store {
    /// Writes a consistent copy of the database to a new file, while writes go on.
    ///
    /// The copy has a new epoch, so that cursors and index files from after it are refused.
    pub async fn back_up(&self, file: &Path) -> Result<()> {
        if self.is_shared() {
            return Err(Error::new(
                Code::Conflict,
                "back up PostgreSQL with its own tools, such as pg_dump",
            ));
        }
        sql("VACUUM INTO $1").bind(&*file.to_string_lossy()).run(self.pool.db()).await?;
        let copy = dialect::open(&Location::Sqlite(file.to_owned()), 0).await;
        let mut copy = copy.map_err(Error::internal)?.1.connect().await?;
        super::history::renew(&mut copy).await?;
        copy.close().await
    }
}
