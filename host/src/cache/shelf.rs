//! The memory tier: an array indexed by dense keys, so that a look-up costs one cache miss.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Paged;
use crate::model::{Change, Position};

/// A value that a [`super::Loader`] can hold.
pub trait Cached: Clone + Send + Sync + 'static {
    /// Memory held outside the value itself.
    fn heap_bytes(&self) -> usize;

    /// Reads a little of the memory that using the value will need. Done for a whole batch
    /// first, the cache misses overlap rather than queue.
    #[inline]
    fn preload(&self) -> usize {
        0
    }

    /// The keys whose values `change` bears on.
    fn touched(_change: &Change) -> [Option<u64>; 2] {
        [None; 2]
    }

    /// Brings the value up to date, or returns false to have it dropped. The value may already
    /// reflect the change, and must then end up the same.
    fn apply(&mut self, _key: u64, _position: Position, _change: &Change) -> bool {
        false
    }

    /// False for a value that is good for one request only.
    fn is_lasting(&self) -> bool {
        true
    }
}

/// [`Cached::preload`] for bytes that will be copied whole.
#[inline]
pub fn preload_bytes(bytes: &[u8]) -> usize {
    const CACHE_LINE_BYTES: usize = 64;
    // The processor fetches ahead by itself in anything longer.
    bytes.iter().step_by(CACHE_LINE_BYTES).take(16).fold(0, |sum, byte| sum ^ usize::from(*byte))
}

/// Where a value is kept. A key holds one revision at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Best a dense number; the top 16 bits may tell several dense ranges apart.
    pub key: u64,
    pub revision: u64,
}

impl Place {
    pub fn at(key: impl Into<u64>) -> Self {
        Self { key: key.into(), revision: 0 }
    }
}

struct Slot<V> {
    place: Place,
    value: Option<V>,
    /// Read since the clock's hand last passed.
    used: AtomicBool,
}

impl<V> Default for Slot<V> {
    fn default() -> Self {
        Self { place: Place::at(0_u64), value: None, used: AtomicBool::new(false) }
    }
}

impl<V> Slot<V> {
    fn holds(&self, key: u64) -> bool {
        self.place.key == key && self.value.is_some()
    }
}

/// Each key has two possible slots. Consecutive keys never compete until the array wraps, and
/// then the oldest gives way. Past the byte budget, values are evicted by the clock rule.
pub struct Shelf<V> {
    slots: Paged<Slot<V>>,
    capacity: usize,
    heap_bytes: usize,
    budget_bytes: usize,
    hand: usize,
}

