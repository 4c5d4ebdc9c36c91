//! `/docs`: Swagger UI from the binary. Its policy lets it load nothing from elsewhere.

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use utoipa_swagger_ui::Config;

use super::Services;
use super::call::Segments;
use super::html::HTML;
use crate::model::{Error, Result};

const POLICY: &str = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; \
                      base-uri 'none'; frame-ancestors 'none'";
/// The rest of Swagger UI's files are pages that would lack the policy.
const FILES: [&str; 4] = [
    "swagger-ui.css",
    "swagger-ui-bundle.js",
    "swagger-ui-standalone-preset.js",
    "swagger-initializer.js",
];

pub fn routes() -> Router<Arc<Services>> {
    let headers = [(CONTENT_TYPE, HTML), (CONTENT_SECURITY_POLICY, POLICY)];
    let page = get((headers, include_str!("../../templates/docs.html")));
    Router::new()
        .route("/docs", page.clone())
        .route("/docs/", page)
        .route("/docs/{file}", get(get_file))
}

async fn get_file(Segments(name): Segments<String>) -> Result<Response> {
    let config =
        Config::new(["/openapi.json"]).validator_url("none").use_base_layout().filter(true);
    let file = utoipa_swagger_ui::serve(&name, Arc::new(config)).map_err(Error::internal)?;
    let file = file.filter(|_| FILES.contains(&&*name));
    let file = file.ok_or_else(|| Error::not_found("there is no such file; see /docs"))?;
    let headers = [(CONTENT_TYPE, file.content_type), (CACHE_CONTROL, "max-age=3600".to_owned())];
    let encoding = file.gzpipped.then_some([(CONTENT_ENCODING, "gzip")]);
    Ok((headers, encoding, file.bytes).into_response())
}
