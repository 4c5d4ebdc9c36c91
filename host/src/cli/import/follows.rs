//! Edge lists.

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::cells::{self, Offset};
use super::lines::{Line, Lines};
use super::table::{self, SAMPLE_LINES, SEPARATORS};
use super::upload::Upload;
use crate::cli::client::Client;
use crate::model::{Time, limits};

/// Lines that may stand above a header.
const TITLE_LINES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Follower,
    Followed,
    /// A name such as `user`: whichever side the other column is not.
    Either,
    Time,
    Closeness,
    /// With no header, a later cell is a time or a closeness, as its value says.
    Unnamed,
    Other,
}

impl Column {
    fn named(name: &str) -> Self {
        let name = table::plain_name(name);
        let ends = ["id", "name", "user", "node", "account", "feed"];
        let stem = ends.iter().fold(&*name, |name, end| {
            name.strip_suffix(end).filter(|stem| !stem.is_empty()).unwrap_or(name)
        });
        match stem {
            "follower" | "followedby" | "subscriber" | "fan" | "source" | "src" | "from" => {
                Self::Follower
            }
            "followee" | "followed" | "following" | "follows" | "follow" | "friend" | "leader"
            | "target" | "dst" | "dest" | "destination" | "to" => Self::Followed,
            "user" | "account" | "actor" | "feed" => Self::Either,
            "time" | "timestamp" | "date" | "datetime" | "since" | "created" | "createdat"
            | "followedat" => Self::Time,
            "closeness" => Self::Closeness,
            _ => Self::Other,
        }
    }
}

struct Layout {
    separator: char,
    columns: Vec<Column>,
    /// Whether a header named the columns.
    is_named: bool,
    /// The last line above the rows.
    heading_end: u64,
}

#[derive(Default, Serialize)]
struct Follow<'a> {
    user: &'a str,
    target: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    closeness: Option<f64>,
}

pub fn import(mut lines: Lines, client: Client, offset: Option<&Offset>) -> Result<()> {
    ensure!(
        !lines.peek(1)?.iter().any(|line| line.trimmed().starts_with(b"{")),
        "the file is JSON, not an edge list; an export is restored with `feedloom import all`"
    );
    let sample = lines.peek(SAMPLE_LINES)?;
    let layout = Layout::from_header(&sample).or_else(|| Layout::from_rows(&sample)).context(
        "the file holds no follows; each line needs two ids, with a tab, comma, semicolon or \
         space between them",
    )?;
    let mut upload = Upload::new(client, "follows", limits::BATCH_FOLLOWS, &lines);
    while let Some(line) = lines.next_filled()? {
        if line.number <= layout.heading_end {
            upload.skip(line.number, "a title or a header");
        } else if line.is_comment() {
            upload.skip(line.number, "a comment");
        } else {
            match table::row(&line, &mut lines, layout.separator)? {
                Ok(row) if table::filled(&row) == 0 => {}
                Ok(row) if table::is_total(&row, &mut lines)? => upload.skip(line.number, "totals"),
                row => {
                    let follow = row.and_then(|row| layout.follow(&row, offset));
                    upload.add(line.number, follow)?;
                }
            }
        }
    }
    upload.finish()
}

impl Layout {
    /// From a line that names both sides, be it a comment or not.
    fn from_header(sample: &[Line]) -> Option<Self> {
        let header = |line: &Line, separator| {
            let mut names = table::cells_of(line, separator);
            let is_marked = separator == ' ' && names.first().is_some_and(|name| name.len() == 1);
            names.drain(..usize::from(is_marked && line.is_comment()));
            let mut columns: Vec<_> = names.iter().map(|name| Column::named(name)).collect();
            for side in [Column::Follower, Column::Followed] {
                if !columns.contains(&side) {
                    *columns.iter_mut().find(|column| **column == Column::Either)? = side;
                }
            }
            // Prose can hold two such words. It is told by rows that are not as wide.
            let mut rows = sample.iter().filter(|row| row.number > line.number).peekable();
            let is_as_wide = |row| table::cells_of(row, separator).len() == columns.len();
            let is_prose = separator == ' ' || line.is_comment();
            let fits = !is_prose || rows.peek().is_none() || rows.any(is_as_wide);
            fits.then_some(Self { separator, columns, is_named: true, heading_end: line.number })
        };
        let mut lines = sample.iter().take(TITLE_LINES);
        lines.find_map(|line| SEPARATORS.iter().find_map(|separator| header(line, *separator)))
    }

