use std::fmt::Display;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. These names are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Malformed,
    BadCursor,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    TimedOut,
    Blocked,
    Conflict,
    Deleted,
    CursorExpired,
    TooLarge,
    UnsupportedMediaType,
    Invalid,
    LimitExceeded,
    Rejected,
    IdempotencyKeyReused,
    RateLimited,
    QuotaExceeded,
    Overloaded,
    PluginFailed,
    Behind,
    Unavailable,
    Internal,
}

/// A failure, with a detail that is safe to show to the caller.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub code: Code,
    pub detail: String,
    pub retry_after: Option<Duration>,
}

impl Error {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), retry_after: None }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::Invalid, detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(Code::Forbidden, detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(Code::NotFound, detail)
    }

    /// The same answer for what is absent and for what may not be seen.
    pub fn no_such_activity() -> Self {
        Self::not_found("there is no such activity, or this reader may not see it")
    }

    pub fn over_limit(what: &str, found: usize, limit: usize) -> Self {
        Self::new(Code::LimitExceeded, format!("{what}: {found} is over the limit of {limit}"))
    }

    /// A fault of ours. The cause goes to the log and not to the caller.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(Code::Internal, "the server failed; its log has the cause")
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// Says which part of the input is at fault.
    pub fn at(self, place: impl Display) -> Self {
        Self { detail: format!("{place}: {}", self.detail), ..self }
    }

    /// Whether the input is at fault, rather than the server or its stores.
    pub fn is_refusal(&self) -> bool {
        !matches!(self.code, Code::Internal | Code::Unavailable)
    }
}
