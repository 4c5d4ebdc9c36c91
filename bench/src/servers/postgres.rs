//! A private PostgreSQL, with its default durability.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::site::Site;
use crate::process::{Process, free_port, run};

/// PostgreSQL refuses to run as root, so root runs it as this user and group.
const NOBODY: u32 = 65534;

/// Starts it on `folder/postgres`, which is made if it is missing, and returns its URL.
pub async fn start(site: &Site, folder: &Path) -> Result<(Process, String)> {
    let data = folder.join("postgres");
    let as_root = fs::metadata("/proc/self")?.uid() == 0;
    let program = |name| {
        let mut command = Command::new(programs().join(name));
        if as_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir("/");
        command
    };
    fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    if !data.exists() {
        fs::create_dir(&data)?;
        if as_root {
            chown(&data, Some(NOBODY), Some(NOBODY))?;
        }
        let settings =
            ["--username=bench", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
        run(program("initdb").args(settings).arg(&data))?;
    }
    let port = free_port()?.to_string();
    let mut server = program("postgres");
    server.arg("-D").arg(&data).args(["-h", "127.0.0.1", "-p", &port, "-k", ""]);
    server.args(["--shared_buffers=1GB", "--max_wal_size=4GB"]);
    let mut process = site.spawn("postgres", &mut server)?.ended_by("INT");
    let asking = ["-h", "127.0.0.1", "-p", &port, "-U", "bench", "-d", "postgres"];
    process.ready(async || run(program("pg_isready").args(asking))).await?;
    Ok((process, format!("postgres://bench@127.0.0.1:{port}/postgres")))
}

/// Debian keeps the server's programs off `PATH`, in a folder for each version.
fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders = versions.map(|version| version.path().join("bin"));
    folders.filter(|folder| folder.join("postgres").exists()).max().unwrap_or_default()
}
