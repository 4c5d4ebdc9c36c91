//! Home timelines: a quick way to the same answer that the outboxes in SQL give.
//!
//! An applied activity is first *held* with its source, where reads find it at once. Fan-out then
//! either pushes it to the timelines of the source's active followers, or leaves it held for good.
//! Timelines may hold too much, never too little: the feed judges every candidate itself.

mod activate;
mod block;
mod fanout;
mod files;
mod flush;
mod followers;
mod held;
mod records;
mod seats;
mod timeline;
mod walk;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use metrics::{Counter, counter, gauge};
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};

pub use files::Restored;
pub use records::Records;
pub use walk::{Stretch, Walk};

use crate::cache::Recent;
use crate::config::{Part, Settings};
use crate::model::{
    ActivityId, AppId, Change, Code, Commit, Error, Key, Mark, Outbox, Position, RelationKind,
    RelationState, Result, UserId,
};
use crate::store::Store;
use files::Files;
use flush::Unflushed;
use followers::Followers;
use held::Held;
use seats::Seats;

pub struct Index {
    store: Store,
    recent: Arc<Recent>,
    pub records: Records,
    state: RwLock<State>,
    files: RwLock<Option<Arc<Files>>>,
    folder: PathBuf,
    limits: Limits,
    fanned_out: watch::Sender<Position>,
    paused: watch::Sender<bool>,
    deliveries_waiting: Notify,
    flush_wanted: Notify,
    /// Held for the whole of a flush.
    flushing: tokio::sync::Mutex<()>,
    counters: Counters,
}

struct Limits {
    depth: usize,
    push_followers: usize,
    lag_activities: usize,
    unflushed_bytes: usize,
    files_cache_bytes: usize,
    flush_interval: Duration,
}

struct Counters {
    inserts: Counter,
    persisted_inserts: Counter,
    hot_reads: Counter,
    warm_reads: Counter,
    cold_reads: Counter,
}

struct State {
    applied: Mark,
    newest_id: ActivityId,
    seats: Seats,
    followers: Followers,
    held: Held,
    queue: VecDeque<Delivery>,
    queued_by_app: HashMap<AppId, usize>,
    unflushed: Unflushed,
    /// What is being written to the files. Loads must still add it to what they read there.
    in_flush: Option<Arc<Unflushed>>,
    /// Advances whenever the files and what is unflushed stop adding up as they did.
    generation: u64,
    /// The checkpoint in the files.
    flushed: Option<Mark>,
}

/// An activity in one outbox, awaiting fan-out.
#[derive(Clone, Copy)]
struct Delivery {
    key: Key,
    outbox: Outbox,
    app: AppId,
    /// The end of the commit before its own.
    after: Mark,
}

impl Index {
    /// An index that reflects the log up to `restored.mark`.
    pub fn new(
        store: &Store,
        recent: &Arc<Recent>,
        settings: &Settings,
        restored: Restored,
    ) -> Self {
        let reads = |tier| counter!("feedloom_home_reads_total", "tier" => tier);
        let depth = settings.timeline_depth as usize;
        let mut seats = Seats::new(settings.budget_bytes(Part::Timelines), settings.hot_readers);
        restored.seat_pages.iter().for_each(|(number, days)| seats.restore_page(*number, days));
        let state = State {
            applied: restored.mark,
            newest_id: recent.arrived(),
            seats,
            followers: Followers::new(settings.budget_bytes(Part::Followers)),
            held: Held::restore(restored.pulled, recent.arrived()),
            queue: VecDeque::new(),
            queued_by_app: HashMap::default(),
            unflushed: Unflushed::default(),
            in_flush: None,
            generation: 0,
            flushed: Some(restored.mark),
        };
        Self {
            store: store.clone(),
            recent: recent.clone(),
            records: Records::new(store, recent, settings),
            state: RwLock::new(state),
            files: RwLock::new(restored.files.map(Arc::new)),
            folder: Restored::folder(settings),
            limits: Limits {
                depth,
                push_followers: settings.push_limit as usize,
                lag_activities: settings.max_lag,
                unflushed_bytes: 2 * settings.budget_bytes(Part::Minor),
                files_cache_bytes: settings.budget_bytes(Part::Minor),
                flush_interval: settings.flush_interval,
            },
            fanned_out: watch::Sender::new(restored.mark.position),
            paused: watch::Sender::new(false),
            deliveries_waiting: Notify::new(),
            flush_wanted: Notify::new(),
            flushing: tokio::sync::Mutex::new(()),
            counters: Counters {
                inserts: counter!("feedloom_timeline_inserts_total"),
                persisted_inserts: counter!("feedloom_timeline_inserts_persisted_total"),
                hot_reads: reads("hot"),
                warm_reads: reads("warm"),
                cold_reads: reads("cold"),
            },
        }
    }