impl<V: Cached> Shelf<V> {
    pub fn new(budget_bytes: usize, usual_heap_bytes: usize) -> Self {
        let fitting = budget_bytes / (size_of::<Slot<V>>() + usual_heap_bytes);
        let capacity = 1 << fitting.max(2).ilog2();
        Self { slots: Paged::default(), capacity, heap_bytes: 0, budget_bytes, hand: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.heap_bytes + self.slots.allocated_slots().min(self.capacity) * size_of::<Slot<V>>()
    }

    #[inline]
    fn homes(&self, key: u64) -> [usize; 2] {
        let range_start = (key >> 48).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 24;
        let first = key.wrapping_add(range_start) as usize & (self.capacity - 1);
        [first, first ^ (self.capacity / 2)]
    }

    fn index_of(&self, key: u64) -> Option<usize> {
        self.homes(key)
            .into_iter()
            .find(|index| self.slots.get(*index).is_some_and(|slot| slot.holds(key)))
    }

    #[inline]
    pub fn get(&self, place: Place) -> Option<&V> {
        let [first, second] = self.homes(place.key);
        let at = |index| {
            self.slots.get(index).filter(|slot| slot.place == place && slot.value.is_some())
        };
        let slot = at(first).or_else(|| at(second))?;
        if !slot.used.load(Ordering::Relaxed) {
            slot.used.store(true, Ordering::Relaxed);
        }
        slot.value.as_ref()
    }

    /// Clones of the values at all of `places`, or `None` if any is missing.
    pub fn get_all(&self, places: &[Place]) -> Option<Vec<V>> {
        // Short loops of plain reads come first, so that their cache misses overlap.
        let first_home = |place: &Place| self.slots.get(self.homes(place.key)[0]);
        let preload_slot =
            |slot: &Slot<V>| slot.place.key as usize ^ usize::from(slot.value.is_some());
        black_box(
            places.iter().filter_map(first_home).fold(0, |sum, slot| sum ^ preload_slot(slot)),
        );
        let held = places.iter().filter_map(|place| first_home(place)?.value.as_ref());
        black_box(held.fold(0, |sum, value| sum ^ value.preload()));

        let mut values = Vec::with_capacity(places.len());
        for place in places {
            values.push(self.get(*place)?.clone());
        }
        Some(values)
    }

    pub fn insert(&mut self, place: Place, value: V) {
        let homes = self.homes(place.key);
        let first_that = |test: fn(&Slot<V>) -> bool| {
            homes.into_iter().find(|index| self.slots.get(*index).is_none_or(test))
        };
        let index = (self.index_of(place.key))
            .or_else(|| first_that(|slot| slot.value.is_none()))
            .or_else(|| first_that(|slot| !slot.used.swap(false, Ordering::Relaxed)))
            .unwrap_or(homes[0]);
        self.empty(index);
        self.heap_bytes += value.heap_bytes();
        *self.slots.get_or_default(index) = Slot { place, value: Some(value), used: true.into() };
        self.evict();
    }

    /// Changes the value at `key`, if there is one, and drops it unless `update` returns true.
    pub fn update(&mut self, key: u64, update: impl FnOnce(&mut V) -> bool) {
        let Some(index) = self.index_of(key) else { return };
        let Some(mut value) = self.empty(index) else { return };
        if update(&mut value) {
            self.heap_bytes += value.heap_bytes();
            self.slots.get_or_default(index).value = Some(value);
            self.evict();
        }
    }

    /// Empties the shelf. The old values come back, to be freed once the lock is released.
    pub fn clear(&mut self) -> impl Sized + use<V> {
        self.heap_bytes = 0;
        std::mem::take(&mut self.slots)
    }

    fn empty(&mut self, index: usize) -> Option<V> {
        let value = self.slots.get_mut(index)?.value.take()?;
        self.heap_bytes -= value.heap_bytes();
        Some(value)
    }

    fn evict(&mut self) {
        while self.bytes() > self.budget_bytes && self.heap_bytes > 0 {
            self.hand = self.slots.next_index(self.hand);
            let Some(slot) = self.slots.get_mut(self.hand) else { continue };
            let is_idle = !std::mem::take(slot.used.get_mut());
            if is_idle && slot.value.as_ref().is_some_and(|value| value.heap_bytes() > 0) {
                self.empty(self.hand);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Debug, PartialEq)]
    struct Sized(usize);

    impl Cached for Sized {
        fn heap_bytes(&self) -> usize {
            self.0
        }
    }

    #[test]
    fn a_value_that_is_read_outlives_a_flood_within_the_budget() {
        let mut shelf = Shelf::new(1 << 20, 100);
        shelf.insert(Place::at(7_u64), Sized(1_000));
        let mut losses = 0;
        for key in 8..20_000_u64 {
            shelf.insert(Place::at(key), Sized(1_000));
            if shelf.get(Place::at(7_u64)).is_none() {
                losses += 1;
                shelf.insert(Place::at(7_u64), Sized(1_000));
            }
            assert!(shelf.bytes() <= 1 << 20);
        }
        assert!(losses < 10, "lost {losses} times");
    }

    #[test]
    fn a_key_holds_only_its_latest_revision() {
        let mut shelf = Shelf::new(1 << 20, 100);
        let revision = |revision| Place { key: 1, revision };
        shelf.insert(revision(1), Sized(1));
        shelf.insert(revision(2), Sized(2));
        assert_eq!((shelf.get(revision(1)), shelf.get(revision(2))), (None, Some(&Sized(2))));
    }
}
