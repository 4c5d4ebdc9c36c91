//! Field types for a plugin's JSON input, which check themselves as they are read.

use chrono::{DateTime, FixedOffset};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::{Error, Result, reject};

/// Reads JSON as a `T`, or makes a rejection that names the field at fault.
pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let Ok(text) = std::str::from_utf8(bytes) else {
        reject!("the body is not UTF-8: send JSON in that encoding");
    };
    let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let malformed = |error| Error::Rejected(format!("the body is not valid JSON: {error}"));
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        let (path, error) = (error.path().to_string(), error.into_inner());
        match path.as_str() {
            _ if !error.is_data() => malformed(error),
            "." => Error::Rejected(error.to_string()),
            _ => Error::Rejected(format!("`{path}`: {error}")),
        }
    })?;
    json.end().map_err(malformed)?;
    Ok(value)
}

/// The id of a user or of the sender's own record: 1 to 200 bytes without
/// control characters. A JSON integer is taken as its decimal spelling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Id(pub String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = match Value::deserialize(deserializer)? {
            Value::String(id) => id,
            Value::Number(id) if !id.is_f64() => id.to_string(),
            _ => return Err(D::Error::custom("an id is a string or an integer")),
        };
        if !is_id(&id) {
            return Err(D::Error::custom("an id has 1 to 200 bytes and no control characters"));
        }
        Ok(Self(id))
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.0
    }
}

/// Whether the host would take this as a user's id.
pub fn is_id(text: &str) -> bool {
    (1..=200).contains(&text.len()) && !text.contains(char::is_control)
}

/// An RFC 3339 time with an offset, as milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time(pub i64);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_time(&String::deserialize(deserializer)?).map(Self).ok_or_else(|| {
            D::Error::custom("a time is RFC 3339 with an offset, such as 2027-01-02T12:00:00Z")
        })
    }
}

impl From<Time> for i64 {
    fn from(time: Time) -> Self {
        time.0
    }
}

/// An RFC 3339 time as milliseconds since 1970. Its offset may lack the colon,
/// but without an offset it is none.
pub fn parse_time(text: &str) -> Option<i64> {
    // A short year would leave the order of the date's parts in doubt.
    let text = Some(text.trim()).filter(|text| text.find('-') == Some(4))?;
    text.parse::<DateTime<FixedOffset>>().ok().map(|time| time.timestamp_millis())
}

/// An `http` or `https` URL, so that no client is handed a `javascript:` link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Link(pub String);

impl Link {
    /// The link, if this is one of at most 1,900 bytes, which fits a foreign id.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://")?;
        let web = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
        (web && !rest.is_empty() && text.len() <= 1900 && !rest.contains(char::is_control))
            .then(|| Self(format!("{}://{rest}", scheme.to_ascii_lowercase())))
    }
}

impl<'de> Deserialize<'de> for Link {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| {
            D::Error::custom("a link starts with http:// or https:// and has at most 1,900 bytes")
        })
    }
}

/// An audience as the API spells it: `{"to": ["followers"], "except": ["user:bob"]}`.
/// `to` is required. The host checks the terms.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"to": ["followers"]}"#)]
pub struct Audience {
    #[serde(deserialize_with = "some_terms")]
    to: Vec<String>,
    #[serde(default)]
    except: Vec<String>,
}

// On the wire an empty list is a missing one, which may mean everyone.
fn some_terms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let terms = Vec::deserialize(deserializer)?;
    if terms.is_empty() {
        return Err(D::Error::custom("give at least one term, such as `followers` or `user:ID`"));
    }
    Ok(terms)
}

impl From<Audience> for crate::Audience {
    fn from(Audience { to, except }: Audience) -> Self {
        Self { to, except }
    }
}
