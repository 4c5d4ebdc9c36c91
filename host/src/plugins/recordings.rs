//! A sample of each plugin's recent submissions, for replay.
//!
//! They are raw payloads, so they stay in this node's memory and never reach a disk.

use std::{
    collections::{HashMap, VecDeque},
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use feedloom_proto::Submission;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use prost::Message;

use super::Manifest;
use crate::model::{Time, UserId};

const KEPT_SUBMISSIONS: NonZeroU32 = NonZeroU32::new(100).unwrap();
const KEPT_BYTES: usize = 4 << 20;
const LARGEST_BYTES: usize = 1 << 20;
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Default)]
pub struct Recordings(Mutex<State>);

#[derive(Default)]
struct State {
    tapes: HashMap<String, Tape>,
    erasures: u64,
}

struct Tape {
    /// Oldest first.
    recordings: VecDeque<Recording>,
    /// Fills the tape at once, then takes one a second.
    sampler: DefaultDirectRateLimiter,
}

struct Recording {
    submission: Arc<Submission>,
    /// Empty if that is unknown, and then any erasure drops it.
    users: Vec<UserId>,
}

/// A submission that was chosen for recording before it was known whom it concerns.
pub struct Sample {
    plugin: String,
    submission: Submission,
    erasures: u64,
}

impl Recordings {
    /// A copy of the submission, if it is this one's turn to be recorded.
    pub fn sample(&self, manifest: &Manifest, submission: &Submission) -> Option<Sample> {
        if submission.encoded_len() > LARGEST_BYTES {
            return None;
        }
        let mut state = self.0.lock();
        let tape = state.tapes.entry(manifest.name.clone()).or_insert_with(|| Tape {
            recordings: VecDeque::new(),
            sampler: RateLimiter::direct(
                Quota::per_second(NonZeroU32::MIN).allow_burst(KEPT_SUBMISSIONS),
            ),
        });
        tape.sampler.check().ok()?;
        let erasures = state.erasures;
        drop(state);
        let mut submission = submission.clone();
        submission.headers.retain(|name, _| manifest.headers.contains(name));
        Some(Sample { plugin: manifest.name.clone(), submission, erasures })
    }

    /// Keeps a sample until one of `users` is erased, or newer ones displace it.
    pub fn keep(&self, sample: Sample, users: Vec<UserId>) {
        let mut state = self.0.lock();
        let erased_since = state.erasures != sample.erasures;
        let Some(Tape { recordings, .. }) =
            state.tapes.get_mut(&sample.plugin).filter(|_| !erased_since)
        else {
            return;
        };
        recordings.push_back(Recording { submission: Arc::new(sample.submission), users });
        while recordings.len() > KEPT_SUBMISSIONS.get() as usize
            || recordings.iter().map(|it| it.submission.encoded_len()).sum::<usize>() > KEPT_BYTES
        {
            recordings.pop_front();
        }
    }

    /// Oldest first.
    pub(super) fn of(&self, plugin: &str) -> Vec<Arc<Submission>> {
        let state = self.0.lock();
        let recordings = state.tapes.get(plugin).into_iter().flat_map(|tape| &tape.recordings);
        recordings.map(|recording| recording.submission.clone()).collect()
    }

    pub fn forget_user(&self, user: UserId) {
        self.0.lock().erasures += 1;
        self.retain(|recording| !recording.users.is_empty() && !recording.users.contains(&user));
    }

    /// For a node that has missed changes, any of which may have been an erasure.
    pub fn forget_all(&self) {
        self.0.lock().erasures += 1;
        self.retain(|_| false);
    }

    pub fn forget_old(&self, now: Time) {
        self.retain(|recording| Time(recording.submission.now).plus(KEPT_FOR) > now);
    }

    pub(super) fn forget_plugin(&self, plugin: &str) {
        self.0.lock().tapes.remove(plugin);
    }

    fn retain(&self, keep: impl Fn(&Recording) -> bool) {
        self.0.lock().tapes.values_mut().for_each(|tape| tape.recordings.retain(&keep));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blog() -> Manifest {
        Manifest::parse("name = 'blog'\nversion = '1'").unwrap()
    }

    fn record(recordings: &Recordings, bytes: usize, users: &[u32]) {
        let submission = Submission { body: vec![0; bytes], ..Submission::default() };
        if let Some(sample) = recordings.sample(&blog(), &submission) {
            recordings.keep(sample, users.iter().copied().map(UserId).collect());
        }
    }

    fn sizes(recordings: &Recordings) -> Vec<usize> {
        recordings.of("blog").iter().map(|submission| submission.body.len()).collect()
    }

    #[test]
    fn an_erasure_takes_what_concerns_the_user_or_might() {
        let recordings = Recordings::default();
        record(&recordings, 1, &[7, 8]);
        record(&recordings, 2, &[8]);
        record(&recordings, 3, &[]);
        let under_way = recordings.sample(&blog(), &Submission::default()).unwrap();
        recordings.forget_user(UserId(7));
        recordings.keep(under_way, vec![UserId(7)]);
        assert_eq!(sizes(&recordings), [2]);
    }

    #[test]
    fn a_tape_is_bounded_in_bytes_count_and_age() {
        let recordings = Recordings::default();
        (0..10).for_each(|_| record(&recordings, 1_000_000, &[1]));
        record(&recordings, 2_000_000, &[1]);
        assert_eq!(sizes(&recordings), [1_000_000; 4]);
        (0..1000).for_each(|_| record(&recordings, 1, &[1]));
        assert!((89..=100).contains(&sizes(&recordings).len()));
        recordings.forget_old(Time(0).plus(KEPT_FOR));
        assert!(sizes(&recordings).is_empty());
    }
}
