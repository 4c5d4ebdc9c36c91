use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AppId, Error, Result, Term, UserName, check_text, limits};

const SECRET_PREFIX: &str = "whsec_";
const MIN_SECRET_BYTES: usize = 16;
const QUERY_PARAMETERS: usize = 20;

/// How a sender signs: GitHub's `X-Hub-Signature-256`, or Standard Webhooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Signing {
    Github,
    Standard,
}

/// An address that takes signed payloads in an app's name.
pub struct Webhook {
    pub id: u64,
    pub app: AppId,
    pub settings: WebhookSettings,
}

/// A signature covers no URL, so all that a URL would say is fixed here.
/// It has no `Debug`, as it holds a secret.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"plugin": "github", "signing": "github", "query": {"to": "followers"}}))]
pub struct WebhookSettings {
    /// The plugin that gets every delivery.
    pub plugin: String,
    pub signing: Signing,
    /// The query parameters of every delivery, such as `to` and `actor`.
    #[serde(default)]
    pub query: BTreeMap<String, String>,
    /// For a sender that chooses the secret. By default, one is made.
    #[serde(default = "new_secret")]
    #[schema(default = "")]
    pub secret: String,
}

/// Either way of signing can use it.
fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 24]>()))
}

impl WebhookSettings {
    pub fn check(&self) -> Result<()> {
        check_text("`plugin`", &self.plugin, limits::NAME_BYTES)?;
        check_text("`secret`", &self.secret, limits::NAME_BYTES)?;
        if self.key()?.len() < MIN_SECRET_BYTES {
            return Err(Error::invalid("`secret` must have at least 16 bytes"));
        }
        if self.query.len() > QUERY_PARAMETERS {
            return Err(Error::over_limit("`query`", self.query.len(), QUERY_PARAMETERS));
        }
        for (name, value) in &self.query {
            check_text("a name in `query`", name, limits::NAME_BYTES)?;
            check_text("a value in `query`", value, limits::KEY_BYTES)?;
        }
        self.users().map(drop).map_err(|error| error.at("`query`"))
    }

    /// The bytes that the sender keys its HMAC with.
    pub fn key(&self) -> Result<Vec<u8>> {
        match self.signing {
            Signing::Github => Ok(self.secret.as_bytes().to_vec()),
            Signing::Standard => BASE64_STANDARD
                .decode(self.secret.strip_prefix(SECRET_PREFIX).unwrap_or(&self.secret))
                .map_err(|_| Error::invalid("`secret` must be `whsec_` followed by base64")),
        }
    }

    /// The users that `actor` and `to` name.
    pub fn users(&self) -> Result<Vec<UserName>> {
        let actor = self.query.get("actor").map(|actor| actor.parse::<UserName>()).transpose()?;
        let cap = self.query.get("to").map(|terms| Term::<UserName>::parse_cap(terms));
        let cap = cap.transpose()?.unwrap_or_default();
        Ok(cap.iter().filter_map(Term::user).cloned().chain(actor).collect())
    }
}
