//! Where long calls run: off the async workers, within one plugin's share of the machine.

use std::{
    io,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use tokio::{
    runtime::{self, Runtime},
    sync::{OwnedSemaphorePermit, Semaphore, oneshot},
};

use super::{Fault, Outcome};

const STREAK_CALLS: u32 = 8;
/// A call that wasted its time keeps its turn this many times as long again.
const REST_FACTOR: u32 = 7;
const LONGEST_REST: Duration = Duration::from_millis(100);

/// Only its blocking pool is used. It is never dropped, so it delays no shutdown.
static THREADS: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = runtime::Builder::new_current_thread();
    builder.thread_name("plugin").on_thread_start(yield_to_requests).build()
});

/// One plugin's share of the machine: a quarter of the cores, and at least one.
#[derive(Clone, Debug)]
pub struct Share(Arc<Semaphore>);

impl Default for Share {
    fn default() -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Semaphore::new(cores.div_ceil(4))))
    }
}

/// How long a call may wait for its turn.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    pub usual: Duration,
    /// When the calls before it all failed, so that waiting is likely in vain.
    pub when_failing: Duration,
}

/// The queue for the long calls of one hook of one version.
#[derive(Debug)]
pub struct Lane {
    turns: Arc<Semaphore>,
    patience: Patience,
    long: Streak,
    failed: Streak,
}

/// How many calls in a row had some property. One odd input makes no streak.
#[derive(Debug, Default)]
struct Streak(AtomicU32);

impl Streak {
    fn holds(&self) -> bool {
        self.0.load(Relaxed) >= STREAK_CALLS
    }

    /// Writes nothing in the steady state, so that cores do not contend.
    fn note(&self, continues: bool) {
        let _ = self.0.fetch_update(Relaxed, Relaxed, |calls| match continues {
            true => (calls < STREAK_CALLS).then_some(calls + 1),
            false => (calls > 0).then_some(0),
        });
    }
}

impl Lane {
    pub fn new(share: &Share, patience: Patience) -> Self {
        let (long, failed) = Default::default();
        Self { turns: share.0.clone(), patience, long, failed }
    }

    /// Whether calls have lately all been long, so that none is worth trying on an async worker.
    pub(super) fn is_slow(&self) -> bool {
        self.long.holds()
    }

    pub(super) fn note_length(&self, was_long: bool) {
        self.long.note(was_long);
    }

    pub(super) fn note_result(&self, failed: bool) {
        self.failed.note(failed);
    }

    pub(super) fn try_turn(&self) -> Option<Turn> {
        self.turns.clone().try_acquire_owned().ok().map(Turn)
    }

    pub(super) async fn turn(&self) -> Result<Turn, Fault> {
        self.wait_for(self.turns.clone().acquire_owned()).await.map(Turn)
    }

    pub(super) async fn wait_for<T, E>(
        &self,
        permit: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Fault> {
        let Patience { usual, when_failing } = self.patience;
        let patience = if self.failed.holds() { when_failing } else { usual };
        let permit = tokio::time::timeout(patience, permit).await;
        permit.ok().and_then(Result::ok).ok_or(Fault::Busy)
    }
}

/// The right to run one long call.
pub(super) struct Turn(OwnedSemaphorePermit);

impl Turn {
    /// Runs the call to its end, and holds the turn until then even if the request is dropped.
    pub async fn run<T: Send + 'static>(
        self,
        call: impl FnOnce() -> (Outcome<Vec<u8>>, T) + Send + 'static,
    ) -> Result<(Outcome<Vec<u8>>, T), Fault> {
        let threads = THREADS.as_ref().map_err(|error| Fault::Load(error.to_string()))?;
        let (sender, receiver) = oneshot::channel();
        threads.spawn_blocking(move || {
            let (outcome, kept) = call();
            let wasted = outcome.result.is_err().then_some(outcome.usage.time);
            let _ = sender.send((outcome, kept));
            if let Some(time) = wasted {
                thread::sleep(LONGEST_REST.min(time * REST_FACTOR));
            }
            drop(self.0);
        });
        receiver.await.map_err(|_| Fault::Load("its thread ended".into()))
    }
}

/// On a busy machine, gives this thread about a third of a request thread's time.
/// Only Linux sets the priority of one thread this way.
#[allow(unsafe_code, reason = "the standard library cannot set a thread's priority")]
fn yield_to_requests() {
    #[cfg(target_os = "linux")]
    // SAFETY: `nice` takes no pointers, and a failure leaves the priority as it was.
    unsafe {
        libc::nice(5);
    }
}
