//! The OpenAPI document. Registering a route adds it; this adds what all routes share.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};

use super::problem::Problem;
use super::{Routes, Services};

#[derive(OpenApi)]
#[openapi(
    info(title = "Feedloom", description = "Activities in, feeds out."),
    security(("bearer" = [])),
    components(schemas(Problem))
)]
struct Base;

pub fn base() -> Routes {
    Routes::with_openapi(Base::openapi())
}

pub fn routes(mut document: utoipa::openapi::OpenApi) -> Router<Arc<Services>> {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let problem = ResponseBuilder::new()
        .description("A problem document")
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.put, &mut path.post, &mut path.patch, &mut path.delete]
                .into_iter()
                .flatten()
        {
            operation.responses.responses.insert("default".to_owned(), problem.clone().into());
        }
    }
    let json = Bytes::from(document.to_json().unwrap_or_default());
    Router::new().route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], json)))
}
