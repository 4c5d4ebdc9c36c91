//! What a call may use, and what came of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The limits of one call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// About one unit per instruction, and the same on every machine.
    pub fuel: u64,
    pub memory_bytes: usize,
    pub answer_bytes: usize,
}

/// What one call used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub fuel: u64,
    pub memory_bytes: usize,
    pub time: Duration,
}

/// The result of one call, with its cost and what it logged.
#[derive(Debug)]
pub struct Outcome<T> {
    pub result: Result<T, Fault>,
    pub budget: Budget,
    pub usage: Usage,
    pub logs: Vec<LogLine>,
}

impl<T> Outcome<T> {
    /// A call that never started.
    pub fn refused(fault: Fault) -> Self {
        let (budget, usage, logs) = Default::default();
        Self { result: Err(fault), budget, usage, logs }
    }

    /// Reads or checks a successful answer.
    pub fn and_then<U>(self, read: impl FnOnce(T) -> Result<U, Fault>) -> Outcome<U> {
        let Self { result, budget, usage, logs } = self;
        Outcome { result: result.and_then(read), budget, usage, logs }
    }
}

/// Why a call gave no usable answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("it used all of its {0} units of fuel")]
    Fuel(u64),
    #[error("it needed more than its {} MiB of memory", .0 / super::MIB)]
    Memory(usize),
    #[error("it overflowed its stack")]
    Stack,
    #[error("it crashed ({0})")]
    Trap(String),
    #[error("its answer is longer than the limit of {0} bytes")]
    Output(usize),
    #[error("its answer is invalid: {0}")]
    Answer(String),
    #[error("it cannot be loaded: {0}")]
    Load(String),
    #[error("too many of its calls are waiting")]
    Busy,
}

impl Fault {
    /// One word for this kind of fault, as metrics label it.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Fuel(_) => "fuel",
            Self::Memory(_) => "memory",
            Self::Stack => "stack",
            Self::Trap(_) => "trap",
            Self::Output(_) => "output",
            Self::Answer(_) => "answer",
            Self::Load(_) => "load",
            Self::Busy => "busy",
        }
    }
}

/// One message from a guest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LogLine {
    pub level: Level,
    pub message: String,
}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = LogLevel)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl std::fmt::Display for Level {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}
