//! A file as numbered lines, read under a progress bar.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::cells::SPREADSHEET_ERRORS;
use crate::model::limits;

const GZIP: [u8; 2] = [0x1f, 0x8b];
/// Spreadsheets such as .xlsx are zip files.
const ZIP: [u8; 4] = *b"PK\x03\x04";
const BUFFER_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub struct Line {
    pub number: u64,
    /// With its line end, which matters inside a quoted cell.
    bytes: Vec<u8>,
}

impl Line {
    pub fn text(&self) -> Result<&str> {
        str::from_utf8(&self.bytes).ok().context("it is not UTF-8; save the file as UTF-8")
    }

    pub fn trimmed(&self) -> &[u8] {
        self.bytes.trim_ascii()
    }

    pub fn is_comment(&self) -> bool {
        let starts = |mark: &&str| self.trimmed().starts_with(mark.as_bytes());
        ["#", "%", "//", "```"].iter().any(starts) && !SPREADSHEET_ERRORS.iter().any(starts)
    }
}

pub struct Lines {
    input: BufReader<Box<dyn Read>>,
    read: u64,
    returned: VecDeque<Line>,
    pub progress: ProgressBar,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        Self::try_open(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn try_open(path: &Path) -> Result<Self> {
        let (mut input, length): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), 0)
        } else {
            (Box::new(File::open(path)?), path.metadata()?.len())
        };
        let mut start = Vec::new();
        input.by_ref().take(4).read_to_end(&mut start)?;
        ensure!(start != ZIP, "it is a spreadsheet or a zip file; save it as CSV, or unpack it");
        let is_gzip = start.starts_with(&GZIP);
        let progress = progress_bar(length)?;
        let mut input: Box<dyn Read> =
            Box::new(progress.wrap_read(io::Cursor::new(start).chain(input)));
        if is_gzip {
            input = Box::new(MultiGzDecoder::new(input));
        }
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let input = BufReader::with_capacity(BUFFER_BYTES, Box::new(text) as Box<dyn Read>);
        Ok(Self { input, read: 0, returned: VecDeque::new(), progress })
    }

    /// The next line, which ends at LF, CRLF or CR.
    pub fn next(&mut self) -> Result<Option<Line>> {
        if let Some(line) = self.returned.pop_front() {
            return Ok(Some(line));
        }
        let (number, mut bytes) = (self.read + 1, Vec::new());
        while bytes.last() != Some(&b'\n') {
            let waiting = self.input.fill_buf();
            let waiting = waiting.with_context(|| format!("cannot read line {number}"))?;
            if waiting.is_empty() || bytes.last() == Some(&b'\r') && waiting[0] != b'\n' {
                break;
            }
            let end = waiting.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let taken = end.map_or(waiting.len(), |end| end + 1);
            bytes.extend_from_slice(&waiting[..taken]);
            self.input.consume(taken);
            ensure!(
                bytes.len() <= limits::EXPORT_LINE_BYTES,
                "line {number} is over the limit of {} MiB",
                limits::EXPORT_LINE_BYTES >> 20
            );
        }
        self.read = number;
        Ok((!bytes.is_empty()).then_some(Line { number, bytes }))
    }

    /// The next line that is not blank.
    pub fn next_filled(&mut self) -> Result<Option<Line>> {
        loop {
            match self.next()? {
                Some(line) if line.trimmed().is_empty() => {}
                line => return Ok(line),
            }
        }
    }

    /// Makes `lines` the next to be read.
    pub fn put_back(&mut self, lines: Vec<Line>) {
        lines.into_iter().rev().for_each(|line| self.returned.push_front(line));
    }

    /// The next `count` lines that are not blank, which remain to be read.
    pub fn peek(&mut self, count: usize) -> Result<Vec<Line>> {
        let (mut all, mut filled) = (Vec::new(), Vec::new());
        while filled.len() < count
            && let Some(line) = self.next()?
        {
            if !line.trimmed().is_empty() {
                filled.push(line.clone());
            }
            all.push(line);
        }
        self.put_back(all);
        Ok(filled)
    }
}

/// It is drawn only on a terminal.
fn progress_bar(length: u64) -> Result<ProgressBar> {
    let (bar, template) = match length {
        0 => (ProgressBar::no_length(), "{spinner} {bytes}, {msg}"),
        _ => (ProgressBar::new(length), "{wide_bar} {percent}%, {msg}, {eta} left"),
    };
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?)
        .with_finish(ProgressFinish::AndClear))
}
