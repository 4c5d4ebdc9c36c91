//! What one plugin has done on this node, across its versions: logs and totals.

use std::{
    collections::VecDeque,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use metrics::{Counter, counter};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Hook;
use crate::model::Time;
use crate::sandbox::{Lane, Level, LogLine, Outcome, Share};

const LOG_ENTRIES: usize = 500;

/// One line that a plugin logged, or one of its failures.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogEntry {
    /// Rises with each entry of this plugin, on this node.
    pub sequence: u64,
    pub time: Time,
    pub version: u32,
    pub hook: Hook,
    pub level: Level,
    pub message: String,
}

/// What one hook has cost since this node started.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct HookTotals {
    pub hook: Hook,
    pub calls: u64,
    pub failures: u64,
    pub fuel: u64,
    pub nanoseconds: u64,
}

/// A plugin's logs, totals and shares of the machine.
pub struct Journal {
    plugin: String,
    /// Apart, so that a large submission delays no reader.
    writes: Share,
    reads: Share,
    meters: [OnceLock<Meters>; Hook::ALL.len()],
    logs: Mutex<Logs>,
}

/// Two rings, so that readers' traffic never pushes out what the owner may see.
#[derive(Default)]
struct Logs {
    sequence: u64,
    writes: VecDeque<LogEntry>,
    reads: VecDeque<LogEntry>,
}

struct Meters {
    calls: Meter,
    fuel: Meter,
    nanoseconds: Meter,
    failures: AtomicU64,
}

/// A metric that can also be read back.
struct Meter(Counter, AtomicU64);

impl Meter {
    fn add(&self, amount: u64) {
        self.0.increment(amount);
        self.1.fetch_add(amount, Relaxed);
    }
}

impl Journal {
    pub(super) fn new(plugin: &str) -> Self {
        let (writes, reads, meters, logs) = Default::default();
        Self { plugin: plugin.into(), writes, reads, meters, logs }
    }

    /// A new version's queue for one hook. It takes turns with the older versions'.
    pub(super) fn new_lane(&self, hook: Hook) -> Lane {
        let share = if hook == Hook::Normalize { &self.writes } else { &self.reads };
        Lane::new(share, hook.patience())
    }

    pub(super) fn record<T>(&self, version: u32, hook: Hook, outcome: &Outcome<T>) {
        let labels = || [("plugin", self.plugin.clone()), ("hook", hook.to_string())];
        let meters = self.meters[hook as usize].get_or_init(|| {
            let meter = |name: &'static str| Meter(counter!(name, &labels()), 0.into());
            Meters {
                calls: meter("feedloom_plugin_calls_total"),
                fuel: meter("feedloom_plugin_fuel_total"),
                nanoseconds: meter("feedloom_plugin_nanoseconds_total"),
                failures: 0.into(),
            }
        });
        meters.calls.add(1);
        meters.fuel.add(outcome.usage.fuel);
        meters.nanoseconds.add(outcome.usage.time.as_nanos() as u64);
        for line in &outcome.logs {
            self.log(version, hook, line.clone());
        }
        if let Err(fault) = &outcome.result {
            meters.failures.fetch_add(1, Relaxed);
            let [plugin, hook_label] = labels();
            let labels = [plugin, hook_label, ("fault", fault.label().into())];
            counter!("feedloom_plugin_failures_total", &labels).increment(1);
            self.log(version, hook, LogLine { level: Level::Error, message: fault.to_string() });
        }
    }

    fn log(&self, version: u32, hook: Hook, LogLine { level, message }: LogLine) {
        let time = Time::now();
        let mut logs = self.logs.lock();
        logs.sequence += 1;
        let entry = LogEntry { sequence: logs.sequence, time, version, hook, level, message };
        let ring = if hook == Hook::Normalize { &mut logs.writes } else { &mut logs.reads };
        if ring.len() == LOG_ENTRIES {
            ring.pop_front();
        }
        ring.push_back(entry);
    }

    /// The newest entries, oldest first. Those of read hooks may quote readers' feeds.
    pub fn logs(&self, with_read_hooks: bool) -> Vec<LogEntry> {
        let logs = self.logs.lock();
        let reads = logs.reads.iter().filter(|_| with_read_hooks);
        let mut entries: Vec<_> = logs.writes.iter().chain(reads).cloned().collect();
        entries.sort_by_key(|entry| entry.sequence);
        entries
    }

    pub(super) fn forget_logs(&self) {
        let mut logs = self.logs.lock();
        *logs = Logs { sequence: logs.sequence, ..Logs::default() };
    }

    /// The totals of each hook that has been called.
    pub fn totals(&self) -> Vec<HookTotals> {
        let totals = Hook::ALL.into_iter().filter_map(|hook| {
            let meters = self.meters[hook as usize].get()?;
            Some(HookTotals {
                hook,
                calls: meters.calls.1.load(Relaxed),
                failures: meters.failures.load(Relaxed),
                fuel: meters.fuel.1.load(Relaxed),
                nanoseconds: meters.nanoseconds.1.load(Relaxed),
            })
        });
        totals.collect()
    }
}
