//! Servers of a test's own, for it to kill.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::harness::*;

/// PostgreSQL refuses to run as root, so root runs it as this user and group.
const NOBODY: u32 = 65534;
pub const PASSWORD: &str = "open-sesame";

/// Runs a program to its end, and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().expect("run this test as `tests/run with cargo test …`");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?} failed: {stdout}{stderr}");
    stdout.trim().to_owned()
}

#[track_caller]
pub fn psql(url: &str, statement: &str) -> String {
    run(Command::new("psql").args(["-XAtq", url, "--command", statement]))
}

/// Below the range from which the kernel gives out ports, so that it stays free across a restart.
fn lasting_port() -> u16 {
    wait_for("a port is free", || {
        let port = rand::random_range(10_000..20_000);
        std::net::TcpListener::bind(("127.0.0.1", port)).ok().map(|_| port)
    })
}

pub struct Postgres {
    pub port: u16,
    process: Option<Process>,
    folder: TempDir,
    is_root: bool,
}

impl Postgres {
    /// A new server, not yet started.
    pub fn create() -> Self {
        let postgres = Self::empty();
        let password = postgres.write("password", PASSWORD);
        let settings = ["-U", "feedloom", "-A", "password", "-E", "UTF8", "--no-locale", "-N"];
        run(postgres.program("initdb").args(settings).arg("--pwfile").arg(password).arg("data"));
        postgres
    }

    pub fn started() -> Self {
        let mut postgres = Self::create();
        postgres.start(&[]);
        postgres
    }

    fn empty() -> Self {
        let folder = TempDir::with_prefix("feedloom-postgres-").unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { port: lasting_port(), process: None, folder, is_root }
    }

    /// A base backup of this server, not yet started.
    pub fn copy(&self, options: &[&str]) -> Self {
        let copy = Self::empty();
        let arguments = ["--checkpoint=fast", "--no-sync", "--pgdata=data", "-d", &self.url()];
        run(copy.program("pg_basebackup").args(arguments).args(options));
        copy
    }

    /// Writes a file that only the server may read.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        if self.is_root {
            chown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        path
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&self.folder).env("HOME", self.folder.path());
        command
    }

    pub fn url(&self) -> String {
        format!("postgres://feedloom:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn start(&mut self, settings: &[&str]) {
        let (mut server, port) = (self.program("postgres"), self.port.to_string());
        server.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", "", "--fsync=off"]);
        let process = self.process.insert(Process::spawn(server.args(settings)));
        wait_until("PostgreSQL starts", || {
            assert!(process.exit_status().is_none(), "PostgreSQL ended");
            process.stderr().contains("database system is ready to accept")
        });
    }

    /// Stops it without a checkpoint or a word to its clients.
    pub fn crash(&mut self) {
        if let Some(process) = &mut self.process {
            process.signal("QUIT");
            process.wait();
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// A `redis-server` in any role, which keeps its port across restarts.
pub struct RedisNode {
    pub port: u16,
    pub process: Process,
    folder: TempDir,
}

impl RedisNode {
    /// `configuration` may say `$PORT` for its port, and `$SPARE` for another that is free.
    pub fn start(configuration: &str) -> Self {
        let (port, folder) = (lasting_port(), TempDir::new().unwrap());
        let text = format!("bind 127.0.0.1\nport $PORT\n{configuration}\n")
            .replace("$PORT", &port.to_string())
            .replace("$SPARE", &lasting_port().to_string());
        fs::write(folder.path().join("redis.conf"), text).unwrap();
        Self { port, process: Self::spawn(folder.path(), port), folder }
    }

    fn spawn(folder: &Path, port: u16) -> Process {
        let is_sentinel =
            fs::read_to_string(folder.join("redis.conf")).unwrap().contains("sentinel ");
        let role: &[&str] = if is_sentinel { &["--sentinel"] } else { &["--save", ""] };
        let mut server = Command::new("redis-server");
        let process = Process::spawn(server.arg("./redis.conf").args(role).current_dir(folder));
        wait_until("Redis listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        process
    }

    pub fn start_again(&mut self) {
        self.process = Self::spawn(self.folder.path(), self.port);
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Runs `redis-cli` with these words.
    #[track_caller]
    pub fn ask(&self, words: &str) -> String {
        let mut client = Command::new("redis-cli");
        client.env("REDISCLI_AUTH", PASSWORD).args(["-p", &self.port.to_string()]);
        run(client.args(words.split(' ')).stdin(Stdio::null()))
    }
}

/// A certificate for 127.0.0.1, its key, and the authority that signed it.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn create() -> Self {
        let folder = TempDir::new().unwrap();
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        for words in [
            "-subj /CN=authority -keyout authority.key -out authority.crt",
            "-subj /CN=server -keyout server.key -out server.crt -CA authority.crt \
             -CAkey authority.key -addext subjectAltName=IP:127.0.0.1 \
             -addext basicConstraints=CA:FALSE",
        ] {
            let words = new.split(' ').chain(words.split_whitespace()).map(OsStr::new);
            run(Command::new("openssl").args(words).current_dir(&folder));
        }
        Self(folder)
    }

    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }
}
