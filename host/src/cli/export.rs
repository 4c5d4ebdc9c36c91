//! `feedloom export`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use flate2::Compression;
use flate2::read::GzEncoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::backup::write_whole;
use super::client::Connection;

#[derive(Args)]
pub struct Export {
    /// Where to write it, for its owner only, as gzip if it ends in .gz; `-` is standard output
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Only what is this user's
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let path = match &self.user {
            Some(user) => {
                format!("/v1/users/{}/export", utf8_percent_encode(user, NON_ALPHANUMERIC))
            }
            None => "/v1/export".to_owned(),
        };
        // An export that is cut short ends in a read error, so no partial file is left.
        let response = self.connection.client()?.send("GET", &path, &[], &[])?;
        let mut lines = response.into_body().into_reader();
        if self.file == Path::new("-") {
            let copied = io::copy(&mut lines, &mut io::stdout().lock());
            return copied.map(drop).context("the export was cut short");
        }
        let style = ProgressStyle::with_template("{spinner} {bytes}")?;
        let progress = ProgressBar::no_length().with_style(style);
        let mut lines: Box<dyn Read> =
            Box::new(progress.with_finish(ProgressFinish::AndClear).wrap_read(lines));
        if self.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            lines = Box::new(GzEncoder::new(lines, Compression::fast()));
        }
        let bytes = write_whole(&self.file, lines)?;
        println!("Saved {} to {}", bytesize::ByteSize(bytes), self.file.display());
        Ok(())
    }
}
