//! Markdown tables, printed a row at a time so that a run cut short still gives figures.

use std::cell::Cell;

const FIGURES: &[&str] = &["Measure", "Feedloom", "Compared with", "Ratio", "Target", "Met"];

thread_local! {
    /// The columns of the table that is being printed.
    static COLUMNS: Cell<&'static [&'static str]> = const { Cell::new(&[]) };
}

/// Prints one row, after a heading if the last row belonged to another table.
pub fn print_cells(columns: &'static [&'static str], cells: &[&str]) {
    if COLUMNS.replace(columns) != columns {
        println!("\n| {} |\n{}|", columns.join(" | "), "|---".repeat(columns.len()));
    }
    let cell = |index| cells.get(index).map_or(String::new(), |cell: &&str| escape(cell));
    println!("| {} |", (0..columns.len()).map(cell).collect::<Vec<_>>().join(" | "));
}

pub fn print_failure(scenario: &str, error: &anyhow::Error) {
    print_cells(
        FIGURES,
        &[&format!("`{scenario}` failed: {error:#}"), "", "", "", "", "**error**"],
    );
}

fn escape(cell: &str) -> String {
    cell.replace('|', "\\|").replace('\n', " ")
}

/// One figure. Its target bounds the ratio when it is compared with another, and else the figure.
#[must_use]
pub struct Row {
    measure: String,
    value: f64,
    unit: &'static str,
    other: Option<(&'static str, f64)>,
    target: Option<(String, bool)>,
}

impl Row {
    /// `unit` is written straight after the number, so it brings its own space.
    pub fn new(measure: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self { measure: measure.into(), value, unit, other: None, target: None }
    }

    pub fn against(self, name: &'static str, value: f64) -> Self {
        Self { other: Some((name, value)), ..self }
    }

    pub fn at_most(self, bound: f64) -> Self {
        self.bounded("≤", bound, f64::le)
    }

    pub fn at_least(self, bound: f64) -> Self {
        self.bounded("≥", bound, f64::ge)
    }

    fn bounded(self, sign: &str, bound: f64, holds: fn(&f64, &f64) -> bool) -> Self {
        let (judged, unit) = self.ratio().map_or((self.value, self.unit), |ratio| (ratio, "×"));
        let bound_text = if bound < 1000.0 { bound.to_string() } else { number(bound) };
        let met = judged.is_finite() && holds(&judged, &bound);
        Self { target: Some((format!("{sign} {bound_text}{unit}"), met)), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        self.other.map(|(_, other)| self.value / other)
    }

    fn cells(&self) -> [String; 6] {
        let figure = |value| format!("{}{}", number(value), self.unit);
        let (target, met) = match &self.target {
            Some((target, met)) => (target.as_str(), if *met { "yes" } else { "**no**" }),
            None => ("", ""),
        };
        [
            self.measure.clone(),
            figure(self.value),
            self.other
                .map(|(name, value)| format!("{}, {name}", figure(value)))
                .unwrap_or_default(),
            self.ratio().map(|ratio| format!("{}×", number(ratio))).unwrap_or_default(),
            target.to_owned(),
            met.to_owned(),
        ]
    }

    pub fn print(self) {
        print_cells(FIGURES, &self.cells().each_ref().map(String::as_str));
    }
}

/// Three significant digits for fractions, and commas between thousands.
pub fn number(value: f64) -> String {
    if value.abs() < 99.95 && value.fract() != 0.0 {
        let decimals = (2.0 - value.abs().log10().floor()).min(4.0) as usize;
        return format!("{value:.decimals$}");
    }
    let mut text = format!("{value:.0}");
    let first_digit = usize::from(value < 0.0);
    for index in (first_digit + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(index, ',');
    }
    text
}

/// A count, written as [`number`] writes it.
pub fn count(value: usize) -> String {
    number(value as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_bounds_the_ratio_when_there_is_one() {
        let row = Row::new("Page", 15.25, " µs").against("peer", 30.0).at_most(0.5);
        assert_eq!(row.cells(), ["Page", "15.2 µs", "30 µs, peer", "0.508×", "≤ 0.5×", "**no**"]);
        let row = Row::new("Inserts", 2_345_678.9, "/s").at_least(2e6);
        assert_eq!(row.cells(), ["Inserts", "2,345,679/s", "", "", "≥ 2,000,000/s", "yes"]);
    }

    #[test]
    fn a_comparison_with_nothing_meets_no_target() {
        let row = Row::new("Publishes", 100.0, "/s").against("peer", 0.0).at_least(2.0);
        assert_eq!(row.cells()[5], "**no**");
    }
}
