//! The read-through loader: memory first, then the source, once per key however many ask.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use metrics::{Counter, counter};
use parking_lot::{Mutex, RwLock};

use super::shelf::Shelf;
use super::{Cached, Place, Recent};
use crate::model::{Commit, Error, Position, Result};

/// What the node does to every cache, whatever it holds.
pub trait Cache: Send + Sync {
    fn name(&self) -> &'static str;
    fn apply(&self, commit: &Commit);
    fn clear(&self);
    fn bytes(&self) -> usize;
}

/// Locked for as long as one batch of keys is being loaded.
type Flight = Arc<tokio::sync::Mutex<()>>;

pub struct Loader<V> {
    name: &'static str,
    shelf: RwLock<Shelf<V>>,
    flights: Mutex<HashMap<Place, Flight>>,
    recent: Arc<Recent>,
    from_memory: Counter,
    from_source: Counter,
}

impl<V: Cached> Loader<V> {
    pub fn new(
        name: &'static str,
        budget_bytes: usize,
        usual_heap_bytes: usize,
        recent: &Arc<Recent>,
    ) -> Self {
        let requests =
            |tier| counter!("feedloom_cache_requests_total", "cache" => name, "tier" => tier);
        Self {
            name,
            shelf: RwLock::new(Shelf::new(budget_bytes, usual_heap_bytes)),
            flights: Mutex::default(),
            recent: recent.clone(),
            from_memory: requests("memory"),
            from_source: requests("source"),
        }
    }

    /// For a loader whose loads go through a [`super::Shared`] tier, which counts them.
    pub fn above_shared(self) -> Self {
        Self { from_source: Counter::noop(), ..self }
    }

    /// The value at each place. `load` is given the indexes of those that are missing, and must
    /// give one value for each. Every value reflects all that was applied before this call.
    pub async fn get<F>(&self, places: &[Place], load: impl Fn(Vec<usize>) -> F) -> Result<Vec<V>>
    where
        F: Future<Output = Result<Vec<V>>>,
    {
        let all_held = self.shelf.read().get_all(places);
        let Some(values) = all_held else {
            return Box::pin(self.get_with_misses(places, load)).await;
        };
        self.from_memory.increment(places.len() as u64);
        Ok(values)
    }

    pub async fn get_one<F>(&self, place: Place, load: impl Fn() -> F) -> Result<V>
    where
        F: Future<Output = Result<V>>,
    {
        if let Some(value) = self.peek(place, V::clone) {
            self.from_memory.increment(1);
            return Ok(value);
        }
        let (places, load) = ([place], &load);
        let loading =
            self.get_with_misses(&places, move |_| async move { Ok(vec![load().await?]) });
        Box::pin(loading).await?.pop().ok_or_else(too_few)
    }

    /// Reads the value at `place` only if it is in memory.
    pub fn peek<T>(&self, place: Place, read: impl FnOnce(&V) -> T) -> Option<T> {
        self.shelf.read().get(place).map(read)
    }

    /// Stores values that are right as of the commit about to be applied.
    pub fn prime(&self, values: Vec<(Place, V)>) {
        let mut shelf = self.shelf.write();
        values.into_iter().for_each(|(place, value)| shelf.insert(place, value));
    }

    pub fn forget(&self, key: u64) {
        self.shelf.write().update(key, |_| false);
    }

    async fn get_with_misses<F>(
        &self,
        places: &[Place],
        load: impl Fn(Vec<usize>) -> F,
    ) -> Result<Vec<V>>
    where
        F: Future<Output = Result<Vec<V>>>,
    {
        let mut values = vec![None; places.len()];
        let mut loaded = 0;
        // First load what nobody else is loading and wait for the rest; then load what they
        // did not leave on the shelf.
        for defer_to_others in [true, false] {
            let since = self.recent.applied();
            let missing = self.fill_from_shelf(places, &mut values);
            let (claim, others) = self.claim(places, missing, defer_to_others);
            if !claim.indexes.is_empty() {
                let own = claim.indexes.iter().map(|index| places[*index]);
                let fresh: HashMap<Place, V> =
                    own.zip(load(claim.indexes.clone()).await?).collect();
                for (value, place) in
                    values.iter_mut().zip(places).filter(|(value, _)| value.is_none())
                {
                    *value = fresh.get(place).cloned();
                }
                loaded += fresh.len();
                self.install(since, fresh);
            }
            drop(claim);
            if others.is_empty() {
                break;
            }
            for flight in others {
                drop(flight.lock().await);
            }
        }
        self.from_source.increment(loaded as u64);
        self.from_memory.increment(places.len().saturating_sub(loaded) as u64);
        values.into_iter().collect::<Option<_>>().ok_or_else(too_few)
    }

