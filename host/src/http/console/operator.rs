//! Who is using the console, the forms that they send, and their way to the API.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::{COOKIE, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Redirect, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::ServiceExt;

use super::{Failure, Outcome};
use crate::access::Caller;
use crate::http::Services;
use crate::http::payload::Payload;
use crate::http::reply::POSITION;
use crate::model::{Error, Position, Scope};

pub const SESSION_COOKIE: &str = "feedloom_console";
const FORM_BYTES: usize = 2 << 20;
const CATCH_UP: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Api(pub Router);

pub struct Operator {
    pub query: Fields,
    caller: Caller,
    session: String,
    form_token: String,
    api: Router,
}

/// What the layout around every page needs.
pub struct Frame {
    pub section: &'static str,
    pub app: String,
    pub is_admin: bool,
    pub token: String,
}

/// The fields of a form or a query.
#[derive(Default)]
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// Empty if it was not sent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl FromRequestParts<Arc<Services>> for Operator {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, services: &Arc<Services>) -> Outcome<Self> {
        let cookies = parts.headers.get_all(COOKIE).into_iter().flat_map(HeaderValue::to_str);
        let session = (cookies.flat_map(|line| line.split(';')))
            .find_map(|cookie| cookie.trim().strip_prefix(SESSION_COOKIE)?.strip_prefix('='))
            .unwrap_or_default();
        let caller = services.access.authenticate_session(session)?;
        let query = Fields::parse(parts.uri.query().unwrap_or_default().as_bytes());
        // The page after a change may come from another node than the one that made it.
        let after = Position(query.get("after").parse().unwrap_or(0));
        let _ = tokio::time::timeout(CATCH_UP, services.recent.reached(after)).await;
        let Api(api) = parts.extensions.remove().ok_or_else(|| Error::internal("no API"))?;
        let (form_token, session) = (services.access.form_token(session)?, session.to_owned());
        Ok(Self { query, caller, session, form_token, api })
    }
}

/// A form that a page of this origin sent.
pub struct Form(pub Fields, pub Parts);

impl FromRequest<Arc<Services>> for Form {
    type Rejection = Failure;

    async fn from_request(request: Request, services: &Arc<Services>) -> Outcome<Self> {
        // The body is read first, or the refusal could be lost with the connection.
        let Payload { head, bytes } =
            Payload::<FORM_BYTES>::from_request(request, services).await?;
        if is_cross_origin(&head.headers, services.settings.public_url.as_deref()) {
            return Err(Error::forbidden("this form came from another site").into());
        }
        Ok(Self(Fields::parse(&bytes), head))
    }
}

/// Browsers send `Sec-Fetch-Site` to HTTPS and loopback addresses, and `Origin` with any form.
fn is_cross_origin(headers: &HeaderMap, public_url: Option<&str>) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let is_host = |(_, host)| Some(host) == text(HOST.as_str());
            Some(origin) != public_url && !origin.split_once("://").is_some_and(is_host)
        }
        (None, None) => false,
    }
}

/// A [`Form`] that also carries its session's token.
pub struct Submitted(pub Operator, pub Fields);

impl FromRequest<Arc<Services>> for Submitted {
    type Rejection = Failure;

    async fn from_request(request: Request, services: &Arc<Services>) -> Outcome<Self> {
        let Form(fields, mut head) = Form::from_request(request, services).await?;
        let operator = Operator::from_request_parts(&mut head, services).await?;
        if !services.access.is_form_token(&operator.session, fields.get("token")) {
            return Err(
                Error::forbidden("this form is from another session; reload its page").into()
            );
        }
        Ok(Self(operator, fields))
    }
}

/// A success of the API.
pub struct Answer {
    body: Bytes,
    position: u64,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Outcome<T> {
        Ok(serde_json::from_slice(&self.body).map_err(Error::internal)?)
    }

    /// Leads on to a page that shows this change.
    pub fn redirect(&self, path: &str) -> Response {
        Redirect::to(&format!("{path}?after={}", self.position)).into_response()
    }
}

impl Operator {
    pub fn frame(&self, section: &'static str) -> Frame {
        Frame {
            section,
            app: self.caller.app.settings.name.clone(),
            is_admin: self.caller.has(Scope::Admin),
            token: self.form_token.clone(),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Outcome<T> {
        self.send("GET", path, HeaderMap::new(), String::new()).await?.json()
    }

    pub async fn write(&self, method: &str, path: &str, body: Value) -> Outcome<Answer> {
        self.send(method, path, HeaderMap::new(), body.to_string()).await
    }

    pub async fn send(
        &self,
        method: &str,
        path: &str,
        headers: HeaderMap,
        body: String,
    ) -> Outcome<Answer> {
        let request = Request::builder().method(method).uri(path).extension(self.caller.clone());
        let mut request = (request.body(Body::from(body)))
            .map_err(|cause| Error::invalid(format!("this makes no valid address: {cause}")))?;
        *request.headers_mut() = headers;
        let Ok(response) = self.api.clone().oneshot(request).await;
        let (head, body) = response.into_parts();
        let position = head.headers.get(POSITION).and_then(|it| it.to_str().ok()?.parse().ok());
        let body = to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
        if head.status.is_success() {
            return Ok(Answer { body, position: position.unwrap_or(0) });
        }
        let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
        let detail = problem["detail"].as_str().unwrap_or("there is no such thing").to_owned();
        Err(Failure { status: head.status, detail })
    }
}
