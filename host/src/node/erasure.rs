//! A node's part in erasing users.

use std::time::{Duration, Instant};

use crate::cache::Cache;
use crate::http::Services;
use crate::model::{Change, Commit, Result};

const BLOCKED_REST: Duration = Duration::from_secs(1);

/// Drops what holds a user's data without being keyed by what the log names.
pub fn apply(services: &Services, commit: &Commit) {
    for change in &commit.changes {
        match change {
            Change::Erasure { erasures, .. } => services.store.note_erasures(*erasures),
            Change::Erased { user } => {
                services.fragments.cache().clear();
                services.pages.clear();
                services.plugins.forget_user(*user);
            }
            _ => {}
        }
    }
}

/// Finishes the erasures that have begun, on this node or another, before or since its start.
pub async fn finish(services: &Services) -> Result<()> {
    let unfinished = services.access.standing().erasing.len();
    metrics::gauge!("feedloom_erasures_unfinished").set(unfinished as f64);
    if unfinished > 0 {
        let started = Instant::now();
        let outcome = services.store.finish_erasures().await;
        // One pass serves all who wait, and may read the whole database file.
        let rest = if matches!(outcome, Ok(true)) { started.elapsed() } else { BLOCKED_REST };
        tokio::time::sleep(rest).await;
    }
    Ok(())
}
