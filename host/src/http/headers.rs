//! Headers that any route's response may get: what the limits leave, and CORS.

use std::time::Duration;

use axum::Router;
use axum::http::header::{ETAG, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::reply::POSITION;
use crate::access::Allowance;

const RATE_LIMIT: HeaderName = HeaderName::from_static("ratelimit");
const RATE_LIMIT_POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");
const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(2 * 3_600);

/// In the form of the IETF's draft-ietf-httpapi-ratelimit-headers.
pub fn report_allowances(headers: &mut HeaderMap) {
    let allowances = Allowance::take();
    if allowances.is_empty() {
        return;
    }
    let (mut policies, mut states) = (Vec::new(), Vec::new());
    for Allowance { policy, limit, span, remaining, reset } in allowances {
        policies.push(format!("\"{policy}\";q={limit};w={}", span.as_secs()));
        states.push(format!("\"{policy}\";r={remaining};t={}", reset.as_millis().div_ceil(1_000)));
    }
    for (name, members) in [(RATE_LIMIT_POLICY, policies), (RATE_LIMIT, states)] {
        headers.extend(HeaderValue::try_from(members.join(", ")).map(|value| (name, value)));
    }
}

/// Cookies are never allowed, so no other site can act in a console session.
pub fn allow_origins(router: Router, origins: &[String]) -> Router {
    if origins.is_empty() {
        return router;
    }
    let origins = origins.iter().flat_map(|origin| HeaderValue::from_str(origin));
    router.layer(
        CorsLayer::new()
            .allow_origin(AllowOrigin::list(origins))
            .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([POSITION, RETRY_AFTER, RATE_LIMIT, RATE_LIMIT_POLICY, ETAG])
            .max_age(PREFLIGHT_LIFETIME),
    )
}
