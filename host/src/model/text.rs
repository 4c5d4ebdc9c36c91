use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{Error, Result, limits};

/// Accepts 1 to `max_bytes` bytes without control characters.
pub fn check_text(what: &str, text: &str, max_bytes: usize) -> Result<()> {
    if text.is_empty() {
        Err(Error::invalid(format!("{what} must not be empty")))
    } else if text.len() > max_bytes {
        Err(Error::over_limit(&format!("bytes in {what}"), text.len(), max_bytes))
    } else if text.chars().any(char::is_control) {
        Err(Error::invalid(format!("{what} must not hold control characters")))
    } else {
        Ok(())
    }
}

/// The caller's own id for a user: 1 to 200 bytes without control characters, compared exactly.
/// A JSON integer is taken as its decimal spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ToSchema)]
#[schema(value_type = String, example = "ann")]
pub struct UserName(Box<str>);

impl FromStr for UserName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        check_text("a user id", text, limits::NAME_BYTES)?;
        Ok(Self(text.into()))
    }
}

impl Deref for UserName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for UserName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<'de> Deserialize<'de> for UserName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameVisitor)
    }
}

struct NameVisitor;

impl Visitor<'_> for NameVisitor {
    type Value = UserName;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a user id, as a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<UserName, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<UserName, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<UserName, E> {
        self.visit_str(&number.to_string())
    }
}
