//! Rows of cells, as spreadsheets, databases and people write them.
//!
//! A strict CSV reader will not do: edge lists are aligned with spaces, a space may come before a
//! quote, and one stray quote must cost one row, not the rest of the file.

use anyhow::{Result, anyhow};

use super::lines::{Line, Lines};

/// In order of preference. A space stands for any run of white space.
pub const SEPARATORS: [char; 5] = ['\t', ',', ';', '|', ' '];
/// Lines that are looked at to find the header and the separator.
pub const SAMPLE_LINES: usize = 100;
const QUOTED_ROW_BYTES: usize = 256 << 10;

enum Misquoted {
    /// The cell may go on in the next line.
    Open,
    Stray,
}

/// Cells without the space around them.
fn split(text: &str, separator: char) -> Result<Vec<String>, Misquoted> {
    let ends_cell = |c: char| c == separator || separator == ' ' && c.is_whitespace();
    let is_padding = |c: char| c.is_whitespace() && (separator == ' ' || c != separator);
    let (mut cells, mut rest) = (Vec::new(), text.trim_end_matches(is_padding));
    loop {
        rest = rest.trim_start_matches(is_padding);
        let mut cell = String::new();
        let is_quoted = rest.starts_with('"');
        while let Some(opened) = rest.strip_prefix('"') {
            let (part, after) = opened.split_once('"').ok_or(Misquoted::Open)?;
            cell.push_str(part);
            cell.extend(after.starts_with('"').then_some('"'));
            rest = after;
        }
        let (plain, after) = rest.split_once(ends_cell).unzip();
        let plain = plain.unwrap_or(rest).trim();
        if is_quoted && !plain.is_empty() {
            return Err(Misquoted::Stray);
        }
        cells.push(cell + plain);
        match after {
            Some(after) => rest = after,
            None => return Ok(cells),
        }
    }
}

/// The cells of one line, up to the last that is filled; none if it cannot be read.
pub fn cells_of(line: &Line, separator: char) -> Vec<String> {
    let cells = line.text().ok().and_then(|text| split(text, separator).ok());
    let mut cells = cells.unwrap_or_default();
    cells.truncate(filled(&cells));
    cells
}

/// How many cells there are, less the empty ones at the end.
pub fn filled(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The row that begins with `first`, or why it cannot be read.
pub fn row(first: &Line, lines: &mut Lines, separator: char) -> Result<Result<Vec<String>>> {
    let text = match first.text() {
        Ok(text) => text,
        Err(cause) => return Ok(Err(cause)),
    };
    let mut outcome = split(text, separator);
    let (mut joined, mut later) = (String::new(), Vec::new());
    while matches!(outcome, Err(Misquoted::Open))
        && joined.len() < QUOTED_ROW_BYTES
        && let Some(line) = lines.next()?
    {
        if joined.is_empty() {
            joined.push_str(text);
        }
        match line.text() {
            Err(_) => outcome = Err(Misquoted::Stray),
            Ok(more) => {
                joined.push_str(more);
                // Only a quote that is not doubled can end the cell.
                if more.replace("\"\"", "").contains('"') {
                    outcome = split(&joined, separator);
                }
            }
        }
        later.push(line);
    }
    Ok(outcome.map_err(|_| {
        lines.put_back(later);
        anyhow!("a quoted cell does not end at a separator; write a quote inside it as \"\"")
    }))
}

/// Whether this is the row of sums that a spreadsheet has at its end.
pub fn is_total(cells: &[String], lines: &mut Lines) -> Result<bool> {
    let label = cells.first().map_or("", |label| label.trim_end_matches(':'));
    let is_label = |word: &&str| label.eq_ignore_ascii_case(word);
    Ok(["total", "totals", "grand total"].iter().any(is_label) && lines.peek(1)?.is_empty())
}

/// A column's name without its case, spaces and punctuation.
pub fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_lose_their_padding_and_quotes() {
        let cells = |text, separator| split(text, separator).ok().unwrap();
        assert_eq!(cells(" a , \" b,\"\"c\"\"\" ,,5\"\r\n", ','), ["a", " b,\"c\"", "", "5\""]);
        assert_eq!(cells("  1 \t \"a b\"   2 \n", ' '), ["1", "a b", "2"]);
        assert_eq!(cells("\ta b\t\"\"\t\n", '\t'), ["", "a b", "", ""]);
    }
}