    /// From the shape that most lines have. The first column follows the second.
    fn from_rows(sample: &[Line]) -> Option<Self> {
        let lines: Vec<_> = sample.iter().filter(|line| !line.is_comment()).collect();
        let splitting = |separator, least| {
            let rows = lines.iter().map(|line| (line.number, table::cells_of(line, separator)));
            let rows: Vec<_> = rows.filter(|(_, cells)| cells.len() >= 2).collect();
            (rows.len() >= least).then_some((separator, rows))
        };
        let (separator, rows) = [lines.len() / 2 + 1, 1].into_iter().find_map(|least| {
            SEPARATORS.into_iter().find_map(|separator| splitting(separator, least))
        })?;
        let as_wide = |width| rows.iter().filter(|(_, cells)| cells.len() == width).count();
        let usual = rows.iter().map(|(_, cells)| cells.len()).max_by_key(|w| as_wide(*w))?;
        let numbers = |cells: &[String]| {
            cells.iter().take(2).filter(|cell| cell.parse::<i128>().is_ok()).count()
        };
        // Words above a table of numbers are its heading, whatever they say.
        let words = rows.iter().take_while(|(_, cells)| numbers(cells) == 0).count();
        let is_numeric = rows[words..].iter().all(|(_, cells)| numbers(cells) == 2);
        let is_title = |cells: &[String]| cells.len() != usual && separator == ' ';
        let first = (rows.get(words).filter(|_| is_numeric && words * 2 < rows.len()))
            .or_else(|| rows.iter().find(|(_, cells)| !is_title(cells)))?;
        // A line that starts with a number is a row, if a faulty one, and never a title.
        let is_row = |line: &&&Line| line.trimmed().first().is_some_and(u8::is_ascii_digit);
        let first = lines.iter().find(is_row).map_or(first.0, |line| line.number.min(first.0));
        let columns = vec![Column::Follower, Column::Followed, Column::Unnamed, Column::Unnamed];
        Some(Self { separator, columns, is_named: false, heading_end: first - 1 })
    }

    fn follow(&self, row: &[String], offset: Option<&Offset>) -> Result<String> {
        let (found, most) = (table::filled(row), self.columns.len());
        ensure!(found <= most, "it has {found} cells, more than the {most} columns");
        let mut follow = Follow::default();
        for (column, cell) in self.columns.iter().zip(row).filter(|(_, cell)| !cell.is_empty()) {
            let fraction = || cells::number(cell).ok().filter(|n| (0.0..=1.0).contains(n));
            match column {
                Column::Follower if follow.user.is_empty() => follow.user = cells::id(cell)?,
                Column::Followed if follow.target.is_empty() => follow.target = cells::id(cell)?,
                Column::Closeness => follow.closeness = Some(cells::number(cell)?),
                Column::Unnamed if fraction().is_some() => follow.closeness = fraction(),
                Column::Time | Column::Unnamed => {
                    let time = cells::time(cell, offset);
                    follow.time = Some(match self.is_named {
                        true => time?,
                        false => time.context("a later cell must be a closeness or a time")?,
                    });
                }
                _ => {}
            }
        }
        ensure!(!follow.user.is_empty() && !follow.target.is_empty(), "it does not have two ids");
        Ok(serde_json::to_string(&follow)?)
    }
}
