//! Repeats one step over many connections, in a closed or an open loop, and keeps the times.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use tokio::sync::Semaphore;

use crate::http::{Client, Connection, Rejection};

/// An open loop releases the steps that are due this often.
const TICK: Duration = Duration::from_micros(500);
/// How long past its end an open loop goes on sending what is overdue.
const GRACE: Duration = Duration::from_secs(3);
/// How long a closed loop's connection rests after a 429.
const BACK_OFF: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub enum Pace {
    /// As fast as the server answers, for this long. A step that gets 429 is tried again.
    For(Duration),
    /// The same, for this many steps.
    Times(usize),
    /// This many steps a second for this long, whatever the server does. A step's time runs from
    /// when it was due, so a stall counts against every step that it delayed.
    Rate(f64, Duration),
}

#[derive(Default)]
pub struct Tally {
    /// One for each step that succeeded.
    pub times: Vec<Duration>,
    /// Answers of 429.
    pub refused: usize,
    /// Steps of an open loop that never found a free connection.
    pub unsent: usize,
    pub elapsed: Duration,
}

impl Tally {
    pub fn done(&self) -> f64 {
        self.times.len() as f64
    }

    pub fn rate(&self) -> f64 {
        self.done() / self.elapsed.as_secs_f64()
    }

    /// Fails unless the server took every step.
    pub fn complete(self) -> Result<Self> {
        let Self { refused, unsent, .. } = self;
        ensure!(
            refused + unsent == 0,
            "the server did not keep up: {} done, {refused} refused, {unsent} never sent",
            self.done()
        );
        Ok(self)
    }

    /// In milliseconds, of a load that was taken whole.
    pub fn p99(self) -> Result<f64> {
        percentile(self.complete()?.times, 0.99)
    }
}

