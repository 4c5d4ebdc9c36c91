//! What every page for a browser shares: its policy and its static files.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::get;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use xxhash_rust::xxh3::xxh3_64;

use super::Services;
use crate::model::{Error, Result};

pub const HTML: &str = "text/html; charset=utf-8";
pub const SVG: &str = "image/svg+xml";

/// Script and style come from our own files alone. Cards may show pictures from anywhere.
pub const POLICY: &str = "default-src 'self'; img-src *; media-src *; object-src 'none'; \
                          base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// Routes for these files of `host/assets`, under `/assets`.
macro_rules! assets {
    ($($name:literal),* $(,)?) => {
        $crate::http::html::serve_files(&[$(
            ($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/", $name)))
        ),*])
    };
}
pub(super) use assets;

pub fn routes() -> Router<Arc<Services>> {
    assets!["base.css", "cards.css", "dom.js", "logo.svg"]
}

pub fn serve_files(files: &[(&str, &'static str)]) -> Router<Arc<Services>> {
    files.iter().fold(Router::new(), |router, (name, text)| {
        let media_type = match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            _ => SVG,
        };
        let file = Arc::new(Document::new(media_type, "no-cache", Bytes::from(*text)));
        let serve = async move |request: HeaderMap| file.answer(&request);
        router.route(&format!("/assets/{name}"), get(serve))
    })
}

/// Text as one segment of a path, or one value of a query.
pub fn segment(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}

pub fn render(template: &impl Template) -> Result<String> {
    template.render().map_err(Error::internal)
}

/// A finished body with its headers.
pub struct Document {
    headers: HeaderMap,
    body: Bytes,
}

impl Document {
    pub fn new(media_type: &'static str, caching: &'static str, body: impl Into<Bytes>) -> Self {
        let body = body.into();
        let fixed = [
            (CONTENT_TYPE, media_type),
            (CACHE_CONTROL, caching),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        let mut headers =
            HeaderMap::from_iter(fixed.map(|(name, text)| (name, HeaderValue::from_static(text))));
        let tag = HeaderValue::try_from(format!("\"{:016x}\"", xxh3_64(&body)));
        headers.extend(tag.map(|tag| (ETAG, tag)));
        Self { headers, body }
    }

    /// A 304 if the request names this very body.
    pub fn answer(&self, request: &HeaderMap) -> Response {
        // A proxy that compresses marks the tag as weak.
        let is_ours = |tag: &str| {
            let tag = tag.trim().trim_start_matches("W/");
            tag == "*" || self.headers.get(ETAG).is_some_and(|own| own == tag)
        };
        let known = request.get_all(IF_NONE_MATCH).into_iter().flat_map(HeaderValue::to_str);
        if known.flat_map(|tags| tags.split(',')).any(is_ours) {
            self.respond(StatusCode::NOT_MODIFIED, Body::empty())
        } else {
            self.with_status(StatusCode::OK)
        }
    }

    pub fn with_status(&self, status: StatusCode) -> Response {
        self.respond(status, self.body.clone().into())
    }

    fn respond(&self, status: StatusCode, body: Body) -> Response {
        let mut response = Response::new(body);
        *response.status_mut() = status;
        *response.headers_mut() = self.headers.clone();
        response
    }
}
