//! One connection: its requests, timed, and the event stream that it may turn into.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::http::{Method, Request, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use metrics::{Histogram, histogram};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tower::Service;

use super::Services;
use super::headers::report_allowances;
use super::socket::Socket;
use crate::access::Allowance;

/// On a response, marks an event stream. Cancelling it cuts the connection, which a client that
/// has stopped reading would otherwise hold.
#[derive(Clone, Default)]
pub struct HangUp(pub CancellationToken);

/// What every connection shares.
pub struct Handler {
    router: Router,
    services: Arc<Services>,
    latencies: Latencies,
}

impl Handler {
    pub fn new(router: Router, services: &Arc<Services>) -> Self {
        Self { router, services: services.clone(), latencies: Latencies::default() }
    }

    /// An event stream is written without hyper, whose buffers would be most of an idle one's memory.
    pub async fn serve(self: Arc<Self>, socket: Socket) {
        let handed_over = Box::pin(Allowance::track(self.serve_requests(socket))).await;
        if let Some((socket, mut response)) = handed_over {
            let HangUp(cut) = response.extensions_mut().remove().unwrap_or_default();
            cut.run_until_cancelled(send_events(socket, response)).await;
        }
    }

    /// Runs until the connection ends, or until a response is an event stream.
    async fn serve_requests(&self, socket: Socket) -> Option<(Socket, Response)> {
        let (hand_over, handed_over) = oneshot::channel();
        let hand_over = &Mutex::new(Some(hand_over));
        let service = service_fn(|request: Request<Incoming>| async move {
            let takes_chunks =
                request.version() == Version::HTTP_11 && request.method() == Method::GET;
            let response = self.respond(request).await;
            let is_stream = takes_chunks && response.extensions().get::<HangUp>().is_some();
            let Some(hand_over) = is_stream.then(|| hand_over.lock().take()).flatten() else {
                return Ok::<_, Infallible>(response);
            };
            let _ = hand_over.send(response);
            std::future::pending().await
        });
        let mut connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.services.settings.client_timeout)
            .serve_connection(TokioIo::new(socket), service);
        // Its own token, as waiting on a shared one would take a shared lock at every request.
        let stopping = self.services.stopping.child_token();
        tokio::select! {
            biased;
            _ = &mut connection => None,
            Ok(response) = handed_over => Some((connection.into_parts().io.into_inner(), response)),
            () = stopping.cancelled() => {
                hand_over.lock().take();
                std::pin::Pin::new(&mut connection).graceful_shutdown();
                let _ = connection.await;
                None
            }
        }
    }

    async fn respond(&self, request: Request<Incoming>) -> Response {
        // Here, so that no route can show what has been withdrawn, or honour a revoked key.
        if let Err(stale) = self.services.freshness.check()
            && !matches!(request.uri().path(), "/healthz" | "/metrics")
        {
            return stale.into_response();
        }
        let (latency, started) = (self.latencies.of(&request), Instant::now());
        let Ok(mut response) = self.router.clone().call(request).await;
        report_allowances(response.headers_mut());
        latency.record(started.elapsed());
        response
    }
}

async fn send_events(mut socket: Socket, response: Response) -> io::Result<()> {
    let (head, mut body) = response.into_parts();
    let mut bytes =
        format!("HTTP/1.1 {}\r\ntransfer-encoding: chunked\r\n", StatusCode::OK).into_bytes();
    for (name, value) in &head.headers {
        bytes.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    bytes.extend(b"\r\n");
    socket.write_all(&bytes).await?;
    drop((head, bytes));
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            // A client has nothing more to send, so this is its leaving.
            _ = socket.read_u8() => return Ok(()),
        };
        let Some(Ok(frame)) = frame else { return socket.write_all(b"0\r\n\r\n").await };
        if let Some(events) = frame.data_ref().filter(|events| !events.is_empty()) {
            let size = format!("{:x}\r\n", events.len());
            socket.write_all(&[size.as_bytes(), events, b"\r\n"].concat()).await?;
        }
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
