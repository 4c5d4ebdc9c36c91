//! What every API handler is given: the caller, their parameters, and the services.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path};
use axum::http::header::{ACCEPT, AUTHORIZATION};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Services;
use super::reply::PROTOBUF;
use crate::access::Caller;
use crate::feed::{Form, Viewer};
use crate::model::{Code, Error, Position, Result, Scope, UserName};

const AFTER: HeaderName = HeaderName::from_static("feedloom-after");
const AFTER_TIMEOUT: Duration = Duration::from_secs(5);

/// An authenticated request, on a node that reflects its `Feedloom-After`.
/// Any query parameter that `P` does not name is refused.
pub struct Call<P = NoParameters> {
    pub caller: Caller,
    pub parameters: P,
    /// The encoding that the caller accepts.
    pub form: Form,
    pub services: Arc<Services>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParameters {}

impl<P> Deref for Call<P> {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.services
    }
}

impl<P: DeserializeOwned + Send> FromRequestParts<Arc<Services>> for Call<P> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, services: &Arc<Services>) -> Result<Self> {
        // Waiting comes first, as the key itself may be among the changes waited for.
        wait_for_position(&parts.headers, services).await?;
        // Only the console, which calls in process, can put a caller there.
        let caller = match parts.extensions.remove::<Caller>() {
            Some(operator) => operator,
            None => services.access.authenticate(bearer(&parts.headers)?)?,
        };
        services.limiter.admit(&caller).await?;
        Self::new(caller, parts, services)
    }
}

impl<P: DeserializeOwned> Call<P> {
    /// For routes that authenticate in their own way.
    pub fn new(caller: Caller, parts: &Parts, services: &Arc<Services>) -> Result<Self> {
        let accepted = parts.headers.get(ACCEPT).and_then(|value| value.to_str().ok());
        let form = if accepted.is_some_and(|types| types.contains(PROTOBUF)) {
            Form::Protobuf
        } else {
            Form::Json
        };
        let parameters = parse_query(parts.uri.query().unwrap_or_default())?;
        Ok(Self { caller, parameters, form, services: services.clone() })
    }
}

impl<P> Call<P> {
    pub async fn may_act(&self, scope: Scope, user: &str) -> Result<()> {
        self.access.may_act(&self.caller, scope, user).await
    }

    /// The reader called `name`, whom the caller must be allowed to read as. Without a name it
    /// is a token's user, or else anonymous.
    pub async fn viewer(&self, name: Option<&UserName>) -> Result<Viewer> {
        let name = name.or(self.caller.user());
        match name {
            Some(name) => self.may_act(Scope::Read, name).await?,
            None => self.caller.require(Scope::Read)?,
        }
        self.feeds.viewer(name).await
    }
}

pub fn bearer(headers: &HeaderMap) -> Result<&str> {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match given {
        Some((scheme, credential)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(credential.trim())
        }
        _ => Err(Error::new(
            Code::Unauthenticated,
            "send a key or a user token as `Authorization: Bearer KEY`",
        )),
    }
}

pub fn position_after(headers: &HeaderMap) -> Result<Option<Position>> {
    let Some(value) = headers.get(AFTER) else { return Ok(None) };
    let position = value.to_str().ok().and_then(|text| text.parse().ok()).ok_or_else(|| {
        Error::new(
            Code::Malformed,
            "`Feedloom-After` must be a number, as in a write's `Feedloom-Position`",
        )
    })?;
    Ok(Some(Position(position)))
}

pub async fn wait_for_position(headers: &HeaderMap, services: &Services) -> Result<()> {
    let Some(position) = position_after(headers)? else { return Ok(()) };
    let reflected = async {
        services.recent.reached(position).await;
        services.index.fanned_out(position).await;
    };
    Box::pin(tokio::time::timeout(AFTER_TIMEOUT, reflected)).await.map_err(|_| {
        let detail =
            format!("this node has not reached position {position}, which `Feedloom-After` names");
        Error::new(Code::Behind, detail).retry_after(Duration::from_secs(1))
    })
}

pub fn parse_query<P: DeserializeOwned>(query: &str) -> Result<P> {
    let pairs = || serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    P::deserialize(pairs()).or_else(|_| {
        let traced = serde_path_to_error::deserialize(pairs());
        traced
            .map_err(|cause| Error::invalid(format!("query parameter {:.600}", cause.to_string())))
    })
}

/// The variable parts of the path.
pub struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(segments)) => Ok(Self(segments)),
            Err(rejection) => {
                Err(Error::invalid(format!("in the path: {:.600}", rejection.body_text())))
            }
        }
    }
}
