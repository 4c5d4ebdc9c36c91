//! A keep-alive HTTP/1.1 client that does as little as it can, to leave the cores to the server.

use std::cell::Cell;
use std::fmt;
use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Buf, Bytes, BytesMut};
use httparse::Status;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub const JSON: &str = "application/json";
pub const PROTOBUF: &str = "application/x-protobuf";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(180);
const READ_BYTES: usize = 4096;

pub struct Request {
    method: &'static str,
    path: String,
    headers: String,
    body: Vec<u8>,
}

impl Request {
    pub fn new(method: &'static str, path: impl Into<String>) -> Self {
        Self { method, path: path.into(), headers: String::new(), body: Vec::new() }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new("GET", path)
    }

    pub fn post(path: impl Into<String>) -> Self {
        Self::new("POST", path)
    }

    pub fn put(path: impl Into<String>) -> Self {
        Self::new("PUT", path)
    }

    pub fn delete(path: impl Into<String>) -> Self {
        Self::new("DELETE", path)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.extend([name, ": ", value, "\r\n"]);
        self
    }

    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self.header("content-type", content_type) }
    }

    pub fn json(self, body: impl ToString) -> Self {
        self.body(JSON, body.to_string())
    }
}

/// An answer other than 2xx. It is always an error, so that it can never count as speed.
#[derive(Debug)]
pub struct Rejection {
    status: u16,
    description: String,
}

impl Rejection {
    /// The HTTP status behind `error`, if it has one.
    pub fn status(error: &anyhow::Error) -> Option<u16> {
        error.downcast_ref::<Self>().map(|rejection| rejection.status)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.description)
    }
}

impl std::error::Error for Rejection {}

/// Where a server listens and how to sign in to it.
pub struct Client {
    address: SocketAddr,
    headers: String,
    position: Cell<u64>,
}

impl Client {
    pub fn new(address: SocketAddr, key: Option<&str>) -> Self {
        let authorization = key.map(|key| format!("authorization: Bearer {key}\r\n"));
        let headers = format!("host: {address}\r\n{}", authorization.unwrap_or_default());
        Self { address, headers, position: Cell::new(0) }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The highest `Feedloom-Position` that any answer has carried.
    pub fn position(&self) -> u64 {
        self.position.get()
    }

    pub async fn connect(&self) -> Result<Connection<'_>> {
        let socket = TcpStream::connect(self.address).await.context("connecting")?;
        socket.set_nodelay(true)?;
        Ok(Connection { client: self, socket, output: Vec::new(), input: BytesMut::new() })
    }

    /// Sends one request on a connection of its own.
    pub async fn send(&self, request: &Request) -> Result<Bytes> {
        self.connect().await?.send(request).await
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        serde_json::from_slice(&self.send(request).await?)
            .with_context(|| format!("reading the answer to {}", request.path))
    }
}

pub struct Connection<'a> {
    client: &'a Client,
    socket: TcpStream,
    output: Vec<u8>,
    input: BytesMut,
}

struct Head {
    status: u16,
    /// `None` when the body comes in chunks.
    length: Option<usize>,
}

impl Connection<'_> {
    /// Returns the body of a 2xx answer. Any other is a [`Rejection`].
    pub async fn send(&mut self, request: &Request) -> Result<Bytes> {
        let exchange = async {
            let head = self.begin(request).await?;
            self.body(&head).await
        };
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, exchange).await;
        answer.map_err(|_| anyhow!("{} was not answered in {ANSWER_TIMEOUT:?}", request.path))?
    }

    /// Starts an endless answer, to be read by [`Self::chunk`].
    pub async fn open(&mut self, request: &Request) -> Result<()> {
        let head = self.begin(request).await?;
        ensure!(head.length.is_none(), "{} is not a stream", request.path);
        Ok(())
    }

    /// The next chunk of the body, which is empty at its end.
    pub async fn chunk(&mut self) -> Result<Bytes> {
        loop {
            match httparse::parse_chunk_size(&self.input) {
                Ok(Status::Complete((start, length))) => {
                    let end = start + length as usize;
                    return Ok(self.take(end + 2).await?.slice(start..end));
                }
                Ok(Status::Partial) => self.fill(READ_BYTES).await?,
                Err(_) => bail!("a chunk has no valid size"),
            }
        }
    }

    async fn begin(&mut self, request: &Request) -> Result<Head> {
        let Request { method, path, headers, body } = request;
        self.output.clear();
        write!(self.output, "{method} {path} HTTP/1.1\r\n{}{headers}", self.client.headers)?;
        if *method != "GET" {
            write!(self.output, "content-length: {}\r\n", body.len())?;
        }
        self.output.extend_from_slice(b"\r\n");
        self.output.extend_from_slice(body);
        self.socket.write_all(&self.output).await?;

        let head = loop {
            self.fill(READ_BYTES).await.with_context(|| format!("{method} {path}"))?;
            if let Some(head) = self.parse_head()? {
                break head;
            }
        };
        if !(200..300).contains(&head.status) {
            let body = self.body(&head).await?;
            let reason = String::from_utf8_lossy(&body);
            let description =
                format!("{method} {path:.100} answered {}: {reason:.400}", head.status);
            bail!(Rejection { status: head.status, description });
        }
        Ok(head)
    }

    fn parse_head(&mut self) -> Result<Option<Head>> {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut response = httparse::Response::new(&mut headers);
        let Status::Complete(end) = response.parse(&self.input)? else { return Ok(None) };
        let mut head = Head { status: response.code.unwrap_or_default(), length: Some(0) };
        for header in response.headers {
            if header.name.eq_ignore_ascii_case("content-length") {
                head.length = Some(str::from_utf8(header.value)?.parse()?);
            } else if header.name.eq_ignore_ascii_case("transfer-encoding") {
                head.length = None;
            } else if header.name.eq_ignore_ascii_case("feedloom-position") {
                let position: u64 = str::from_utf8(header.value)?.parse()?;
                self.client.position.update(|highest| highest.max(position));
            }
        }
        self.input.advance(end);
        Ok(Some(head))
    }

    async fn body(&mut self, head: &Head) -> Result<Bytes> {
        if let Some(length) = head.length {
            return self.take(length).await;
        }
        let mut body = Vec::new();
        loop {
            let chunk = self.chunk().await?;
            if chunk.is_empty() {
                return Ok(body.into());
            }
            body.extend_from_slice(&chunk);
        }
    }

    async fn take(&mut self, length: usize) -> Result<Bytes> {
        while self.input.len() < length {
            self.fill(length + READ_BYTES).await?;
        }
        Ok(self.input.split_to(length).freeze())
    }

    async fn fill(&mut self, room: usize) -> Result<()> {
        // Reclaiming the buffer's whole length lets one read take a whole page.
        let _ = self.input.try_reclaim(self.input.capacity() + 1);
        self.input.reserve(room.saturating_sub(self.input.len()).max(READ_BYTES));
        ensure!(self.socket.read_buf(&mut self.input).await? > 0, "the server hung up");
        Ok(())
    }
}
