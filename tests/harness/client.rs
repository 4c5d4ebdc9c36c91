//! An HTTP client that always reads its own writes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rand::seq::IteratorRandom;
use serde_json::Value;
use ureq::http;

use super::{PATIENCE, Reply};

/// Text as one path segment or query value.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// What all clients of one server have in common.
struct Connection {
    agent: ureq::Agent,
    /// The addresses of the running nodes, by node number.
    urls: Mutex<BTreeMap<usize, String>>,
    /// The highest `Feedloom-Position` seen.
    position: AtomicU64,
}

/// Sends `Feedloom-After` with every read, so a test never has to wait for fan-out.
#[derive(Clone)]
pub struct Client {
    connection: Arc<Connection>,
    key: Option<String>,
    node: Option<usize>,
    synced: bool,
}

impl Client {
    pub(super) fn new(key: &str) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .max_idle_connections(32)
            .max_idle_connections_per_host(16)
            .timeout_recv_response(Some(PATIENCE))
            .timeout_recv_body(Some(PATIENCE));
        let agent = config.build().new_agent();
        let connection = Connection { agent, urls: Mutex::default(), position: 0.into() };
        Self { connection: Arc::new(connection), key: Some(key.into()), node: None, synced: true }
    }

    /// A client of a server that the test started by other means.
    pub fn at(url: &str, key: &str) -> Self {
        let client = Self::new(key);
        client.route(0, Some(url.into()));
        client
    }

    pub(super) fn route(&self, node: usize, url: Option<String>) {
        let mut urls = self.connection.urls.lock();
        match url {
            Some(url) => urls.insert(node, url),
            None => urls.remove(&node),
        };
    }

    /// The same client with another key, or a user token.
    pub fn with_key(&self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self.clone() }
    }

    pub fn without_key(&self) -> Self {
        Self { key: None, ..self.clone() }
    }

    /// The same client without `Feedloom-After`.
    pub fn unsynced(&self) -> Self {
        Self { synced: false, ..self.clone() }
    }

    pub fn on_node(&self, node: usize) -> Self {
        Self { node: Some(node), ..self.clone() }
    }

    /// A client for each running node.
    pub fn each_node(&self) -> Vec<Self> {
        self.connection.urls.lock().keys().map(|node| self.on_node(*node)).collect()
    }

    pub fn key(&self) -> &str {
        self.key.as_deref().expect("this client has no key")
    }

    /// `http://ADDRESS` of a running node.
    pub fn url(&self) -> String {
        self.try_url().expect("no node is running")
    }

    fn try_url(&self) -> Option<String> {
        let urls = self.connection.urls.lock();
        match self.node {
            Some(node) => urls.get(&node).cloned(),
            None => urls.values().choose(&mut rand::rng()).cloned(),
        }
    }

    /// The position of the latest write through any client of this server.
    pub fn position(&self) -> u64 {
        self.connection.position.load(Ordering::SeqCst)
    }

    pub fn request(&self, method: &str, path: &str) -> Request<'_> {
        let mut request = Request {
            client: self,
            method: method.into(),
            path: path.into(),
            headers: http::HeaderMap::new(),
            body: Vec::new(),
        };
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        // On one node writes do not wait, so that they really race with fan-out.
        let waits = method == "GET" || self.connection.urls.lock().len() > 1;
        if self.synced && waits && self.position() > 0 {
            request = request.header("Feedloom-After", self.position());
        }
        request
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path).send()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.request("POST", path).json(body).send()
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.request("PUT", path).json(body).send()
    }

    /// A `PUT` without a body.
    #[track_caller]
    pub fn put_empty(&self, path: &str) -> Reply {
        self.request("PUT", path).send()
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.request("PATCH", path).json(body).send()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.request("DELETE", path).send()
    }
}

#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    method: String,
    path: String,
    headers: http::HeaderMap,
    body: Vec<u8>,
}

impl Request<'_> {
    /// Sets a header, replacing any of that name.
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        let name: http::HeaderName = name.parse().unwrap();
        self.headers.insert(name, value.to_string().parse().unwrap());
        self
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        let separator = if self.path.contains('?') { '&' } else { '?' };
        self.path += &format!("{separator}{name}={}", encode(&value.to_string()));
        self
    }

    pub fn body(mut self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self.header("Content-Type", content_type)
    }

    /// `Value::Null` stands for no body.
    pub fn json(self, body: Value) -> Self {
        if body.is_null() { self } else { self.body("application/json", body.to_string()) }
    }

    #[track_caller]
    pub fn send(self) -> Reply {
        let line = format!("{} {}", self.method, self.path);
        match self.try_send() {
            Ok(reply) => reply,
            Err(error) => panic!("{line} got no answer: {error}"),
        }
    }

    /// For a server that may be down.
    pub fn try_send(self) -> Result<Reply, ureq::Error> {
        let request = format!("{} {}", self.method, self.path);
        let (head, body) = self.open()?.into_parts();
        let body = body.into_with_config().limit(u64::MAX).read_to_vec()?;
        Ok(Reply { request, status: head.status.as_u16(), headers: head.headers, body })
    }

    /// Returns as soon as the headers arrive, for a body that streams.
    pub fn open(self) -> Result<http::Response<ureq::Body>, ureq::Error> {
        let connection = &self.client.connection;
        let url = self.client.try_url().ok_or(ureq::Error::ConnectionFailed)? + &self.path;
        let mut request = http::Request::builder().method(self.method.as_str()).uri(url);
        if let Some(headers) = request.headers_mut() {
            *headers = self.headers;
        }
        let response = if self.body.is_empty() && !self.method.starts_with('P') {
            connection.agent.run(request.body(())?)?
        } else {
            connection.agent.run(request.body(self.body)?)?
        };
        if let Some(position) = response.headers().get("Feedloom-Position") {
            let position = position.to_str().unwrap().parse().unwrap();
            connection.position.fetch_max(position, Ordering::SeqCst);
        }
        Ok(response)
    }
}
