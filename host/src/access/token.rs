//! User tokens: short-lived JWTs, each good for one user.

use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};

use crate::model::{Code, Error, Result, Scope, Time, UserName};

pub const MAX_TOKEN_LIFETIME: Duration = Duration::from_secs(24 * 3_600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Claims {
    pub sub: UserName,
    /// The id of the key that minted it.
    pub key: String,
    pub scopes: Vec<Scope>,
    /// In seconds since 1970.
    exp: i64,
}

impl Claims {
    pub fn new(user: UserName, key: u64, scopes: Vec<Scope>, lifetime: Duration) -> Self {
        Self {
            sub: user,
            key: key.to_string(),
            scopes,
            exp: (Time::now().plus(lifetime).0 + 999) / 1_000,
        }
    }

    pub fn expires(&self) -> Time {
        Time(self.exp.saturating_mul(1_000))
    }
}

pub struct Signer {
    encoding: EncodingKey,
    decoding: DecodingKey,
    validation: Validation,
}

impl Signer {
    pub fn new(secret: &[u8]) -> Result<Self> {
        Ok(Self {
            encoding: EncodingKey::from_secret(secret).map_err(Error::internal)?,
            decoding: DecodingKey::from_secret(secret).map_err(Error::internal)?,
            validation: Validation::new(Algorithm::HS256),
        })
    }

    pub fn sign(&self, claims: &Claims) -> Result<String> {
        jsonwebtoken::encode(&Header::default(), claims, &self.encoding).map_err(Error::internal)
    }

    pub fn verify(&self, token: &str) -> Result<Claims> {
        let detail = match jsonwebtoken::decode::<Claims>(token, &self.decoding, &self.validation) {
            Ok(token) if Time::now() < token.claims.expires() => return Ok(token.claims),
            Err(error) if *error.kind() != ErrorKind::ExpiredSignature => {
                "this is not a user token of this server"
            }
            _ => "the token has expired; mint a new one",
        };
        Err(Error::new(Code::Unauthenticated, detail))
    }
}
