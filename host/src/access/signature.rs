//! Verifies the signatures of webhook deliveries.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::model::{Code, Error, Result, Signing, Time, WebhookSettings};

const TOLERANCE_SECONDS: u64 = 300;

/// Gives what tells this delivery from others, which the signature covers.
/// `headers` have lower-case names.
pub fn verify_delivery(
    webhook: &WebhookSettings,
    headers: &BTreeMap<String, String>,
    body: &[u8],
    now: Time,
) -> Result<Vec<u8>> {
    let refuse = |detail: &str| Error::new(Code::Unauthenticated, detail);
    let header = |name: &str| {
        headers.get(name).ok_or_else(|| refuse(&format!("the header `{name}` is missing")))
    };
    let mismatch = || refuse("the signature does not match; check the webhook's secret");
    let mac = Hmac::<Sha256>::new_from_slice(&webhook.key()?).map_err(Error::internal)?;
    match webhook.signing {
        // `X-GitHub-Delivery` is not signed, so the signature itself names the delivery.
        Signing::Github => {
            let given = header("x-hub-signature-256")?.strip_prefix("sha256=");
            let given = given.and_then(|digits| hex::decode(digits).ok()).ok_or_else(mismatch)?;
            mac.chain_update(body).verify_slice(&given).map_err(|_| mismatch())?;
            Ok(given)
        }
        Signing::Standard => {
            let (id, sent) = (header("webhook-id")?, header("webhook-timestamp")?);
            let mac = mac.chain_update(format!("{id}.{sent}.")).chain_update(body);
            let mut given = (header("webhook-signature")?.split(' '))
                .filter_map(|one| BASE64_STANDARD.decode(one.strip_prefix("v1,")?).ok());
            if !given.any(|given| mac.clone().verify_slice(&given).is_ok()) {
                return Err(mismatch());
            }
            match sent.parse::<i64>() {
                Ok(sent) if sent.abs_diff(now.0 / 1_000) <= TOLERANCE_SECONDS => {
                    Ok(id.as_bytes().to_vec())
                }
                _ => Err(refuse("`webhook-timestamp` is not within 5 minutes of now, in seconds")),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verifies(
        (signing, secret): (Signing, &str),
        headers: &[(&str, &str)],
        body: &str,
        seconds: i64,
    ) -> bool {
        let (plugin, query, secret) = (String::new(), BTreeMap::new(), secret.to_owned());
        let webhook = WebhookSettings { plugin, signing, query, secret };
        let headers = headers.iter().map(|(name, text)| (name.to_string(), text.to_string()));
        verify_delivery(&webhook, &headers.collect(), body.as_bytes(), Time(seconds * 1_000))
            .is_ok()
    }

    /// The test values of "Validating webhook deliveries", in GitHub's documentation.
    #[test]
    fn githubs_published_vector_verifies() {
        let webhook = (Signing::Github, "It's a Secret to Everybody");
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let with =
            |signature, body| verifies(webhook, &[("x-hub-signature-256", signature)], body, 0);
        assert!(with(signature, "Hello, World!"));
        assert!(!with(signature, "Hello, World?"));
        assert!(!with(&signature[..41], "Hello, World!"));
        assert!(!with("sha256=", "Hello, World!"));
    }

    /// The vector that the Standard Webhooks project tests its libraries with.
    #[test]
    fn the_standard_webhooks_vector_verifies_for_five_minutes_either_way() {
        let webhook = (Signing::Standard, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
        let with = |id, signatures, seconds_later: i64| {
            let headers = [
                ("webhook-id", id),
                ("webhook-timestamp", "1614265330"),
                ("webhook-signature", signatures),
            ];
            verifies(webhook, &headers, r#"{"test": 2432232314}"#, 1_614_265_330 + seconds_later)
        };
        let id = "msg_p5jXN8AQM9LWM0D4loKWxJek";
        let signature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
        let (several, unknown) =
            (format!("v1,AAAA v1a,AAAA {signature}"), signature.replace("v1", "v2"));
        let in_time = [-301, -300, 0, 300, 301].map(|later| with(id, signature, later));
        assert_eq!(in_time, [false, true, true, true, false]);
        assert!(with(id, &several, 0));
        assert!(!with(id, &unknown, 0));
        assert!(!with("msg_another", signature, 0));
    }
}
