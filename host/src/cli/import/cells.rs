//! The values in cells.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::DateTime;

use crate::model::Time;

pub const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"];

/// An offset from UTC, as it ends a time.
#[derive(Clone)]
pub struct Offset(String);

impl FromStr for Offset {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let offset = if text.eq_ignore_ascii_case("utc") { "Z" } else { text };
        let is_offset = format!("2000-01-01T00:00:00{offset}").parse::<Time>().is_ok();
        ensure!(is_offset, "write it like +08:00");
        Ok(Self(offset.to_owned()))
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// RFC 3339, or seconds or milliseconds since 1970, which their length tells apart.
pub fn time(text: &str, offset: Option<&Offset>) -> Result<Time> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    if is_digits(whole) && is_digits(fraction) {
        let millis = match whole.len() {
            9 | 10 => format!("{whole}{fraction:0<3.3}"),
            12 | 13 => whole.to_owned(),
            _ => bail!("`{text:.40}` is not a time in seconds or milliseconds since 1970"),
        };
        return Ok(Time::from_millis(millis.parse()?)?);
    }
    // Databases write a space before the offset, or UTC for Z.
    let joined = text.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-");
    if let Ok(time) = joined.parse() {
        return Ok(time);
    }
    let local: DateTime = text.parse().ok().with_context(|| {
        format!("`{text:.40}` is not a time; write it like 2027-01-02T12:00:00Z, the year first")
    })?;
    let Offset(offset) = offset.with_context(|| {
        format!("`{text}` has no offset, so it is ambiguous; add one, or pass --utc-offset +00:00")
    })?;
    Ok(format!("{local}{offset}").parse()?)
}

/// Weights and closeness are too small for a comma to be anything but a decimal one.
pub fn number(text: &str) -> Result<f64> {
    let number = text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite());
    number.with_context(|| format!("`{text:.40}` is not a number"))
}

/// Refuses an id that a spreadsheet took for a quantity, as it would name someone else.
pub fn id(text: &str) -> Result<&str> {
    ensure!(!SPREADSHEET_ERRORS.contains(&text), "`{text}` is a spreadsheet's error, not an id");
    let is_rounded = text.contains("E+") && text.parse::<f64>().is_ok();
    ensure!(
        !is_rounded && !text.strip_suffix(".0").is_some_and(is_digits),
        "the id `{text:.40}` was saved as a number; save that column as text"
    );
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moment_has_many_spellings() {
        let offset = "+08:00".parse().unwrap();
        for text in [
            "2024-01-13T00:00:00.5Z",
            "2024-01-13 00:00:00.500 UTC",
            "2024-01-12 19:00:00.5 -0500",
            "2024-01-13 00:00:00.5+00",
            "2024-01-13 08:00:00.5",
            "1705104000.5",
            "1705104000500",
        ] {
            assert_eq!(time(text, Some(&offset)).unwrap(), Time(1_705_104_000_500), "{text}");
        }
        for text in ["2024-01-13 08:00", "01/02/2024", "20240113", "45304.5"] {
            assert!(time(text, None).is_err(), "{text}");
        }
    }
}
