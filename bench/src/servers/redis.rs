//! A private `redis-server`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::site::Site;
use crate::process::{Process, free_port};
use crate::resp::{Link, Pipeline};

const TUNING: &[[&str; 2]] = &[
    // No background saves or rewrites, which would land on whatever was being measured.
    ["--save", ""],
    ["--auto-aof-rewrite-percentage", "0"],
    // Huge pages speed up lookups, and cost nothing where Redis never forks.
    ["--disable-thp", "no"],
    ["--rdbcompression", "no"],
    ["--rdbchecksum", "no"],
    ["--latency-tracking", "no"],
    ["--slowlog-log-slower-than", "-1"],
    // Followers stay packed integers, however many there are.
    ["--set-max-intset-entries", "100000000"],
    // Timelines outgrow the packed form of a sorted set, so they need not pass through it.
    ["--zset-max-listpack-entries", "0"],
];

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// Nothing is written until `SAVE`.
    None,
    /// Starts from the folder's saved data, and syncs every write before it answers.
    EveryWrite,
}

pub struct Redis {
    pub process: Process,
    pub link: Link,
    pub address: Address,
}

pub struct Address {
    pub url: String,
    /// Apart from the data, because a socket's path must be short.
    socket_folder: TempDir,
}

impl Address {
    pub fn socket(&self) -> PathBuf {
        self.socket_folder.path().join("redis.sock")
    }
}

impl Redis {
    pub async fn start(site: &Site, folder: &Path, durability: Durability) -> Result<Self> {
        let port = free_port()?.to_string();
        let url = format!("redis://127.0.0.1:{port}");
        let address = Address { url, socket_folder: tempfile::tempdir()? };
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &port, "--logfile", "/dev/stderr"]);
        command.arg("--unixsocket").arg(address.socket()).arg("--dir").arg(folder);
        command.args(TUNING.as_flattened()).env("MALLOC_CONF", "thp:always,metadata_thp:always");
        if durability == Durability::EveryWrite {
            // Redis takes a saved file of this name as the base of its append-only log.
            fs::rename(folder.join("dump.rdb"), folder.join("appendonly.aof"))?;
            command.args(["--appendonly", "yes", "--appendfsync", "always"]);
        }
        let mut process = site.spawn("redis", &mut command)?;
        let loaded = async || {
            let link = Link::connect(&address.socket()).await?;
            link.send(Pipeline::of("DBSIZE", &[])).await?;
            Ok(link)
        };
        Ok(Self { link: process.ready(loaded).await?, process, address })
    }
}
