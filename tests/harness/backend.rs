//! The engines behind a cluster: a fresh PostgreSQL database and a private Redis.

use std::net::TcpListener;
use std::process::Command;

use tempfile::TempDir;

use super::{Process, wait_for};

/// Whether servers run on PostgreSQL and Redis unless a test says otherwise.
pub fn clustered() -> bool {
    match std::env::var("FEEDLOOM_TEST_BACKEND").as_deref() {
        Ok("cluster") => true,
        Ok("embedded") | Err(_) => false,
        Ok(other) => panic!("FEEDLOOM_TEST_BACKEND is {other:?}; use embedded or cluster"),
    }
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// An empty database on the PostgreSQL that `tests/run` starts, removed when dropped.
pub struct Database {
    pub url: String,
    name: String,
    server_url: String,
}

impl Database {
    pub fn create() -> Self {
        let server_url = std::env::var("FEEDLOOM_TEST_POSTGRES")
            .expect("this test needs PostgreSQL: run it as `tests/run with cargo test …`");
        let name = format!("test_{:016x}", rand::random::<u64>());
        let created = psql(&server_url, &format!("CREATE DATABASE {name}"));
        assert!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));
        let url = format!("{}/{name}", server_url.rsplit_once('/').unwrap().0);
        Self { url, name, server_url }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        psql(&self.server_url, &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}

fn psql(url: &str, statement: &str) -> std::process::Output {
    Command::new("psql").args(["--no-psqlrc", url, "--command", statement]).output().unwrap()
}

/// A Redis server of the test's own.
pub struct Redis {
    pub url: String,
    pub process: Process,
    _folder: TempDir,
}

impl Redis {
    pub fn start() -> Self {
        // Another test may take the port first; then Redis exits, and gets a new one.
        wait_for("Redis finds a port", || {
            let (port, folder) = (free_port().to_string(), TempDir::new().unwrap());
            let mut process = Process::spawn(
                Command::new("redis-server")
                    .args(["--bind", "127.0.0.1", "--port", &port, "--save", ""])
                    .current_dir(&folder),
            );
            let ready = wait_for("Redis starts", || match process.exit_status() {
                Some(_) => Some(false),
                None => process.stdout().contains("Ready to accept connections").then_some(true),
            });
            let url = format!("redis://127.0.0.1:{port}");
            ready.then_some(Self { url, process, _folder: folder })
        })
    }
}