    pub fn apply(&self, commit: &Commit) {
        let mut state = self.state.write();
        for change in &commit.changes {
            state.apply(change);
        }
        state.applied = commit.end;
        if state.queue.is_empty() {
            self.fanned_out.send_replace(commit.end.position);
        } else {
            self.deliveries_waiting.notify_one();
        }
    }

    /// Returns once fan-out has finished for everything up to `position`.
    pub async fn fanned_out(&self, position: Position) {
        if *self.fanned_out.borrow() < position {
            let _ = self.fanned_out.subscribe().wait_for(|done| *done >= position).await;
        }
    }

    /// Refuses `app`'s publishing while fan-out is too far behind, unless others are the cause.
    pub fn admit(&self, app: AppId) -> Result<()> {
        let (state, limit) = (self.state.read(), self.limits.lag_activities);
        let own = || state.queued_by_app.get(&app).copied().unwrap_or(0);
        if state.queue.len() >= limit
            && (own() * 2 >= limit || state.queue.len() >= 2 * limit && own() > limit / 100)
        {
            let detail = format!("{} activities await fan-out; slow down", state.queue.len());
            return Err(Error::new(Code::Overloaded, detail).retry_after(Duration::from_secs(1)));
        }
        Ok(())
    }

    pub fn pause_fanout(&self, paused: bool) {
        self.paused.send_replace(paused);
    }

    /// Moves every hot reader to the warm tier or, unless `keep_warm`, everyone to the cold one.
    pub fn drop_timelines(&self, keep_warm: bool) {
        let mut state = self.state.write();
        state.seats.cool_all();
        state.followers.clear();
        if !keep_warm {
            state.generation += 1;
            for page in 0..state.seats.page_count() {
                state
                    .seats
                    .idle_on_page(page, Duration::ZERO)
                    .into_iter()
                    .for_each(|reader| state.deactivate(reader));
            }
        }
    }

    /// Stops fanning out to readers who have not read for a week.
    pub async fn expire_readers(&self) {
        let pages = self.state.read().seats.page_count();
        for page in 0..pages {
            {
                let mut state = self.state.write();
                let idle = state.seats.idle_on_page(page, seats::WARM_FOR);
                idle.into_iter().for_each(|reader| state.deactivate(reader));
            }
            tokio::task::yield_now().await;
        }
    }

    /// Sets the gauges that describe the index.
    pub fn report(&self) {
        let state = self.state.read();
        let totals = state.seats.totals();
        gauge!("feedloom_fanout_lag").set(state.queue.len() as f64);
        gauge!("feedloom_readers", "tier" => "hot").set(totals.hot as f64);
        gauge!("feedloom_readers", "tier" => "warm").set((totals.active - totals.hot) as f64);
        gauge!("feedloom_pulled_sources").set(state.held.pulled_sources() as f64);
        gauge!("feedloom_timeline_entries").set(totals.entries as f64);
        gauge!("feedloom_timeline_bytes").set(totals.bytes as f64);
        gauge!("feedloom_memory_bytes", "part" => "timelines").set(totals.bytes as f64);
        gauge!("feedloom_memory_bytes", "part" => "followers").set(state.followers.bytes() as f64);
    }
}

impl State {
    fn apply(&mut self, change: &Change) {
        match change {
            Change::Activity(change) => {
                self.newest_id = self.newest_id.max(change.key.id);
                for outbox in change.added_outboxes() {
                    self.held.hold(outbox, change.key);
                    self.queue.push_back(Delivery {
                        key: change.key,
                        outbox,
                        app: change.app,
                        after: self.applied,
                    });
                    *self.queued_by_app.entry(change.app).or_default() += 1;
                }
            }
            Change::Relation { relation, new, .. } if relation.kind == RelationKind::Follow => {
                // A follow brings the whole history, so the next read builds the timeline anew.
                if new_follower(change).is_some() {
                    self.deactivate(relation.subject);
                } else if *new != RelationState::Active {
                    self.followers.remove(relation.object, relation.subject);
                }
            }
            Change::Erased { user } => self.deactivate(*user),
            _ => {}
        }
    }

    fn deactivate(&mut self, reader: UserId) {
        if self.seats.deactivate(reader) {
            self.unflushed.remove_timeline(reader);
        }
    }

    /// Fan-out has finished for every commit up to here.
    fn fanned_out(&self) -> Mark {
        self.queue.front().map_or(self.applied, |delivery| delivery.after)
    }
}

/// Who began to follow whom, if that is the change.
fn new_follower(change: &Change) -> Option<(UserId, UserId)> {
    match change {
        Change::Relation { relation, old, new: RelationState::Active }
            if relation.kind == RelationKind::Follow && *old != RelationState::Active =>
        {
            Some((relation.subject, relation.object))
        }
        _ => None,
    }
}
