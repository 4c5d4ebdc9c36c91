//! `feedloom demo`: a server on a throwaway folder, filled through its own API.

mod community;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Command, FromArgMatches};

use super::client::Client;
use super::serve::serve;
use crate::access::new_key;
use crate::config::Settings;

const REMOVAL_ATTEMPTS: usize = 50;
const REMOVAL_PAUSE: Duration = Duration::from_millis(20);

#[derive(Args)]
pub struct Demo {
    /// The address to serve HTTP on. Whoever reaches it can act as any of the demo's users
    #[arg(long, env = "FEEDLOOM_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,

    /// The folder for compiled plugins [default: a throwaway one]
    #[arg(long, env = "FEEDLOOM_CODE_CACHE", value_name = "DIR")]
    code_cache: Option<PathBuf>,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let folder = tempfile::TempDir::with_prefix("feedloom-demo-")
            .context("cannot make a temporary folder")?;
        let key = new_key();
        let settings = Settings {
            listen: self.listen,
            data: folder.path().to_owned(),
            code_cache: self.code_cache,
            admin_key: Some(key.clone()),
            public_pages: true,
            demo: true,
            ..default_settings()?
        };
        let outcome = serve(settings, move |address| {
            let site = format!("http://{}", reachable(address));
            println!("Feedloom is listening on {site}");
            println!("Compiling the plugins and inviting a small community…");
            community::fill(&Client::new(&site, &key), &site).context("cannot fill the demo")?;
            print_welcome(&site, &key);
            Ok(())
        });
        outcome.and(remove(folder.path()))
    }
}

/// A store's threads may still be writing as they close, which fails one attempt.
fn remove(folder: &Path) -> Result<()> {
    for _ in 0..REMOVAL_ATTEMPTS {
        if std::fs::remove_dir_all(folder).is_ok() {
            return Ok(());
        }
        std::thread::sleep(REMOVAL_PAUSE);
    }
    anyhow::bail!("cannot remove the demo's data in {}", folder.display())
}

/// The environment is ignored, as it may name a real database.
fn default_settings() -> Result<Settings> {
    let command = Settings::augment_args(Command::new("demo")).mut_args(|flag| flag.env(None));
    Ok(Settings::from_arg_matches(&command.try_get_matches_from(["demo"])?)?)
}

fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        (Ipv4Addr::LOCALHOST, address.port()).into()
    } else {
        address
    }
}

fn print_welcome(site: &str, key: &str) {
    println!(
        "
  Ann's timeline   {site}/demo
  Public pages     {site}/
  Console          {site}/console
  Admin key        {key}

The same feed from the API:

  curl -H 'Authorization: Bearer {key}' '{site}/v1/users/ann/home?view=top&template=text&limit=3'

Ctrl-C stops the demo and removes its data."
    );
}
