//! Where long calls run: off the async workers, within one plugin's share of the machine.

use std::{
    io,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use tokio::{
    runtime::{self, Runtime},
    sync::{OwnedSemaphorePermit, Semaphore, oneshot},
};

use super::{Fault, Outcome};

/// A call that wasted its time keeps its turn this many times as long again.
const REST_FACTOR: u32 = 7;
const LONGEST_REST: Duration = Duration::from_millis(100);

/// Only its blocking pool is used. It is never dropped, so it delays no shutdown.
static THREADS: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = runtime::Builder::new_current_thread();
    builder.thread_name("plugin").on_thread_start(yield_to_requests).build()
});

/// The queue for one hook's long calls.
#[derive(Debug)]
pub struct Lane {
    turns: Arc<Semaphore>,
    patience: Duration,
    /// The last call was long, so the next is not tried on an async worker.
    slow: AtomicBool,
}

impl Lane {
    /// A lane a quarter of the machine wide, in which a call waits at most `patience`.
    pub fn new(patience: Duration) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self { turns: Arc::new(Semaphore::new(cores.div_ceil(4))), patience, slow: false.into() }
    }

    /// A lane for another hook, which takes turns with this one.
    pub fn sibling(&self) -> Self {
        Self { turns: self.turns.clone(), patience: self.patience, slow: false.into() }
    }

    pub(super) fn is_slow(&self) -> bool {
        self.slow.load(Relaxed)
    }

    pub(super) fn set_slow(&self, slow: bool) {
        if self.is_slow() != slow {
            self.slow.store(slow, Relaxed);
        }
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
        let permit = tokio::time::timeout(self.patience, permit).await;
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
