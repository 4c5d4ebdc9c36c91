//! Times as the API spells them, waiting on conditions, and doing things at once.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

/// How long anything may take before a test gives up. Generous, since machines are shared.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn spell_time(time_ms: i64) -> String {
    Timestamp::from_millisecond(time_ms).unwrap().to_string()
}

/// Milliseconds since 1970 of a time in a response.
#[track_caller]
pub fn parse_time(time: &Value) -> i64 {
    super::string(time).parse::<Timestamp>().unwrap().as_millisecond()
}

pub fn ago(seconds: i64) -> String {
    from_now(-seconds)
}

pub fn from_now(seconds: i64) -> String {
    spell_time(now_ms() + seconds * 1000)
}

/// Polls until `attempt` yields a value. `what` completes "gave up waiting until …".
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    let mut pause = Duration::from_millis(2);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Starts `work(0)` to `work(threads - 1)` at the same moment, and returns their results in order.
pub fn in_parallel<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, work) = (&Barrier::new(threads), &work);
    std::thread::scope(|scope| {
        let spawn = |number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        };
        let running: Vec<_> = (0..threads).map(spawn).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
