//! The ways a plugin is called, and what each call may use.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sandbox::{Budget, Export, Fault, MIB, Patience};

const MAX_MEMORY_BYTES: usize = 1024 * MIB;

/// One of a plugin's entry points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Hook {
    Normalize,
    Filter,
    Merge,
    Rank,
    Render,
}

impl Hook {
    pub const ALL: [Self; 5] =
        [Self::Normalize, Self::Filter, Self::Merge, Self::Rank, Self::Render];

    pub fn as_str(self) -> &'static str {
        self.export().name().trim_start_matches("feedloom_")
    }

    pub(super) fn export(self) -> Export {
        match self {
            Self::Normalize => Export::Normalize,
            Self::Filter => Export::Filter,
            Self::Merge => Export::Merge,
            Self::Rank => Export::Rank,
            Self::Render => Export::Render,
        }
    }

    pub(super) fn patience(self) -> Patience {
        let (usual_ms, when_failing_ms) = match self {
            Self::Normalize => (30_000, 3_000),
            Self::Filter | Self::Merge | Self::Rank => (2_000, 200),
            // A page would wait once per item.
            Self::Render => (2_000, 0),
        };
        let [usual, when_failing] = [usual_ms, when_failing_ms].map(Duration::from_millis);
        Patience { usual, when_failing }
    }

    /// Every limit grows with the input, so that no large input fails for its size alone.
    pub(super) fn budget(self, input_bytes: usize, memory_mib: usize) -> Budget {
        let (fuel, fuel_per_byte, answer_bytes) = match self {
            Self::Normalize => (50_000_000, 2_500, MIB + 4 * input_bytes),
            Self::Filter | Self::Merge | Self::Rank => (10_000_000, 500, 64 * 1024 + input_bytes),
            Self::Render => (20_000_000, 10_000, 64 * 1024 + 16 * input_bytes),
        };
        Budget {
            fuel: fuel + fuel_per_byte * input_bytes as u64,
            memory_bytes: MAX_MEMORY_BYTES.min(memory_mib * MIB + 16 * input_bytes),
            answer_bytes,
        }
    }
}

impl std::fmt::Display for Hook {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// A hook that gave no usable answer. Its message holds nothing that the plugin logged.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the `{hook}` hook of plugin `{plugin}` failed: {fault}")]
pub struct Failure {
    pub plugin: String,
    pub hook: Hook,
    pub fault: Fault,
}

impl Failure {
    /// The hook never ran, so trying again later may work.
    pub fn is_busy(&self) -> bool {
        self.fault == Fault::Busy
    }
}