    /// Returns the index of the first of each place that is still missing.
    fn fill_from_shelf(&self, places: &[Place], values: &mut [Option<V>]) -> Vec<usize> {
        let (shelf, mut missing, mut seen) = (self.shelf.read(), Vec::new(), HashSet::default());
        for (index, (value, place)) in values.iter_mut().zip(places).enumerate() {
            *value = value.take().or_else(|| shelf.get(*place).cloned());
            if value.is_none() && seen.insert(*place) {
                missing.push(index);
            }
        }
        missing
    }

    fn claim<'a>(
        &'a self,
        places: &'a [Place],
        missing: Vec<usize>,
        defer: bool,
    ) -> (Claim<'a>, Vec<Flight>) {
        let flight = Flight::default();
        let mut claim = Claim { flights: &self.flights, places, indexes: missing, in_flight: None };
        let mut others: Vec<Flight> = Vec::new();
        if defer {
            claim.in_flight = flight.clone().try_lock_owned().ok();
            let mut flights = self.flights.lock();
            claim.indexes.retain(|index| {
                let holder = flights.entry(places[*index]).or_insert_with(|| flight.clone());
                let is_ours = Arc::ptr_eq(holder, &flight);
                if !is_ours && !others.iter().any(|other| Arc::ptr_eq(other, holder)) {
                    others.push(holder.clone());
                }
                is_ours
            });
        }
        (claim, others)
    }

    fn install(&self, since: Position, fresh: HashMap<Place, V>) {
        let lasting = fresh.into_iter().filter(|(_, value)| value.is_lasting());
        let mut fresh: HashMap<u64, (Place, V)> =
            lasting.map(|entry| (entry.0.key, entry)).collect();
        let mut shelf = self.shelf.write();
        let caught_up = self.recent.since(since, |position, change| {
            for key in V::touched(change).into_iter().flatten() {
                if fresh.get_mut(&key).is_some_and(|(_, value)| !value.apply(key, position, change))
                {
                    fresh.remove(&key);
                }
            }
        });
        if caught_up {
            fresh.into_values().for_each(|(place, value)| shelf.insert(place, value));
        }
    }
}

fn too_few() -> Error {
    Error::internal("a source gave fewer values than were asked for")
}

/// The keys that one caller is loading. Dropping it lets the waiters go, even on cancellation.
struct Claim<'a> {
    flights: &'a Mutex<HashMap<Place, Flight>>,
    places: &'a [Place],
    indexes: Vec<usize>,
    in_flight: Option<tokio::sync::OwnedMutexGuard<()>>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.in_flight.is_some() {
            let mut flights = self.flights.lock();
            self.indexes.iter().for_each(|index| drop(flights.remove(&self.places[*index])));
        }
    }
}

impl<V: Cached> Cache for Loader<V> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn apply(&self, commit: &Commit) {
        let mut shelf = None;
        for (position, change) in commit.positioned() {
            for key in V::touched(change).into_iter().flatten() {
                let shelf = shelf.get_or_insert_with(|| self.shelf.write());
                shelf.update(key, |value| value.apply(key, position, change));
            }
        }
    }

    fn clear(&self) {
        let old = self.shelf.write().clear();
        drop(old);
    }

    fn bytes(&self) -> usize {
        self.shelf.read().bytes()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::model::{Change, Mark, UserId};

    impl Cached for usize {
        fn heap_bytes(&self) -> usize {
            0
        }

        fn touched(change: &Change) -> [Option<u64>; 2] {
            let Change::Grants { user } = change else { return [None; 2] };
            [Some(user.0.into()), None]
        }
    }

    fn loader() -> Loader<usize> {
        Loader::new("test", 1 << 20, 0, &Arc::new(Recent::new(Position(0), Default::default())))
    }

    #[tokio::test]
    async fn many_requests_for_one_key_cause_one_load() {
        let (loader, loads) = (loader(), AtomicUsize::new(0));
        let load = || async {
            tokio::task::yield_now().await;
            Ok(loads.fetch_add(1, Ordering::Relaxed))
        };
        let (one, two, three) = {
            let get = || loader.get_one(Place::at(1_u64), load);
            tokio::join!(get(), get(), get())
        };
        assert_eq!([one.unwrap(), two.unwrap(), three.unwrap()], [0; 3]);
    }

    #[tokio::test]
    async fn a_load_that_races_with_a_change_is_not_kept() {
        let loader = loader();
        let racing = || async {
            let end = Mark { position: Position(1), ..Default::default() };
            let commit =
                Commit { end, changes: vec![Change::Grants { user: UserId(1) }], created: vec![] };
            loader.recent.record(&commit);
            loader.apply(&commit);
            loader.recent.settle(&commit);
            Ok(1)
        };
        assert_eq!(loader.get_one(Place::at(1_u64), racing).await.unwrap(), 1);
        assert_eq!(loader.get_one(Place::at(1_u64), || async { Ok(2) }).await.unwrap(), 2);
    }
}
