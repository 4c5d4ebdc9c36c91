//! Console sessions. One is a signed statement of which key logged in, so it holds on every node
//! and ends with that key.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Access, Caller};
use crate::model::{Code, Error, Result, Scope, Time};

pub const SESSION_LIFETIME: Duration = Duration::from_secs(8 * 3_600);

impl Access {
    /// A session for an admin's or a plugin team's key.
    pub fn open_session(&self, key: &str) -> Result<String> {
        let caller = self.authenticate(key)?;
        if caller.user().is_some() || !(caller.has(Scope::Admin) || caller.has(Scope::Plugins)) {
            return Err(Error::forbidden(
                "the console takes a key with the `admin` or `plugins` scope",
            ));
        }
        let (ends, nonce) = (Time::now().plus(SESSION_LIFETIME).0, rand::random::<u64>());
        let claim = format!("{}-{ends}-{nonce}", caller.key);
        Ok(format!("{claim}-{}", self.sign("session", &claim)?))
    }

    pub fn authenticate_session(&self, session: &str) -> Result<Caller> {
        let directory = self.directory.load();
        let find_key = || {
            let (claim, signature) = session.rsplit_once('-')?;
            let [key, ends, _] = claim.split('-').collect::<Vec<_>>()[..] else { return None };
            let holds =
                self.is_signed("session", claim, signature) && Time::now().0 < ends.parse().ok()?;
            directory.by_id.get(&key.parse().ok()?).filter(|_| holds)
        };
        let ended = || Error::new(Code::Unauthenticated, "the session has ended; log in again");
        directory.caller(*find_key().ok_or_else(ended)?, None)
    }

    /// What a form must carry to show that it came from a page of this session.
    pub fn form_token(&self, session: &str) -> Result<String> {
        self.sign("form", session)
    }

    pub fn is_form_token(&self, session: &str, token: &str) -> bool {
        self.is_signed("form", session, token)
    }

    fn sign(&self, purpose: &str, text: &str) -> Result<String> {
        Ok(hex::encode(self.mac(purpose, text)?.finalize().into_bytes()))
    }

    fn is_signed(&self, purpose: &str, text: &str, signature: &str) -> bool {
        let (mac, signature) = (self.mac(purpose, text).ok(), hex::decode(signature).ok());
        mac.zip(signature).is_some_and(|(mac, signature)| mac.verify_slice(&signature).is_ok())
    }

    fn mac(&self, purpose: &str, text: &str) -> Result<Hmac<Sha256>> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.store.identity().secret);
        Ok(mac.map_err(Error::internal)?.chain_update(format!("console {purpose} {text}")))
    }
}
