use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use super::{Error, Result};

/// A moment: RFC 3339 with any offset on the way in, UTC to the millisecond on the way out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, format = DateTime, example = "2027-01-02T12:00:00Z")]
pub struct Time(pub i64);

impl Time {
    const YEAR_ONE: i64 = -62_135_596_800_000;

    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_millisecond())
    }

    /// Milliseconds since 1970, if RFC 3339 can spell them.
    pub fn from_millis(millis: i64) -> Result<Self> {
        match jiff::Timestamp::from_millisecond(millis) {
            Ok(_) if millis >= Self::YEAR_ONE => Ok(Self(millis)),
            _ => Err(Error::invalid("the time is outside the years 1 to 9999")),
        }
    }

    pub fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }

    pub fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse::<jiff::Timestamp>() {
            Ok(time) => Self::from_millis(time.as_nanosecond().div_euclid(1_000_000) as i64),
            Err(_) if text.parse::<jiff::civil::DateTime>().is_ok() => {
                Err(Error::invalid(format!(
                    "{text:?} has no offset, so it is ambiguous; end it with Z or an offset such as +08:00"
                )))
            }
            Err(_) => Err(Error::invalid(format!(
                "{text:.60} is not an RFC 3339 time such as 2027-01-02T12:00:00Z \
                 (in a URL, write + as %2B)"
            ))),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(time) => write!(formatter, "{time:.3}"),
            Err(_) => write!(formatter, "{} ms", self.0),
        }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_reads_back_as_utc() {
        let time: Time = "2027-01-02T08:00:00.123999+08:00".parse().unwrap();
        assert_eq!(time.to_string(), "2027-01-02T00:00:00.123Z");
    }

    #[test]
    fn a_time_without_an_offset_is_called_ambiguous() {
        assert!("2027-01-02T08:00:00".parse::<Time>().unwrap_err().detail.contains("ambiguous"));
    }
}
