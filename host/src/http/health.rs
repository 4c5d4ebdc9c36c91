//! Routes for load balancers and monitoring.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use metrics::gauge;
use utoipa_axum::routes;

use super::call::Call;
use super::{Routes, Services};
use crate::model::{Code, Error, Result, Scope};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(check_health))
        .routes(routes!(check_readiness))
        .routes(routes!(get_metrics))
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()),
    responses((status = 200, description = "Alive", body = String)))]
async fn check_health() -> &'static str {
    "ok\n"
}

/// Whether this node should be sent requests
///
/// 503 while it stops, and once it has been out of touch with PostgreSQL for 10 seconds.
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()),
    responses((status = 200, description = "Ready", body = String)))]
async fn check_readiness(State(services): State<Arc<Services>>) -> Result<&'static str> {
    if services.stopping.is_cancelled() {
        return Err(Error::new(Code::Unavailable, "the server is stopping"));
    }
    Ok("ok\n")
}

/// This node's metrics, in Prometheus form
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = 200, description = "The metrics", body = String)))]
async fn get_metrics(call: Call) -> Result<impl IntoResponse> {
    call.caller.require(Scope::Admin)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], call.render_metrics()))
}

impl Services {
    pub fn render_metrics(&self) -> String {
        self.index.report();
        for cache in self.caches() {
            gauge!("feedloom_memory_bytes", "part" => cache.name()).set(cache.bytes() as f64);
        }
        gauge!("feedloom_memory_budget_bytes").set(self.settings.memory.as_u64() as f64);
        gauge!("feedloom_position").set(self.recent.applied().0 as f64);
        gauge!("feedloom_log_unconfirmed_seconds").set(self.freshness.age());
        if self.redis.is_configured() {
            gauge!("feedloom_redis_up").set(u8::from(self.redis.is_up()));
        }
        self.metrics.render()
    }
}