/// The nearest-rank percentile, in milliseconds.
pub fn percentile(mut times: Vec<Duration>, share: f64) -> Result<f64> {
    ensure!(!times.is_empty(), "nothing was timed");
    let rank = ((times.len() as f64 * share).ceil() as usize).clamp(1, times.len());
    Ok(milliseconds(*times.select_nth_unstable(rank - 1).1))
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Runs `step`, which is given its own number. Any error but a 429 ends the load.
pub async fn drive(
    client: &Client,
    connections: usize,
    pace: Pace,
    step: impl AsyncFn(&mut Connection<'_>, usize) -> Result<()>,
) -> Result<Tally> {
    let mut pool = Vec::new();
    for _ in 0..connections {
        pool.push(client.connect().await?);
    }
    let schedule = Schedule::begin(pace);
    let tally = RefCell::new(Tally::default());
    let work = async |mut connection: Connection<'_>| {
        while let Some((number, due)) = schedule.next().await {
            loop {
                match step(&mut connection, number).await {
                    Ok(()) => break tally.borrow_mut().times.push(due.elapsed()),
                    Err(error) if Rejection::status(&error) == Some(429) => {
                        tally.borrow_mut().refused += 1;
                    }
                    Err(error) => return Err(error),
                }
                if matches!(pace, Pace::Rate(..)) || schedule.is_over() {
                    break;
                }
                tokio::time::sleep(BACK_OFF).await;
            }
        }
        Ok(())
    };
    try_join_all(pool.into_iter().map(work)).await?;
    let elapsed = schedule.start.elapsed();
    Ok(Tally { elapsed, unsent: schedule.unsent(), ..tally.into_inner() })
}

struct Schedule {
    pace: Pace,
    start: Instant,
    taken: Cell<usize>,
    /// An open loop's steps that are due and not yet taken.
    released: Arc<Semaphore>,
}

impl Schedule {
    fn begin(pace: Pace) -> Self {
        let (start, released) = (Instant::now(), Arc::new(Semaphore::new(0)));
        if let Pace::Rate(rate, length) = pace {
            // Tokio's timers are up to a millisecond late, which would be charged to the server.
            let released = Arc::clone(&released);
            std::thread::spawn(move || {
                for number in 0..steps(rate, length) {
                    let due = start + due_after(rate, number);
                    std::thread::sleep(due.saturating_duration_since(Instant::now()));
                    if released.is_closed() {
                        return;
                    }
                    released.add_permits(1);
                }
            });
        }
        Self { pace, start, taken: Cell::new(0), released }
    }

    /// The next step's number and the time that it is measured from.
    async fn next(&self) -> Option<(usize, Instant)> {
        if self.is_over() {
            self.released.close();
            return None;
        }
        let due = match self.pace {
            Pace::Times(count) if self.taken.get() == count => return None,
            Pace::Times(_) | Pace::For(_) => Instant::now(),
            Pace::Rate(rate, _) => {
                self.released.acquire().await.ok()?.forget();
                self.start + due_after(rate, self.taken.get())
            }
        };
        Some((self.taken.replace(self.taken.get() + 1), due))
    }

    fn is_over(&self) -> bool {
        match self.pace {
            Pace::For(length) => self.start.elapsed() >= length,
            Pace::Times(_) => false,
            Pace::Rate(_, length) => self.unsent() == 0 || self.start.elapsed() >= length + GRACE,
        }
    }

    fn unsent(&self) -> usize {
        match self.pace {
            Pace::Rate(rate, length) => steps(rate, length) - self.taken.get(),
            Pace::For(_) | Pace::Times(_) => 0,
        }
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        self.released.close();
    }
}

fn steps(rate: f64, length: Duration) -> usize {
    (rate * length.as_secs_f64()).ceil() as usize
}

fn due_after(rate: f64, number: usize) -> Duration {
    TICK * (number as f64 / rate / TICK.as_secs_f64()).round() as u32
}

#[cfg(test)]
mod tests {
    use axum::extract::Path;
    use axum::http::StatusCode;

    use super::*;
    use crate::http::Request;

    /// Drives a server that answers each step with the status that `status` gives for it.
    async fn drive_statuses(pace: Pace, status: impl Fn(usize) -> u16) -> Result<Tally> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let client = Client::new(listener.local_addr()?, None);
        let answer = async |Path(status): Path<u16>| StatusCode::from_u16(status).unwrap();
        let router = axum::Router::new().route("/{status}", axum::routing::get(answer));
        tokio::spawn(axum::serve(listener, router).into_future());
        drive(&client, 4, pace, async |connection, number| {
            connection.send(&Request::get(format!("/{}", status(number)))).await.map(drop)
        })
        .await
    }

    #[tokio::test]
    async fn an_error_ends_the_load_instead_of_counting() {
        let tally = drive_statuses(Pace::Times(50), |number| if number == 30 { 500 } else { 200 });
        assert_eq!(Rejection::status(&tally.await.err().unwrap()), Some(500));
    }

    #[tokio::test]
    async fn an_open_loop_counts_refusals_apart_and_gives_no_percentile() {
        let pace = Pace::Rate(400.0, Duration::from_millis(50));
        let tally =
            drive_statuses(pace, |number| if number < 5 { 429 } else { 200 }).await.unwrap();
        assert_eq!((tally.times.len(), tally.refused, tally.unsent), (15, 5, 0));
        assert!(tally.p99().is_err());
    }

    #[tokio::test]
    async fn a_late_step_is_timed_from_when_it_was_due() {
        let schedule = Schedule::begin(Pace::Rate(1000.0, Duration::from_millis(10)));
        for expected in 0..10 {
            let due = schedule.start + Duration::from_millis(expected as u64);
            assert_eq!(schedule.next().await, Some((expected, due)));
        }
        assert_eq!(schedule.next().await, None);
    }

    #[test]
    fn percentiles_take_the_nearest_rank() {
        let times: Vec<_> = (1..=200).rev().map(Duration::from_secs).collect();
        assert_eq!(percentile(times.clone(), 0.99).unwrap(), 198_000.0);
        assert_eq!(percentile(times, 1.0).unwrap(), 200_000.0);
    }
}
