//! Which readers are hot, warm and cold.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::timeline::Timeline;
use crate::cache::{PAGE_SLOTS, Paged};
use crate::model::{Time, UserId};

const DAY_MILLIS: i64 = 86_400_000;
pub const WARM_FOR: Duration = Duration::from_secs(7 * 86_400);
const COLD: u16 = 0;

#[derive(Default)]
struct Seat {
    /// Only while hot.
    timeline: Option<Box<Timeline>>,
    /// The day of the last read, or [`COLD`].
    day: AtomicU16,
    used: AtomicBool,
    in_clock: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    /// Hot or warm.
    pub active: usize,
    pub hot: usize,
    pub entries: usize,
    pub bytes: usize,
}

pub struct Seats {
    seats: Paged<Seat>,
    /// The hot readers, in the order in which eviction considers them.
    clock: VecDeque<UserId>,
    changed_pages: Mutex<BTreeSet<usize>>,
    totals: Totals,
    budget_bytes: usize,
    hot_limit: usize,
}

fn day_of(time: Time) -> u16 {
    (time.0 / DAY_MILLIS).clamp(1, u16::MAX.into()) as u16
}

impl Seats {
    pub fn new(budget_bytes: usize, hot_limit: Option<usize>) -> Self {
        Self {
            seats: Paged::default(),
            clock: VecDeque::new(),
            changed_pages: Mutex::default(),
            totals: Totals::default(),
            budget_bytes,
            hot_limit: hot_limit.unwrap_or(usize::MAX),
        }
    }

    pub fn totals(&self) -> Totals {
        Totals { bytes: self.totals.bytes + self.seats.bytes(), ..self.totals }
    }

    #[inline]
    pub fn is_active(&self, reader: UserId) -> bool {
        self.seats
            .get(reader.0 as usize)
            .is_some_and(|seat| seat.day.load(Ordering::Relaxed) != COLD)
    }

    /// A hot reader's timeline. Asking counts as a read.
    pub fn read(&self, reader: UserId, now: Time) -> Option<&Timeline> {
        let seat = self.seats.get(reader.0 as usize)?;
        let timeline = seat.timeline.as_deref()?;
        if !seat.used.load(Ordering::Relaxed) {
            seat.used.store(true, Ordering::Relaxed);
        }
        if seat.day.load(Ordering::Relaxed) < day_of(now) {
            seat.day.store(day_of(now), Ordering::Relaxed);
            self.note_change(reader);
        }
        Some(timeline)
    }

    /// Changes the reader's timeline, if they are hot.
    #[inline]
    pub fn update(&mut self, reader: UserId, update: impl FnOnce(&mut Timeline)) {
        let seat = self.seats.get_mut(reader.0 as usize);
        let Some(timeline) = seat.and_then(|seat| seat.timeline.as_deref_mut()) else { return };
        self.totals.entries -= timeline.len();
        self.totals.bytes -= timeline.bytes();
        update(timeline);
        self.totals.entries += timeline.len();
        self.totals.bytes += timeline.bytes();
    }

    pub fn make_hot(&mut self, reader: UserId, timeline: Timeline, now: Time) {
        self.cool(reader);
        self.evict(1);
        self.totals.hot += 1;
        self.totals.entries += timeline.len();
        self.totals.bytes += timeline.bytes();
        self.set_day(reader, day_of(now));
        let seat = self.seats.get_or_default(reader.0 as usize);
        seat.timeline = Some(Box::new(timeline));
        if !std::mem::replace(&mut seat.in_clock, true) {
            self.clock.push_back(reader);
        }
    }

    /// Makes the reader cold. Returns whether they were not.
    pub fn deactivate(&mut self, reader: UserId) -> bool {
        let was_active = self.is_active(reader);
        if was_active {
            self.cool(reader);
            self.set_day(reader, COLD);
        }
        was_active
    }

    /// Makes hot readers warm, the idle ones first, until the rest and `coming` more would fit.
    pub fn evict(&mut self, coming: usize) {
        while (self.totals.bytes > self.budget_bytes || self.totals.hot + coming > self.hot_limit)
            && let Some(reader) = self.clock.pop_front()
        {
            let seat = self.seats.get_or_default(reader.0 as usize);
            if std::mem::take(seat.used.get_mut()) && seat.timeline.is_some() {
                self.clock.push_back(reader);
            } else {
                seat.in_clock = false;
                self.cool(reader);
            }
        }
    }

    pub fn cool_all(&mut self) {
        self.clock.clone().into_iter().for_each(|reader| self.cool(reader));
    }

    fn cool(&mut self, reader: UserId) {
        if let Some(timeline) =
            self.seats.get_mut(reader.0 as usize).and_then(|seat| seat.timeline.take())
        {
            self.totals.hot -= 1;
            self.totals.entries -= timeline.len();
            self.totals.bytes -= timeline.bytes();
        }
    }

    fn set_day(&mut self, reader: UserId, day: u16) {
        let old =
            std::mem::replace(self.seats.get_or_default(reader.0 as usize).day.get_mut(), day);
        self.totals.active =
            self.totals.active + usize::from(day != COLD) - usize::from(old != COLD);
        if old != day {
            self.note_change(reader);
        }
    }

    fn note_change(&self, reader: UserId) {
        self.changed_pages.lock().insert(reader.0 as usize / PAGE_SLOTS);
    }

    pub fn page_count(&self) -> usize {
        self.seats.page_count()
    }

    fn days(&self, page: usize) -> impl Iterator<Item = u16> {
        self.seats.page(page).into_iter().flatten().map(|seat| seat.day.load(Ordering::Relaxed))
    }

    /// The active readers on one page who have not read within `span`, to the day.
    pub fn idle_on_page(&self, page: usize, span: Duration) -> Vec<UserId> {
        let since = if span.is_zero() { u16::MAX } else { day_of(Time::now().minus(span)) };
        let readers = self.days(page).zip(page * PAGE_SLOTS..);
        readers
            .filter(|(day, _)| (1..since).contains(day))
            .map(|(_, id)| UserId(id as u32))
            .collect()
    }

    /// The pages that changed since this was last called, as they are stored.
    pub fn take_changed_pages(&mut self) -> Vec<(usize, Vec<u8>)> {
        let changed = std::mem::take(self.changed_pages.get_mut());
        changed
            .into_iter()
            .map(|page| (page, self.days(page).flat_map(u16::to_le_bytes).collect()))
            .collect()
    }

    pub fn mark_all_changed(&mut self) {
        let allocated =
            (0..self.seats.page_count()).filter(|page| self.seats.page(*page).is_some());
        self.changed_pages.get_mut().extend(allocated);
    }

    pub fn restore_page(&mut self, page: usize, stored: &[u8]) {
        for (day, id) in stored.as_chunks().0.iter().zip(page * PAGE_SLOTS..) {
            self.set_day(UserId(id as u32), u16::from_le_bytes(*day));
        }
        self.changed_pages.get_mut().clear();
    }
}
