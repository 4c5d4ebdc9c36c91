//! Notices when one version fails too often.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Hook;

/// A failure adds this much and a success takes one away, so the score climbs
/// only while more than one call in ten fails.
const FAILURE: u32 = 9;
/// Ten failures in a row, or more among successes.
const THRESHOLD: u32 = 10 * FAILURE;

/// A score per hook, so that a busy hook cannot hide a broken one.
#[derive(Default)]
pub(super) struct Health([AtomicU32; Hook::ALL.len()]);

impl Health {
    pub fn record(&self, hook: Hook, failed: bool) {
        // A healthy hook's score is only read, and one at the threshold stays there.
        let _ = self.0[hook as usize].fetch_update(Relaxed, Relaxed, |score| match failed {
            _ if score >= THRESHOLD => None,
            true => Some(score + FAILURE),
            false => score.checked_sub(1),
        });
    }

    pub fn failing_hook(&self) -> Option<Hook> {
        Hook::ALL.into_iter().find(|hook| self.0[*hook as usize].load(Relaxed) >= THRESHOLD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trips(calls: u32, one_failure_in: u32) -> bool {
        let health = Health::default();
        (1..=calls).for_each(|call| health.record(Hook::Rank, call % one_failure_in == 0));
        health.failing_hook().is_some()
    }

    #[test]
    fn only_more_than_a_tenth_of_failures_is_too_many() {
        assert!(!trips(9, 1) && trips(10, 1));
        assert!(!trips(100_000, 10) && trips(1000, 8));
    }
}
