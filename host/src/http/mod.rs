//! The HTTP interface. No other module names axum.

mod api;
mod call;
mod connection;
mod console;
mod demo;
mod docs;
mod headers;
mod health;
mod html;
mod openapi;
mod payload;
mod problem;
mod reply;
mod server;
mod site;
mod socket;

use std::ops::Deref;
use std::sync::Arc;

use axum::Router;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio_util::sync::CancellationToken;
use tower_http::catch_panic::CatchPanicLayer;

pub use server::serve;
pub use site::PageCache;

use crate::cache::{Cache, Freshness};
use crate::config::Settings;
use crate::feed::Feeds;
use crate::live::Hub;
use crate::plugins::Catalog;
use crate::publish::Publisher;

/// All that a handler can use. It dereferences to the parts that feeds are read from.
pub struct Services {
    pub feeds: Arc<Feeds>,
    pub publisher: Publisher,
    pub live: Arc<Hub>,
    pub catalog: Catalog,
    pub pages: PageCache,
    pub settings: Settings,
    pub metrics: PrometheusHandle,
    pub freshness: Freshness,
    /// Cancelled when the server begins to stop, or these services are replaced.
    pub stopping: CancellationToken,
}

impl Services {
    /// Every cache of the node.
    pub fn caches(&self) -> Vec<&dyn Cache> {
        [self.feeds.caches(), vec![&self.pages]].concat()
    }
}

impl Deref for Services {
    type Target = Feeds;

    fn deref(&self) -> &Feeds {
        &self.feeds
    }
}

type Routes = utoipa_axum::router::OpenApiRouter<Arc<Services>>;

fn router(services: &Arc<Services>) -> Router {
    let (router, document) =
        openapi::base().merge(api::routes()).merge(health::routes()).split_for_parts();
    let console = console::routes(router.clone().with_state(services.clone()));
    router
        .merge(console)
        .merge(openapi::routes(document))
        .merge(docs::routes())
        .merge(html::routes())
        .merge(if services.settings.public_pages { site::routes() } else { Router::new() })
        .merge(if services.settings.demo { demo::routes() } else { Router::new() })
        .fallback(problem::no_such_route)
        .method_not_allowed_fallback(problem::method_not_allowed)
        .layer(CatchPanicLayer::custom(problem::panicked))
        .with_state(services.clone())
}
