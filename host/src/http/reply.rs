//! Successful responses.

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::feed::Form;
use crate::model::{Position, json};
use crate::store::Written;

pub const PROTOBUF: &str = "application/x-protobuf";
pub const POSITION: HeaderName = HeaderName::from_static("feedloom-position");

pub struct Reply {
    status: StatusCode,
    content: Option<(Form, Vec<u8>)>,
    position: Option<Position>,
}

impl Reply {
    pub fn encoded(form: Form, body: Vec<u8>) -> Self {
        Self { status: StatusCode::OK, content: Some((form, body)), position: None }
    }

    pub fn json(body: &impl Serialize) -> Self {
        let mut bytes = Vec::new();
        json::write(&mut bytes, body);
        Self::encoded(Form::Json, bytes)
    }

    pub fn no_content() -> Self {
        Self { status: StatusCode::NO_CONTENT, content: None, position: None }
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Marks this as the answer to a write.
    pub fn at(self, position: Position) -> Self {
        Self { position: Some(position), ..self }
    }
}

/// A write that has nothing to say but its position.
impl<T> From<Written<T>> for Reply {
    fn from(written: Written<T>) -> Self {
        Self::no_content().at(written.position)
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let (form, body) = self.content.unzip();
        let mut response = Response::new(body.map_or_else(Body::empty, Body::from));
        *response.status_mut() = self.status;
        if let Some(form) = form {
            let media_type = if form == Form::Json { "application/json" } else { PROTOBUF };
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        }
        if let Some(position) = self.position {
            response.headers_mut().insert(POSITION, position.0.into());
        }
        response
    }
}
