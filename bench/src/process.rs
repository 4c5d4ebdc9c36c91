//! Child processes, and what `/proc` says that they and their descendants use.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// The unit of CPU times in `/proc`, which Linux fixes at 100 a second.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const START_TIMEOUT: Duration = Duration::from_secs(600);

/// A child that ends when this is dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
    last_signal: &'static str,
}

impl Process {
    /// Starts `command` with its standard error in the file `log`.
    pub fn spawn(command: &mut Command, log: PathBuf) -> Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(&log)?);
        let child =
            command.spawn().with_context(|| format!("starting {:?}", command.get_program()))?;
        Ok(Self { child, log, last_signal: "KILL" })
    }

    /// For a process that must end its own children, which `KILL` would leave running.
    pub fn ended_by(mut self, signal: &'static str) -> Self {
        self.last_signal = signal;
        self
    }

    /// Waits for the line in which a server says where it listens.
    pub async fn address(&mut self) -> Result<SocketAddr> {
        let output = self.child.stdout.take().context("the address was read before")?;
        let line = tokio::task::spawn_blocking(|| BufReader::new(output).lines().next());
        let Some(line) = tokio::time::timeout(START_TIMEOUT, line).await?? else {
            return Err(self.early_exit());
        };
        let line = line?;
        let (_, address) =
            line.split_once("http://").with_context(|| format!("unexpected: {line}"))?;
        Ok(address.trim().parse()?)
    }

    /// Polls `attempt` until it succeeds, as long as the process lives.
    pub async fn ready<T>(&mut self, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        loop {
            match attempt().await {
                Err(_) if self.child.try_wait()?.is_some() => return Err(self.early_exit()),
                Err(_) if start.elapsed() < START_TIMEOUT => {}
                outcome => return outcome,
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Sends `signal` and waits for the process to end.
    pub fn stop(&mut self, signal: &str) -> Result<()> {
        if self.child.try_wait()?.is_none() {
            let kill = format!("kill -s {signal} {}", self.child.id());
            run(Command::new("sh").args(["-c", &kill]))?;
            self.child.wait()?;
        }
        Ok(())
    }

    /// User and system time so far, descendants included.
    pub fn cpu(&self) -> Result<Duration> {
        Ok(CLOCK_TICK * self.family()?.iter().map(|member| member.ticks).sum::<u32>())
    }

    /// Resident bytes, descendants included, with shared pages counted once.
    pub fn memory(&self) -> Result<f64> {
        let mut kibibytes = 0.0;
        for member in self.family()? {
            let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", member.id));
            // A descendant may have ended since it was listed.
            kibibytes += rollup.ok().and_then(|text| field(&text, "Pss:")).unwrap_or_default();
        }
        Ok(kibibytes * 1024.0)
    }

    fn family(&self) -> Result<Vec<Stat>> {
        let all = fs::read_dir("/proc")?.filter_map(|entry| Stat::read(&entry.ok()?.path()));
        let (mut family, mut others): (Vec<_>, Vec<_>) =
            all.partition(|stat| stat.id == self.child.id());
        ensure!(!family.is_empty(), "the process behind {} has ended", self.log.display());
        let mut next = 0;
        while let Some(parent) = family.get(next).map(|member| member.id) {
            family.extend(others.extract_if(.., |stat| stat.parent == parent));
            next += 1;
        }
        Ok(family)
    }

    fn early_exit(&self) -> anyhow::Error {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        let ending = lines[lines.len().saturating_sub(5)..].join(" ");
        anyhow::anyhow!("a server did not start; {} ends: {ending}", self.log.display())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Err(error) = self.stop(self.last_signal) {
            eprintln!("process {} may still be running: {error:#}", self.child.id());
        }
    }
}

struct Stat {
    id: u32,
    parent: u32,
    /// Its own, and those of the children that it has reaped.
    ticks: u32,
}

impl Stat {
    fn read(folder: &Path) -> Option<Self> {
        let id = folder.file_name()?.to_str()?.parse().ok()?;
        let text = fs::read_to_string(folder.join("stat")).ok()?;
        // The second field is a name in brackets, which may hold anything; the third follows it.
        let fields: Vec<_> = text.rsplit_once(") ")?.1.split(' ').collect();
        let number = |field: usize| fields.get(field - 3)?.parse::<u32>().ok();
        Some(Self { id, parent: number(4)?, ticks: (14..=17).map(number).sum::<Option<_>>()? })
    }
}

/// The number after `name` in a `/proc` file of named lines.
pub fn field(text: &str, name: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// Runs a command to its end and returns what it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("running {program:?}"))?;
    if !output.status.success() {
        bail!("{program:?} failed: {:.600}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
