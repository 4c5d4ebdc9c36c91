//! How the plugin tools print.

use indicatif::{HumanBytes, HumanCount};
use serde_json::Value;
use similar::TextDiff;

use crate::plugins::{CallCost, Preview, Trace};

pub fn preview(preview: &Preview) {
    for action in &preview.actions {
        println!("{} {:#}\n", action.action, action.value);
        for (template, output) in &action.rendered {
            println!("--- {template}\n{}\n", printable(output));
        }
    }
    if preview.actions.is_empty() {
        println!("No actions.");
    }
    trace(&preview.trace);
}

/// The logs, then the costliest call of each name against its limits.
pub fn trace(trace: &Trace) {
    for line in &trace.logs {
        println!("  {:<10} {}", line.level, printable(&line.message));
    }
    let mut costliest: Vec<&CallCost> = Vec::new();
    for call in &trace.calls {
        match costliest.iter_mut().find(|known| known.call == call.call) {
            Some(known) if known.fuel < call.fuel => *known = call,
            Some(_) => {}
            None => costliest.push(call),
        }
    }
    for cost in costliest {
        println!(
            "  {:<10} fuel {} of {} ({:.1}%), memory {} of {}",
            cost.call,
            HumanCount(cost.fuel),
            HumanCount(cost.fuel_limit),
            100.0 * cost.fuel as f64 / cost.fuel_limit.max(1) as f64,
            HumanBytes(cost.memory_bytes as u64),
            HumanBytes(cost.memory_limit_bytes as u64),
        );
    }
}

pub fn difference(before: &Value, after: &Value) {
    let (before, after) = (format!("{before:#}\n"), format!("{after:#}\n"));
    print!("{}", TextDiff::from_lines(&before, &after).unified_diff().context_radius(2));
}

/// Users' text without the control characters that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
