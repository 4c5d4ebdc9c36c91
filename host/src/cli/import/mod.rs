//! `feedloom import`.

mod activities;
mod cells;
mod follows;
mod lines;
mod records;
mod table;
mod upload;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::client::Connection;
use cells::Offset;
use lines::Lines;

#[derive(Subcommand)]
pub enum Import {
    /// Add follows from an edge list: who follows, whom, and optionally a time and a closeness
    Follows(Source),
    /// Add activities from JSON Lines, or from CSV with a header
    Activities {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        extras: activities::Extras,
    },
    /// Restore what `feedloom export` wrote
    All {
        /// The export, which may be gzip; `-` is standard input
        file: PathBuf,
        /// Give activities new ids if this server has used theirs
        #[arg(long)]
        renumber: bool,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(Args)]
pub struct Source {
    /// The file, which may be gzip; `-` is standard input
    file: PathBuf,
    /// The offset of times that have none, such as +00:00
    #[arg(long, value_name = "OFFSET", allow_hyphen_values = true)]
    utc_offset: Option<Offset>,
    #[command(flatten)]
    connection: Connection,
}

impl Import {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Follows(Source { file, utc_offset, connection }) => {
                follows::import(Lines::open(&file)?, connection.client()?, utc_offset.as_ref())
            }
            Self::Activities { source: Source { file, utc_offset, connection }, extras } => {
                let (mut lines, client) = (Lines::open(&file)?, connection.client()?);
                // Activities without their actors' settings and blocks could reach the wrong people.
                if records::is_export(&mut lines)? {
                    return records::import(lines, client, false);
                }
                activities::import(lines, client, utc_offset.as_ref(), &extras)
            }
            Self::All { file, renumber, connection } => {
                records::import(Lines::open(&file)?, connection.client()?, renumber)
            }
        }
    }
}
