//! A child process that cannot outlive its test.

use std::process::{Child, Command, ExitStatus};

use tempfile::NamedTempFile;

use super::wait_for;

/// Killed when dropped. Its output is captured, and shown if the test fails.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {:?} (tests/run installs it): {error}", command.get_program())
        });
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Waits for a whole line of standard output that holds `marker`, and returns what follows it.
    #[track_caller]
    pub fn wait_for_line(&mut self, marker: &str) -> String {
        wait_for(&format!("the process prints {marker:?}"), || {
            let exited = self.exit_status();
            let stdout = self.stdout();
            let rest = stdout.split_once(marker).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(
                rest.is_some() || exited.is_none(),
                "the process ended ({exited:?}) before it printed {marker:?}"
            );
            rest.map(|(line, _)| line.to_owned())
        })
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&mut self, name: &str) {
        // Once a child is reaped, its id may belong to a stranger.
        if self.exit_status().is_none() {
            let script = format!("kill -{name} {}", self.id());
            assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
        }
    }

    /// `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the process ends", || self.exit_status())
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        let _already_gone = self.child.kill();
        let _status = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let output = self.stdout() + &self.stderr();
            let lines: Vec<_> = output.lines().collect();
            let tail = lines[lines.len().saturating_sub(40)..].join("\n");
            eprintln!("--- the last output of process {} ---\n{tail}", self.id());
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}
