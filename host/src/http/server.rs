//! Accepts connections, times requests, and stops gracefully.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{Method, Request};
use axum::response::IntoResponse;
use futures_util::FutureExt;
use futures_util::future::{Either, ok};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use metrics::{Histogram, histogram};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tower::Service;

use super::Services;

/// Also how long an idle connection is kept.
const HEADERS_TIMEOUT: Duration = Duration::from_secs(75);
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Cuts the connection of a stream, which a client that has stopped reading would hold for ever.
#[derive(Clone)]
pub struct HangUp(pub CancellationToken);

/// Serves until `services.stopping`, then waits for the requests under way.
pub async fn serve(listener: Arc<TcpListener>, services: Arc<Services>) {
    let router = super::router(&services);
    let latencies: &'static Latencies = Box::leak(Box::default());
    let connections = GracefulShutdown::new();
    while let Some(accepted) = services.stopping.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let (router, services) = (router.clone(), services.clone());
        let cut = CancellationToken::new();
        let hang_up = HangUp(cut.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            // Here, so that no route can show what has been withdrawn, or honour a revoked key.
            if let Err(stale) = services.freshness.check()
                && !matches!(request.uri().path(), "/healthz" | "/metrics")
            {
                return Either::Left(ok(stale.into_response()));
            }
            if request.uri().path().ends_with("/stream") {
                request.extensions_mut().insert(hang_up.clone());
            }
            let (latency, started) = (latencies.of(&request), Instant::now());
            let response = router.clone().call(request);
            Either::Right(response.inspect(move |_| latency.record(started.elapsed())))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADERS_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(cut.run_until_cancelled_owned(connections.watch(connection)));
    }
    drop(listener);
    if tokio::time::timeout(STOP_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("some requests were still under way at the end");
    }
}

struct Latencies {
    home: Histogram,
    read: Histogram,
    write: Histogram,
}

impl Default for Latencies {
    fn default() -> Self {
        let of = |kind| histogram!("feedloom_request_seconds", "kind" => kind);
        Self { home: of("home"), read: of("read"), write: of("write") }
    }
}

impl Latencies {
    fn of(&self, request: &Request<Incoming>) -> &Histogram {
        match *request.method() {
            Method::GET if request.uri().path().ends_with("/home") => &self.home,
            Method::GET | Method::HEAD | Method::OPTIONS => &self.read,
            _ => &self.write,
        }
    }
}
