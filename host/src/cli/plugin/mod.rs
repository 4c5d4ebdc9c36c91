//! `feedloom plugin`: the plugin author's tools.

mod build;
mod fixture;
mod local;
mod remote;
mod scaffold;
mod show;

use anyhow::{Error, Result};
use clap::Subcommand;

use super::client::Connection;

#[derive(Subcommand)]
pub enum Command {
    /// Make a crate that builds, tests and deploys as it is
    New {
        /// The plugin's name, and its folder's
        name: String,
    },
    /// Build the plugin in this folder into NAME.wasm, and check it as a server would
    Build(local::Source),
    /// Run each fixture in the server's sandbox, and compare with its snapshot
    Test(local::Test),
    /// Show what one payload becomes, in every template
    Run(local::Run),
    /// Make a new version live, or start it as a canary
    Deploy(remote::Deploy),
    /// Show what a new version would change, on the live one's recent inputs
    Replay(remote::Replay),
    /// Make the canary live
    Promote(remote::Named),
    /// End the canary, or else return to the version before
    Rollback(remote::Named),
    /// List a server's plugins
    List(Connection),
    /// Print a plugin's log lines, panics and failures
    Logs(remote::Logs),
    /// A server's child process: compiles standard input under time and memory caps
    #[command(hide = true)]
    Compile {
        #[arg(long)]
        seconds: u64,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::New { name } => scaffold::create(&name),
            Self::Build(source) => block_on(source.build()),
            Self::Test(test) => block_on(test.run()),
            Self::Run(run) => block_on(run.run()),
            Self::Deploy(deploy) => deploy.run(),
            Self::Replay(replay) => replay.run(),
            Self::Promote(plugin) => plugin.take("promote"),
            Self::Rollback(plugin) => plugin.take("rollback"),
            Self::List(connection) => remote::list(&connection),
            Self::Logs(logs) => logs.run(),
            Self::Compile { seconds } => {
                crate::sandbox::compile_for_parent(seconds).map_err(Error::msg)
            }
        }
    }
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(command)
}
