//! The peer: the feed that a strong team would write on axum and Redis, under Feedloom's paths.
//!
//! It has no authentication, privacy or merging. It runs on one thread, which spends the least CPU
//! on a request and still outruns the one thread that Redis has.

mod ranking;
pub mod schema;
mod writes;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, RawQuery, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::net::TcpListener;

use self::schema::{BODY, Layout};
use crate::http::JSON;
use crate::resp::{Link, Pipeline, Replies};
use crate::world::{PAGE_ITEMS, User};

/// The first argument that makes the benchmark's executable run as the peer.
pub const COMMAND: &str = "as-peer";
/// Redis reads a limited amount from each connection between two fsyncs, so writes spread over
/// many connections share each fsync better.
const WRITE_LINKS: usize = 64;

#[derive(clap::Parser)]
pub enum Settings {
    /// Serves feeds from the Redis at this Unix socket.
    Feeds { layout: Layout, socket: PathBuf },
    /// Answers every request with this file: the least that axum can spend on those bytes.
    Ceiling { body: PathBuf },
}

struct Peer {
    layout: Layout,
    reads: Link,
    writes: Vec<Link>,
    next_link: AtomicUsize,
    last_id: AtomicU64,
    /// The hash under which Redis knows the script that counts a reaction.
    react_script: Vec<u8>,
}

impl Peer {
    async fn connect(layout: Layout, socket: &std::path::Path) -> Result<Self> {
        let reads = Link::connect(socket).await?;
        let writes = try_join_all((0..WRITE_LINKS).map(|_| Link::connect(socket))).await?;
        let loaded = reads.send(Pipeline::of("SCRIPT", &["LOAD", schema::REACT_SCRIPT])).await?;
        let react_script = Replies(&loaded).text()?.to_vec();
        Ok(Self { layout, reads, writes, next_link: 0.into(), last_id: 0.into(), react_script })
    }

    fn write(&self, pipeline: Pipeline) -> impl Future<Output = Result<Bytes>> + use<> {
        self.writes[self.next_link.fetch_add(1, Ordering::Relaxed) % WRITE_LINKS].send(pipeline)
    }
}

pub async fn serve(settings: Settings) -> Result<()> {
    let router = match settings {
        Settings::Feeds { layout, socket } => {
            let peer: &Peer = Box::leak(Box::new(Peer::connect(layout, &socket).await?));
            Router::new()
                .route("/v1/users/{user}/home", get(read_home))
                .route("/v1/activities", post(writes::publish_one))
                .route("/v1/activities/batch", post(writes::publish_batch))
                .route("/v1/activities/{id}/reactions/like/{user}", put(writes::react))
                // A write is on disk and fanned out before it is answered.
                .route("/v1/admin/flush", post(async || StatusCode::NO_CONTENT))
                .with_state(peer)
        }
        Settings::Ceiling { body } => {
            let body = Bytes::from_static(std::fs::read(body)?.leak());
            Router::new().route("/", get(async move || json(body)))
        }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("The peer is listening on http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    Ok(axum::serve(listener, router).await?)
}

async fn read_home(
    State(peer): State<&'static Peer>,
    Path(reader): Path<User>,
    RawQuery(query): RawQuery,
) -> Result<Response, Failure> {
    let mut bodies = Pipeline::new();
    if query.as_deref() == Some("view=top") {
        schema::get_all(&mut bodies, BODY, &ranking::best(peer, reader).await?);
    } else {
        let mut newest = Pipeline::new();
        peer.layout.newest(&mut newest, reader, PAGE_ITEMS);
        schema::get_all(&mut bodies, BODY, &Replies(&peer.reads.send(newest).await?).array()?);
    }
    let bodies = peer.reads.send(bodies).await?;
    let mut page = Vec::with_capacity(bodies.len() + 16 * PAGE_ITEMS);
    page.extend_from_slice(br#"{"items":["#);
    for (index, body) in Replies(&bodies).array()?.into_iter().enumerate() {
        page.extend_from_slice(&br#",{"activity":"#[usize::from(index == 0)..]);
        page.extend_from_slice(body);
        page.push(b'}');
    }
    page.extend_from_slice(b"]}");
    Ok(json(page))
}

fn json(body: impl Into<axum::body::Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}

struct Failure(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::INTERNAL_SERVER_ERROR, format!("{:#}", self.0)).into_response()
    }
}
