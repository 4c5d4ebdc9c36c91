//! What users have done, as pages and rank hooks need it.

mod reacted;
mod taste;
mod totals;

use std::sync::Arc;

pub use taste::{Leaning, Taste};

use crate::cache::{Cache, Loader, Recent};
use crate::config::{Part, Settings};
use crate::graph::Graph;
use crate::index::Index;
use crate::model::Commit;
use crate::store::{Store, UserCounts};
use reacted::Reacted;
use taste::{Edits, Responses};

pub struct Signals {
    store: Store,
    recent: Arc<Recent>,
    graph: Arc<Graph>,
    index: Arc<Index>,
    reacted: Loader<Arc<Reacted>>,
    responses: Loader<Responses>,
    tastes: Loader<Arc<Taste>>,
    edits: Edits,
    totals: Loader<UserCounts>,
}

impl Signals {
    pub fn new(
        store: &Store,
        recent: &Arc<Recent>,
        graph: &Arc<Graph>,
        index: &Arc<Index>,
        settings: &Settings,
    ) -> Self {
        let budget = settings.budget_bytes(Part::Minor);
        Self {
            store: store.clone(),
            recent: recent.clone(),
            graph: graph.clone(),
            index: index.clone(),
            reacted: Loader::new("reactions", 2 * budget, 100, recent),
            responses: Loader::new("responses", budget, 16, recent),
            tastes: Loader::new("taste", 2 * budget, 100, recent),
            edits: Edits::default(),
            totals: Loader::new("totals", budget, 0, recent),
        }
    }

    pub fn caches(&self) -> [&dyn Cache; 4] {
        [&self.reacted, &self.responses, &self.tastes, &self.totals]
    }

    /// What a commit means beyond [`Self::caches`].
    pub fn apply(&self, commit: &Commit) {
        self.edits.apply(commit);
    }
}
