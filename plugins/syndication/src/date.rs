//! Dates as feeds really spell them.

use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, NaiveTime};
use feedloom_sdk::{input, log};

/// Only orders that cannot be misread: `02/03/2027` is in none of them.
const DATES: [&str; 6] = ["%d %B %Y", "%B %d %Y", "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d-%B-%Y"];
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// Abbreviations in Dutch, French, German, Italian, Portuguese and Spanish that differ from English.
const MONTHS: [(&str, &[&str]); 11] = [
    ("jan", &["ene", "gen", "janv"]),
    ("feb", &["fev", "fév", "févr"]),
    ("mar", &["mär", "märz", "mrz", "mrt", "mars"]),
    ("apr", &["abr", "avr"]),
    ("may", &["mag", "mai", "mei"]),
    ("jun", &["giu", "juin", "juni"]),
    ("jul", &["lug", "juil", "juli"]),
    ("aug", &["ago", "août"]),
    ("sep", &["set", "sept"]),
    ("oct", &["okt", "ott", "out"]),
    ("dec", &["dez", "dic", "déc"]),
];

/// Hours east of UTC. A date without a zone is taken as UTC.
const ZONES: [(i32, &[&str]); 12] = [
    (0, &["", "z", "ut", "utc", "gmt", "wet"]),
    (-4, &["edt"]),
    (-5, &["est", "cdt"]),
    (-6, &["cst", "mdt"]),
    (-7, &["mst", "pdt"]),
    (-8, &["pst"]),
    (1, &["cet", "bst", "west"]),
    (2, &["cest", "eet"]),
    (3, &["eest", "msk"]),
    (9, &["jst", "kst"]),
    (10, &["aest"]),
    (11, &["aedt"]),
];

/// Milliseconds since 1970. A date that cannot be read is logged.
pub fn parse(text: &str) -> Option<i64> {
    let standard = || Some(DateTime::parse_from_rfc2822(text).ok()?.timestamp_millis());
    let time = input::parse_time(text).or_else(standard).or_else(|| loose(&in_english(text)));
    // Sites write year 1 for "no date", and the host takes no year past 9999.
    let time = time.filter(|time| (-30_000_000_000_000..250_000_000_000_000).contains(time));
    if time.is_none() {
        log::warn(&format!("cannot read the date `{text:.60}`, so its entry is dated on arrival"));
    }
    time
}

/// Lower case, without the weekday or commas, and with the month in English.
fn in_english(text: &str) -> String {
    let text = text.to_lowercase();
    let text = match text.split_once(',') {
        Some((weekday, rest)) if !weekday.contains(char::is_numeric) => rest,
        _ => &text,
    };
    let words =
        text.split([',', ' ', '\t', '\n', '\r']).filter(|word| !word.is_empty()).map(|word| {
            let word = word.trim_end_matches('.');
            MONTHS.iter().find(|(_, names)| names.contains(&word)).map_or(word, |(month, _)| month)
        });
    words.collect::<Vec<_>>().join(" ")
}

fn loose(text: &str) -> Option<i64> {
    let (date, rest) = DATES.iter().find_map(|format| {
        let (parsed, rest) = take(text, format)?;
        // A short year would leave the order of the parts in doubt.
        Some((parsed.to_naive_date().ok().filter(|_| parsed.year() > Some(999))?, rest))
    })?;
    let rest = rest.trim_start_matches([' ', 't']);
    let (time, zone) = match TIMES.iter().find_map(|format| take(rest, format)) {
        Some((parsed, zone)) => (parsed.to_naive_time().ok()?, zone.trim()),
        None => (NaiveTime::MIN, rest),
    };
    let east = match ZONES.iter().find(|(_, names)| names.contains(&zone)) {
        Some((hours, _)) => hours * 3600,
        None => {
            take(zone.trim_start_matches("gmt").trim_start_matches("utc"), "%#z")?.0.offset()?
        }
    };
    Some(date.and_time(time).and_utc().timestamp_millis() - i64::from(east) * 1000)
}

fn take<'a>(text: &'a str, format: &str) -> Option<(Parsed, &'a str)> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    Some((parsed, rest))
}
