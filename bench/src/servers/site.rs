//! The folder that holds the benchmark's worlds, logs and running servers.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::{Process, run};

/// A world's readers go cold after a week, and ranking looks at its activities' age.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(24 * 3600);

pub struct Site {
    folder: PathBuf,
    /// The `feedloom` under measurement.
    pub binary: PathBuf,
    /// `NAME=VALUE` settings for every `feedloom serve`.
    pub settings: Vec<String>,
    /// The snapshots that this run has built.
    built: RefCell<HashSet<String>>,
    started: Cell<usize>,
}

impl Site {
    pub fn new(folder: &Path, binary: PathBuf, settings: Vec<String>) -> Result<Self> {
        for part in ["worlds", "logs", "running"] {
            fs::create_dir_all(folder.join(part))?;
        }
        let folder = folder.to_owned();
        Ok(Self { folder, binary, settings, built: RefCell::default(), started: Cell::new(0) })
    }

    pub fn code_cache(&self) -> PathBuf {
        self.folder.join("compiled")
    }

    /// An empty folder on the disk that is being measured, removed when dropped.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(self.folder.join("running"))?)
    }

    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        self.started.update(|started| started + 1);
        Process::spawn(command, self.folder.join(format!("logs/{}-{name}.log", self.started.get())))
    }

    /// A private copy of the folder that `build` makes, which is kept for later runs.
    ///
    /// With `rebuild`, one that an earlier run left is not used.
    pub async fn copy_of(
        &self,
        name: &str,
        rebuild: bool,
        build: impl AsyncFnOnce() -> Result<TempDir>,
    ) -> Result<TempDir> {
        let snapshot = self.folder.join("worlds").join(name);
        let age = fs::metadata(&snapshot).and_then(|found| found.modified()).ok();
        let usable =
            age.and_then(|time| time.elapsed().ok()).is_some_and(|age| age < SNAPSHOT_LIFE);
        if !usable || (rebuild && !self.built.borrow().contains(name)) {
            eprintln!("Building {name}");
            let start = Instant::now();
            if snapshot.exists() {
                fs::remove_dir_all(&snapshot)?;
            }
            // Only a finished world gets its name, so an interrupted build is never reused.
            let built = build().await.with_context(|| format!("building {name}"))?;
            fs::rename(built.keep(), &snapshot)?;
            self.built.borrow_mut().insert(name.to_owned());
            eprintln!("Built {name} in {:.0?}", start.elapsed());
        }
        let copy = self.scratch()?;
        run(Command::new("cp")
            .args(["-a", "--reflink=auto"])
            .arg(snapshot.join("."))
            .arg(copy.path()))?;
        // Otherwise the copy's write-back would slow the fsyncs of whichever side ran first.
        run(Command::new("sync").arg("-f").arg(copy.path()))?;
        Ok(copy)
    }
}
