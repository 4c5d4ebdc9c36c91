//! The servers under measurement, each on a private folder and loopback port.

pub mod feedloom;
pub mod peer;
mod postgres;
mod redis;
pub mod site;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::http::{Client, Rejection, Request};
use crate::process::Process;

const WAIT_TIMEOUT: Duration = Duration::from_secs(300);
/// A server is idle when it has used at most a tenth of a core for this long.
const QUIET_TIME: Duration = Duration::from_millis(200);

/// An HTTP server with every process that works for it.
pub struct Server {
    pub client: Client,
    /// The one that answers HTTP comes first, and so is the first to end.
    processes: Vec<Process>,
    folder: TempDir,
}

impl Server {
    /// The CPU time of all its processes so far.
    pub fn cpu(&self) -> Result<Duration> {
        self.processes.iter().map(Process::cpu).sum()
    }

    /// The resident bytes of all its processes.
    pub fn memory(&self) -> Result<f64> {
        self.processes.iter().map(Process::memory).sum()
    }

    /// Tells this server from any other of the run.
    pub fn identity(&self) -> String {
        self.folder.path().display().to_string()
    }

    /// Waits until every write acknowledged so far has been fanned out.
    pub async fn fanned_out(&self) -> Result<()> {
        // The peer gives no positions: it answers a write after its fan-out.
        let position = self.client.position();
        if position == 0 {
            return Ok(());
        }
        self.wait_for(&Request::get("/v1/apps").header("feedloom-after", &position.to_string()))
            .await
    }

    /// Waits until every write has been fanned out and the timelines are on disk.
    pub async fn flush(&self) -> Result<()> {
        self.wait_for(&Request::post("/v1/admin/flush")).await
    }

    /// Flushes, then waits out background work, such as compiling plugins or compacting files, so
    /// that it is charged to the load that caused it and not to the next.
    pub async fn settle(&self) -> Result<()> {
        self.flush().await?;
        let start = Instant::now();
        loop {
            let before = self.cpu()?;
            tokio::time::sleep(QUIET_TIME).await;
            if self.cpu()?.saturating_sub(before) <= QUIET_TIME / 10 {
                return Ok(());
            }
            ensure!(start.elapsed() < WAIT_TIMEOUT, "the server stays busy without any load");
        }
    }

    async fn wait_for(&self, request: &Request) -> Result<()> {
        let start = Instant::now();
        loop {
            match self.client.send(request).await {
                Err(error) if Rejection::status(&error) == Some(503) => {
                    ensure!(start.elapsed() < WAIT_TIMEOUT, error);
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
                outcome => return outcome.map(drop),
            }
        }
    }
}
