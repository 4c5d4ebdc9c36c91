use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use crate::model::{Code, Error, Result, Time};

/// The longest that a node goes on showing what another may have withdrawn.
const TRUSTED_FOR: Duration = Duration::from_secs(10);

/// When this node last knew that it had applied the whole log.
///
/// It runs on the wall clock, which unlike the monotonic one goes on while a machine is suspended.
pub struct Freshness {
    confirmed_millis: AtomicI64,
    /// A node that is the only writer misses nothing, however long it goes unconfirmed.
    is_shared: bool,
}

impl Freshness {
    pub fn new(is_shared: bool) -> Self {
        Self { confirmed_millis: AtomicI64::new(0), is_shared }
    }

    /// All that was committed by `moment` is applied.
    pub fn confirm(&self, moment: Time) {
        self.confirmed_millis.store(moment.0, Ordering::Release);
    }

    /// This node is known to be behind, or ahead of, the database.
    pub fn lapse(&self) {
        self.confirm(Time(0));
    }

    pub fn age(&self) -> Duration {
        let confirmed = self.confirmed_millis.load(Ordering::Acquire);
        Duration::from_millis(Time::now().0.abs_diff(confirmed))
    }

    pub fn check(&self) -> Result<()> {
        if !self.is_shared || self.age() < TRUSTED_FOR {
            return Ok(());
        }
        let detail = "this node is out of touch with the database; try again, or try another node";
        Err(Error::new(Code::Unavailable, detail).retry_after(Duration::from_secs(1)))
    }
}
