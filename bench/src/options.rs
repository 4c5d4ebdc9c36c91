//! The command line's options, and the sizes that follow from them.

use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Options {
    /// Multiplies the world's size, and below 1 the fixed rates too. Targets are set for 1
    #[arg(long, default_value_t = 1.0, value_name = "F", value_parser = positive)]
    pub scale: f64,
    /// The length of one measuring period
    #[arg(long, default_value_t = 4.0, value_name = "N", value_parser = positive)]
    pub seconds: f64,
    /// The `feedloom` to measure, from the repository's root [default: a release build]
    #[arg(long, value_name = "PATH")]
    pub binary: Option<PathBuf>,
    /// A setting for every `feedloom serve`, such as `memory=2GiB`; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE")]
    pub settings: Vec<String>,
    /// Builds Feedloom's worlds anew, as a change to its stored format requires
    #[arg(long)]
    pub rebuild: bool,
    /// Runs `width` on PostgreSQL and Redis
    #[arg(long)]
    pub postgres: bool,
    /// The length of `soak`
    #[arg(long, default_value_t = 20.0, value_name = "N", value_parser = positive)]
    pub minutes: f64,
}

impl Options {
    pub fn period(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    /// A count that is `full` at scale 1.
    pub fn count(&self, full: usize) -> usize {
        ((full as f64 * self.scale).round() as usize).max(1)
    }

    /// A rate per second that is `full` at scale 1 and above.
    pub fn rate(&self, full: f64) -> f64 {
        (full * self.scale.clamp(0.02, 1.0)).round().max(5.0)
    }
}

fn positive(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0);
    number.ok_or("expected a number above 0")
}
