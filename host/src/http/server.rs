//! Accepts connections, and stops gracefully.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::Services;
use super::connection::Handler;
use super::headers::allow_origins;
use super::socket::Socket;

/// Kept for the database, the index files and Redis, or half of a lower limit.
const RESERVED_FILES: u64 = 2_048;
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until `services.stopping`, then waits for the requests under way.
pub async fn serve(listener: Arc<TcpListener>, services: Arc<Services>) {
    let router = allow_origins(super::router(&services), &services.settings.cors_origins);
    let cap = connection_cap(services.settings.max_connections);
    let places = Arc::new(Semaphore::new(cap as usize));
    let timeout = services.settings.client_timeout;
    let handler = Arc::new(Handler::new(router, &services));
    // Past the cap, connections wait in the kernel's queue.
    let accept = || async {
        let place = places.clone().acquire_owned().await.map_err(std::io::Error::other)?;
        std::io::Result::Ok(Socket::new(listener.accept().await?.0, timeout, place))
    };
    while let Some(accepted) = services.stopping.run_until_cancelled(accept()).await {
        match accepted {
            Ok(socket) => drop(tokio::spawn(handler.clone().serve(socket))),
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
    drop(listener);
    if tokio::time::timeout(STOP_TIMEOUT, places.acquire_many(cap)).await.is_err() {
        tracing::warn!("some requests were still under way at the end");
    }
}

/// Raises the soft limit on open files, and keeps connections from using them all.
fn connection_cap(wanted: u32) -> u32 {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    let cap = u64::from(wanted).min(files - RESERVED_FILES.min(files / 2));
    if cap < wanted.into() {
        tracing::info!(files, "the limit on open files allows only {cap} connections");
    }
    metrics::gauge!("feedloom_connections_limit").set(cap as f64);
    cap as u32
}
