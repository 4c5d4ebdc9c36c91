//! Hands each signal to the open streams that it reaches, and touches no others.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use metrics::gauge;
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::Notify;

use super::signal::{News, Reach, Signal, Signals};
use crate::feed::Feeds;
use crate::model::{Outbox, Position, Reader, Result, UserId, UserName};

/// A stream that is further behind gets a `reset` in their place.
pub const WAITING_SIGNALS: usize = 2_048;

pub struct Hub {
    feeds: Arc<Feeds>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Every change up to here was handed out.
    routed: Position,
    listeners: HashMap<u64, Listener>,
    last_number: u64,
    /// Each listener under every outbox that its reader draws from.
    by_outbox: BTreeSet<(Outbox, u64)>,
    by_name: HashMap<Box<str>, SmallVec<[u64; 2]>>,
    /// Listeners whose user had no number yet, and who can be found only by name.
    strangers: usize,
}

struct Listener {
    name: UserName,
    reader: Arc<Reader>,
    waiting: Vec<Arc<Signal>>,
    wake: Arc<Notify>,
}

/// A stream's place in the hub, which it leaves when this is dropped.
pub struct Seat {
    hub: Arc<Hub>,
    number: u64,
    wake: Arc<Notify>,
}

impl Hub {
    pub fn new(feeds: &Arc<Feeds>) -> Self {
        Self { feeds: feeds.clone(), state: Mutex::default() }
    }

    pub(super) fn feeds(&self) -> &Feeds {
        &self.feeds
    }

    /// How many streams a user has open on this node.
    pub fn streams_of(&self, name: &str) -> usize {
        self.state.lock().by_name.get(name).map_or(0, SmallVec::len)
    }

    /// A seat that gets the signals after the position that comes with it.
    pub(super) fn join(
        self: &Arc<Self>,
        name: &UserName,
        reader: &Arc<Reader>,
    ) -> (Seat, Position) {
        let (mut state, wake) = (self.state.lock(), Arc::new(Notify::new()));
        if state.listeners.is_empty() {
            state.routed = self.feeds.recent.applied();
        }
        state.last_number += 1;
        let number = state.last_number;
        state.by_outbox.extend(sources(reader).map(|outbox| (outbox, number)));
        state.by_name.entry(Box::from(&**name)).or_default().push(number);
        state.strangers += usize::from(reader.id == UserId::UNKNOWN);
        let (name, reader) = (name.clone(), reader.clone());
        let listener = Listener { name, reader, waiting: Vec::new(), wake: wake.clone() };
        state.listeners.insert(number, listener);
        gauge!("feedloom_streams").set(state.listeners.len() as f64);
        (Seat { hub: self.clone(), number, wake }, state.routed)
    }

    /// Follows the applied changes for ever.
    pub async fn run(&self) {
        let recent = &self.feeds.recent;
        loop {
            let routed = self.state.lock().routed;
            recent.reached(Position(routed.0 + 1)).await;
            let (from, to) = {
                let (mut state, applied) = (self.state.lock(), recent.applied());
                if state.listeners.is_empty() {
                    state.routed = applied;
                }
                (state.routed, applied)
            };
            if from < to && !self.route(from, to).await.unwrap_or(false) {
                let reset = Signal { position: to, reach: Reach::Everyone, news: News::Reset };
                self.state.lock().deliver(vec![reset], &HashMap::default(), to);
            }
        }
    }

    /// False if the changes are no longer at hand.
    async fn route(&self, from: Position, to: Position) -> Result<bool> {
        let Some(signals) = Signals::recent(&self.feeds, from, to) else { return Ok(false) };
        let signals = signals.finish(&self.feeds).await?;
        {
            let mut state = self.state.lock();
            if state.strangers == 0 {
                state.deliver(signals, &HashMap::default(), to);
                return Ok(true);
            }
        }
        let outboxes = signals.iter().filter_map(|signal| signal.reach.outboxes()).flatten();
        let owners: Vec<_> = outboxes.map(|outbox| outbox.owner()).collect();
        let cards = self.feeds.graph.cards(&owners).await?;
        let names = owners.into_iter().zip(cards.iter().map(|card| &*card.name)).collect();
        self.state.lock().deliver(signals, &names, to);
        Ok(true)
    }
}

fn sources(reader: &Reader) -> impl Iterator<Item = Outbox> {
    reader.sources().filter(|outbox| outbox.owner() != UserId::UNKNOWN)
}

impl State {
    fn deliver(&mut self, signals: Vec<Signal>, names: &HashMap<UserId, &str>, to: Position) {
        // The first listener to join moves `routed` on, and replays what came before.
        let routed = self.routed;
        for signal in signals.into_iter().filter(|it| it.position > routed).map(Arc::new) {
            let Some(outboxes) = signal.reach.outboxes() else {
                self.listeners.values_mut().for_each(|listener| listener.push(&signal));
                continue;
            };
            for outbox in outboxes {
                let drawing = self.by_outbox.range((*outbox, 0)..=(*outbox, u64::MAX));
                let named = names.get(&outbox.owner()).and_then(|name| self.by_name.get(*name));
                for number in drawing.map(|(_, number)| number).chain(named.into_iter().flatten()) {
                    self.listeners.entry(*number).and_modify(|listener| listener.push(&signal));
                }
            }
        }
        self.routed = self.routed.max(to);
    }
}

impl Listener {
    fn push(&mut self, signal: &Arc<Signal>) {
        let is_repeat = self.waiting.last().is_some_and(|last| Arc::ptr_eq(last, signal));
        if is_repeat || !signal.reach.admits(&self.reader) {
            return;
        }
        if self.waiting.is_empty() {
            self.wake.notify_one();
        }
        if self.waiting.len() < WAITING_SIGNALS {
            self.waiting.push(signal.clone());
        } else {
            let position = signal.position;
            self.waiting =
                vec![Arc::new(Signal { position, reach: Reach::Everyone, news: News::Reset })];
        }
    }
}

impl Seat {
    /// Returns once signals may be waiting.
    pub async fn woken(&self) {
        self.wake.notified().await;
    }

    /// The waiting signals, which are all that there are up to the position that comes with them.
    pub fn take(&self) -> (Vec<Arc<Signal>>, Position) {
        let mut state = self.hub.state.lock();
        let waiting =
            state.listeners.get_mut(&self.number).map(|it| std::mem::take(&mut it.waiting));
        (waiting.unwrap_or_default(), state.routed)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = self.hub.state.lock();
        let Some(Listener { name, reader, .. }) = state.listeners.remove(&self.number) else {
            return;
        };
        sources(&reader).for_each(|outbox| _ = state.by_outbox.remove(&(outbox, self.number)));
        if let Some(numbers) = state.by_name.get_mut(&*name) {
            numbers.retain(|number| *number != self.number);
            if numbers.is_empty() {
                state.by_name.remove(&*name);
            }
        }
        state.strangers -= usize::from(reader.id == UserId::UNKNOWN);
        gauge!("feedloom_streams").set(state.listeners.len() as f64);
    }
}
