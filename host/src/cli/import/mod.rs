//! `feedloom import`.

mod activities;
mod cells;
mod follows;
mod lines;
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
        let (Self::Follows(source) | Self::Activities { source, .. }) = &self;
        let (client, lines) = (source.connection.client()?, Lines::open(&source.file)?);
        let offset = source.utc_offset.as_ref();
        match &self {
            Self::Follows(_) => follows::import(lines, client, offset),
            Self::Activities { extras, .. } => activities::import(lines, client, offset, extras),
        }
    }
}
