//! The `feedloom` command.

mod backup;
mod client;
mod demo;
mod export;
mod import;
mod plugin;
mod serve;
mod settings_file;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::Settings;

/// A feed platform whose business rules are sandboxed WebAssembly plugins
#[derive(Parser)]
#[command(name = "feedloom", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a server
    Serve(Box<Settings>),
    /// Write, test and deploy plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Run a throwaway server with a small invented community
    Demo(demo::Demo),
    /// Bring data into a running server
    #[command(subcommand)]
    Import(import::Import),
    /// Write out everything, or what is one user's, in the form that `import all` restores
    Export(export::Export),
    /// Save a consistent copy of a running server's database
    Backup(backup::Backup),
    /// Make a data folder from a backup
    Restore(backup::Restore),
}

/// Runs the command that the process's arguments name.
pub fn run() -> Result<()> {
    let matches = settings_file::matches(Cli::command())?;
    match Cli::from_arg_matches(&matches)?.command {
        Command::Serve(settings) => serve::run(*settings),
        Command::Plugin(command) => command.run(),
        Command::Demo(demo) => demo.run(),
        Command::Import(import) => import.run(),
        Command::Export(export) => export.run(),
        Command::Backup(backup) => backup.run(),
        Command::Restore(restore) => restore.run(),
    }
}
