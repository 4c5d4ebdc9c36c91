//! Running the `feedloom` command.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use super::Process;

/// The binary under test, untouched by the caller's own `FEEDLOOM_*` variables.
pub fn feedloom(args: &[&str]) -> Cli {
    Cli::wrapped(&[]).args(args)
}

#[must_use]
pub struct Cli(Command);

impl Cli {
    /// `wrapper` is a command that is given the binary and its arguments, such as `prlimit`.
    pub(super) fn wrapped(wrapper: &[String]) -> Self {
        let mut words = wrapper.iter().map(String::as_str).chain([env!("CARGO_BIN_EXE_feedloom")]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).stdin(Stdio::null());
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("FEEDLOOM_")) {
            command.env_remove(name);
        }
        Self(command)
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        self.0.stdin(file);
        self
    }

    pub fn spawn(mut self) -> Process {
        Process::spawn(&mut self.0)
    }

    #[track_caller]
    pub fn run(self) -> Finished {
        let mut process = self.spawn();
        Finished { status: process.wait(), stdout: process.stdout(), stderr: process.stderr() }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "the command failed: {self:#?}");
        self
    }

    /// Asserts an orderly failure whose message holds `cause`.
    #[track_caller]
    pub fn failed(self, cause: &str) -> Self {
        assert!(self.status.code().is_some_and(|code| code != 0), "no failure: {self:#?}");
        assert!(!self.stderr.contains("panicked at"), "the command panicked: {self:#?}");
        assert!(self.stderr.contains(cause), "the message lacks {cause:?}: {self:#?}");
        self
    }
}
