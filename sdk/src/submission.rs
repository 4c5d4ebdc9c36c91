use serde::{Deserialize, de::DeserializeOwned};

use crate::error::parse_settings;
use crate::{Result, input};

/// One request to `POST /v1/ingest/{plugin}`: what `normalize` is given.
#[derive(Debug)]
pub struct Submission(pub(crate) feedloom_proto::Submission);

impl Submission {
    /// The request's body, as it was sent.
    pub fn body(&self) -> &[u8] {
        &self.0.body
    }

    /// The body as a `T`, or a rejection that names the field at fault.
    ///
    /// Give `T` `#[serde(deny_unknown_fields)]` when the format is yours, so
    /// that a misspelt `audience` is never taken for a missing one.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        input::parse_json(self.body())
    }

    /// A request header, if it was sent and the manifest's `headers` names it.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers.get(&name.to_ascii_lowercase()).map(String::as_str)
    }

    /// A query parameter, decoded.
    pub fn query(&self, name: &str) -> Option<&str> {
        self.0.query.get(name).map(String::as_str)
    }

    /// Rejects any query parameter but these and the host's own `to`, so that
    /// a misspelt `?to=` never publishes to everyone.
    pub fn allow_query(&self, names: &[&str]) -> Result<()> {
        let known = [names, &["to"]].concat();
        match self.0.query.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                crate::reject!("unknown query parameter `{name}`: use `{}`", known.join("` or `"))
            }
            None => Ok(()),
        }
    }

    /// The manifest's `[settings]`, overlaid by the operator's.
    pub fn settings<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        parse_settings(&self.0.settings)
    }

    /// When it arrived, in milliseconds since 1970. A plugin has no other clock.
    pub fn now(&self) -> i64 {
        self.0.now
    }
}
