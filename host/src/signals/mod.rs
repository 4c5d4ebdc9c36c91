//! What users have done, as pages and rank hooks need it.

mod reacted;
mod totals;

use std::sync::Arc;

use crate::cache::{Cache, Loader, Recent};
use crate::config::{Part, Settings};
use crate::store::{Store, UserCounts};
use reacted::Reacted;

pub struct Signals {
    store: Store,
    reacted: Loader<Arc<Reacted>>,
    totals: Loader<UserCounts>,
}

impl Signals {
    pub fn new(store: &Store, recent: &Arc<Recent>, settings: &Settings) -> Self {
        let budget = settings.budget_bytes(Part::Minor);
        Self {
            store: store.clone(),
            reacted: Loader::new("reactions", 2 * budget, 100, recent),
            totals: Loader::new("totals", budget, 0, recent),
        }
    }

    pub fn caches(&self) -> [&dyn Cache; 2] {
        [&self.reacted, &self.totals]
    }
}
