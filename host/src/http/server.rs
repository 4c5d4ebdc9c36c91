//! Accepts connections, times requests, and stops gracefully.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{Method, Request};
use axum::response::IntoResponse;
use futures_util::TryFutureExt;
use futures_util::future::{Either, ok};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use metrics::{Histogram, histogram};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tower::Service;

use super::Services;
use super::headers::{allow_origins, report_allowances};
use super::socket::Socket;
use crate::access::Allowance;

/// Kept for the database, the index files and Redis, or half of a lower limit.
const RESERVED_FILES: u64 = 2_048;
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Cuts the connection of a stream, which a client that has stopped reading would hold for ever.
#[derive(Clone)]
pub struct HangUp(pub CancellationToken);

/// Serves until `services.stopping`, then waits for the requests under way.
pub async fn serve(listener: Arc<TcpListener>, services: Arc<Services>) {
    let router = allow_origins(super::router(&services), &services.settings.cors_origins);
    let places = Arc::new(Semaphore::new(connection_cap(services.settings.max_connections)));
    let timeout = services.settings.client_timeout;
    let latencies: &'static Latencies = Box::leak(Box::default());
    let connections = GracefulShutdown::new();
    // Past the cap, connections wait in the kernel's queue.
    let accept = || async {
        let place = places.clone().acquire_owned().await.map_err(std::io::Error::other)?;
        std::io::Result::Ok(Socket::new(listener.accept().await?.0, timeout, place))
    };
    while let Some(accepted) = services.stopping.run_until_cancelled(accept()).await {
        let socket = match accepted {
            Ok(socket) => socket,
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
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
            Either::Right(response.map_ok(move |mut response| {
                report_allowances(response.headers_mut());
                latency.record(started.elapsed());
                response
            }))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(timeout)
            .serve_connection(TokioIo::new(socket), service);
        tokio::spawn(Allowance::track(
            cut.run_until_cancelled_owned(connections.watch(connection)),
        ));
    }
    drop(listener);
    if tokio::time::timeout(STOP_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("some requests were still under way at the end");
    }
}

/// Raises the soft limit on open files, and keeps connections from using them all.
fn connection_cap(wanted: u32) -> usize {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    let cap = u64::from(wanted).min(files - RESERVED_FILES.min(files / 2));
    if cap < wanted.into() {
        tracing::info!(files, "the limit on open files allows only {cap} connections");
    }
    metrics::gauge!("feedloom_connections_limit").set(cap as f64);
    cap as usize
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
