//! Measures Feedloom beside a tuned axum service over Redis. `docs/performance.md` gives the method.
//!
//! Imports run downward: `scenarios`, `stage`, `servers`, then `traffic` and `peer`, then the rest.

mod http;
mod load;
mod options;
mod peer;
mod process;
mod report;
mod resp;
mod scenarios;
mod servers;
mod stage;
mod traffic;
mod world;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::options::Options;
use crate::scenarios::Scenario;
use crate::stage::Stage;

/// Measures Feedloom beside a tuned axum service over Redis, and prints a Markdown table.
#[derive(Parser)]
#[command(bin_name = "cargo bench -p feedloom-bench --")]
struct Arguments {
    /// What to measure, in this order [default: all but tenfold and soak]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<Scenario>,
    #[command(flatten)]
    options: Options,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Runs what the command line asks for, keeping worlds and logs in `folder`.
///
/// A missed target is a result. Only a scenario that could not be measured is a failure.
pub fn run(folder: &Path) -> Result<ExitCode> {
    // One thread: the load generator must leave the other cores to the servers.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if std::env::args().nth(1).as_deref() == Some(peer::COMMAND) {
        runtime.block_on(peer::serve(peer::Settings::parse_from(std::env::args().skip(1))))?;
        return Ok(ExitCode::SUCCESS);
    }
    // `cargo test --all-targets` starts bench targets too, without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let Arguments { scenarios, options, .. } = Arguments::parse();
    let stage = Stage::new(options, folder)?;
    runtime.block_on(async {
        // Leaving by a return, not by the signal's default action, stops every server.
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            // A load's connections share this task, so Tokio's per-task budget would throttle them.
            measured = tokio::task::unconstrained(scenarios::run(&stage, scenarios)) => {
                Ok(if measured { ExitCode::SUCCESS } else { ExitCode::FAILURE })
            }
            _ = tokio::signal::ctrl_c() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
        }
    })
}
