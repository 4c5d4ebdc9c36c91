use std::fmt;

/// What a hook returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a hook has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The submission is at fault. Its sender gets this reason with a 422, and
    /// it does not count against the plugin. Made by [`reject!`](crate::reject).
    Rejected(String),
    /// The plugin or its settings are at fault. The reason goes to the
    /// plugin's log, and the call counts as a failure.
    Failed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Rejected(reason) | Self::Failed(reason)) = self;
        formatter.write_str(reason)
    }
}

impl std::error::Error for Error {}

/// Returns from a hook, rejecting the submission. Takes what `format!` takes.
///
/// Name the field and the fix: the reason is all that the sender sees.
#[macro_export]
macro_rules! reject {
    ($($reason:tt)+) => {
        return ::core::result::Result::Err($crate::Error::Rejected(::std::format!($($reason)+)))
    };
}

/// The settings as a `T`. They are the operator's, so a mismatch is no rejection.
pub(crate) fn parse_settings<'a, T: serde::Deserialize<'a>>(settings: &'a str) -> Result<T> {
    serde_json::from_str(if settings.is_empty() { "{}" } else { settings })
        .map_err(|error| Error::Failed(format!("the plugin's settings are invalid: {error}")))
}
