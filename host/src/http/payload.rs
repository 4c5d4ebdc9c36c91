//! Request bodies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use super::Services;
use super::reply::PROTOBUF;
use crate::access::Caller;
use crate::model::{Code, Error, Result, check_text, json, limits};
use crate::store::Idempotency;

const IDEMPOTENCY_KEY_BYTES: usize = 255;

/// A whole request, with a body of at most `LIMIT_BYTES`.
pub struct Payload<const LIMIT_BYTES: usize = { limits::REQUEST_BYTES }> {
    pub head: Parts,
    pub bytes: Bytes,
}

impl<const LIMIT_BYTES: usize> FromRequest<Arc<Services>> for Payload<LIMIT_BYTES> {
    type Rejection = Error;

    async fn from_request(request: Request, services: &Arc<Services>) -> Result<Self> {
        let (head, body) = request.into_parts();
        let declared =
            head.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        if declared.is_some_and(|bytes: u64| bytes > LIMIT_BYTES as u64) {
            return Err(too_large(LIMIT_BYTES));
        }
        Ok(Self { head, bytes: read(body, LIMIT_BYTES, services.settings.client_timeout).await? })
    }
}

async fn read(body: Body, limit_bytes: usize, timeout: Duration) -> Result<Bytes> {
    match tokio::time::timeout(timeout, Limited::new(body, limit_bytes).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large(limit_bytes)),
        Ok(Err(cause)) => {
            Err(Error::new(Code::Malformed, format!("the body could not be read: {cause}")))
        }
        Err(_) => {
            Err(Error::new(Code::TimedOut, format!("the body did not arrive within {timeout:?}")))
        }
    }
}

fn too_large(limit_bytes: usize) -> Error {
    Error::new(
        Code::TooLarge,
        format!("the request is over the limit of {} MiB", limit_bytes >> 20),
    )
}

impl<const LIMIT_BYTES: usize> Payload<LIMIT_BYTES> {
    /// Without its parameters, in lower case; empty if none is given.
    pub fn media_type(&self) -> String {
        let given = self.head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        given
            .and_then(|text| text.split(';').next())
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase()
    }

    /// With lower-case names.
    pub fn headers(&self) -> BTreeMap<String, String> {
        let headers = self.head.headers.iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        headers.collect()
    }

    pub fn is_protobuf(&self) -> bool {
        self.media_type() == PROTOBUF
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let media_type = self.media_type();
        // What `curl -d` and `fetch` send by default is taken as JSON too.
        let is_default =
            matches!(&*media_type, "" | "text/plain" | "application/x-www-form-urlencoded");
        if !(is_default || media_type.ends_with("json")) {
            let detail =
                format!("this route takes `Content-Type: application/json`, not {media_type:.60}");
            return Err(Error::new(Code::UnsupportedMediaType, detail));
        }
        if self.bytes.trim_ascii_start().starts_with(b"[") {
            return Err(Error::invalid("the body must be a JSON object, not an array"));
        }
        json::parse(&self.bytes)
    }

    /// For a body that may be left out.
    pub fn json_or_default<T: DeserializeOwned + Default>(&self) -> Result<T> {
        if self.bytes.is_empty() { Ok(T::default()) } else { self.json() }
    }

    pub fn protobuf<T: prost::Message + Default>(&self) -> Result<T> {
        T::decode(&*self.bytes).map_err(|cause| {
            Error::new(Code::Malformed, format!("the body is not valid protobuf: {cause}"))
        })
    }

    pub fn idempotency(&self, caller: &Caller) -> Result<Option<Idempotency>> {
        let Some(key) = self.head.headers.get("idempotency-key") else { return Ok(None) };
        check_text(
            "`Idempotency-Key`",
            &String::from_utf8_lossy(key.as_bytes()),
            IDEMPOTENCY_KEY_BYTES,
        )?;
        let user = caller.user().map_or("", |user| user);
        let target = self.head.uri.path_and_query().map_or("", |target| target.as_str());
        Ok(Some(Idempotency::new(
            &[&caller.app.id.0.to_le_bytes(), user.as_bytes(), key.as_bytes()],
            &[target.as_bytes(), &self.bytes],
        )))
    }
}
