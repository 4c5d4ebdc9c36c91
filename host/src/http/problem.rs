//! Errors as RFC 9457 problem documents.

use std::any::Any;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::model::{Code, Error};

/// Every error is one of these.
#[derive(Serialize, ToSchema)]
pub struct Problem {
    #[schema(example = "about:blank")]
    r#type: &'static str,
    #[schema(example = "Unprocessable Entity")]
    title: &'static str,
    #[schema(example = 422)]
    status: u16,
    code: Code,
    /// Names what is at fault, and the fix.
    #[schema(example = "`weight` must be from 0 to 10")]
    detail: String,
}

pub fn status_of(code: Code) -> StatusCode {
    match code {
        Code::Malformed | Code::BadCursor => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::TimedOut => StatusCode::REQUEST_TIMEOUT,
        Code::Blocked | Code::Conflict => StatusCode::CONFLICT,
        Code::Deleted | Code::CursorExpired => StatusCode::GONE,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        Code::Invalid | Code::LimitExceeded | Code::Rejected | Code::IdempotencyKeyReused => {
            StatusCode::UNPROCESSABLE_ENTITY
        }
        Code::RateLimited | Code::QuotaExceeded | Code::Overloaded => StatusCode::TOO_MANY_REQUESTS,
        Code::PluginFailed | Code::Behind | Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Self { code, detail, retry_after } = self;
        let status = status_of(code);
        let title = status.canonical_reason().unwrap_or_default();
        let problem =
            Problem { r#type: "about:blank", title, status: status.as_u16(), code, detail };
        let mut response = (status, axum::Json(problem)).into_response();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if let Some(wait) = retry_after {
            headers.insert(RETRY_AFTER, (wait.as_millis().div_ceil(1_000) as u64).into());
        }
        if code == Code::Unauthenticated {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub async fn no_such_route(uri: Uri) -> Error {
    Error::not_found(format!("there is no route {:.200}; /docs lists them", uri.path()))
}

pub async fn method_not_allowed(method: Method) -> Error {
    Error::new(
        Code::MethodNotAllowed,
        format!("this route does not take {method}; see the Allow header"),
    )
}

pub fn panicked(_panic: Box<dyn Any + Send>) -> Response {
    Error::internal("a handler panicked").into_response()
}
