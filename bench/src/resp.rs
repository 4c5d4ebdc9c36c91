//! A pipelining Redis client whose replies are slices of the socket's buffer.
//!
//! General clients allocate for every element of a reply, which a page of 30 bodies cannot afford.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};

const BUFFER_BYTES: usize = 256 * 1024;

/// Commands to send together.
#[derive(Default)]
pub struct Pipeline {
    bytes: Vec<u8>,
    commands: usize,
}

impl Pipeline {
    pub fn new() -> Self {
        Self { bytes: Vec::with_capacity(1024), commands: 0 }
    }

    /// A pipeline of one command.
    pub fn of(name: &str, arguments: &[&str]) -> Self {
        let mut pipeline = Self::new();
        pipeline.command(name, arguments.len());
        for argument in arguments {
            pipeline.text(argument);
        }
        pipeline
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Begins a command. Exactly `arguments` arguments must follow.
    pub fn command(&mut self, name: &str, arguments: usize) -> &mut Self {
        self.commands += 1;
        self.header(b'*', arguments + 1);
        self.text(name)
    }

    pub fn text(&mut self, argument: impl AsRef<[u8]>) -> &mut Self {
        self.key("", argument)
    }

    pub fn number(&mut self, argument: impl itoa::Integer) -> &mut Self {
        self.numbered("", argument)
    }

    pub fn numbered(&mut self, prefix: &str, number: impl itoa::Integer) -> &mut Self {
        self.key(prefix, itoa::Buffer::new().format(number))
    }

    pub fn key(&mut self, prefix: &str, name: impl AsRef<[u8]>) -> &mut Self {
        self.header(b'$', prefix.len() + name.as_ref().len());
        self.bytes.extend_from_slice(prefix.as_bytes());
        self.bytes.extend_from_slice(name.as_ref());
        self.bytes.extend_from_slice(b"\r\n");
        self
    }

    fn header(&mut self, marker: u8, length: usize) {
        self.bytes.push(marker);
        self.bytes.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        self.bytes.extend_from_slice(b"\r\n");
    }
}

/// One value on the wire. An array is its length, and its members follow.
enum Element<'a> {
    Array(usize),
    Text(&'a [u8]),
    Error(&'a [u8]),
    Nil,
}

/// Splits off the first element, unless it has not arrived whole.
fn element(input: &[u8]) -> Option<(Element<'_>, &[u8])> {
    let (marker, input) = input.split_first()?;
    let end = input.iter().position(|byte| *byte == b'\r')?;
    let (line, rest) = (&input[..end], input.get(end + 2..)?);
    Some(match marker {
        b'*' | b'$' if line == b"-1" => (Element::Nil, rest),
        b'*' => (Element::Array(decimal(line) as usize), rest),
        b'$' => {
            let (text, rest) = rest.split_at_checked(decimal(line) as usize)?;
            (Element::Text(text), rest.get(2..)?)
        }
        b'-' => (Element::Error(line), rest),
        _ => (Element::Text(line), rest),
    })
}

/// The value of digits that Redis wrote.
pub fn decimal(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |value, digit| value * 10 + u64::from(digit & 0xf))
}

/// Reads a pipeline's replies in order.
pub struct Replies<'a>(pub &'a [u8]);

impl<'a> Replies<'a> {
    /// The next reply, which must be a string or a number.
    pub fn text(&mut self) -> Result<&'a [u8]> {
        let Some((Element::Text(text), rest)) = element(self.0) else { bail!("expected a string") };
        self.0 = rest;
        Ok(text)
    }

    /// The next reply, which must be an array of strings without a nil.
    pub fn array(&mut self) -> Result<Vec<&'a [u8]>> {
        let Some((Element::Array(length), rest)) = element(self.0) else {
            bail!("expected an array")
        };
        self.0 = rest;
        let mut members = Vec::with_capacity(length);
        for _ in 0..length {
            members.push(self.text()?);
        }
        Ok(members)
    }
}

type Answer = oneshot::Sender<Result<Bytes>>;

/// One connection that many tasks share. Pipelines that wait together go out in one write.
pub struct Link(mpsc::UnboundedSender<(Pipeline, Answer)>);

impl Link {
    pub async fn connect(socket: &Path) -> Result<Self> {
        let (input, output) = UnixStream::connect(socket).await?.into_split();
        let (pipelines, unsent) = mpsc::unbounded_channel();
        let (sent, unanswered) = mpsc::unbounded_channel();
        // When either ends, it drops the waiting callers' channels, which fails their calls.
        tokio::spawn(write(output, unsent, sent));
        tokio::spawn(read(input, unanswered));
        Ok(Self(pipelines))
    }

    /// Sends at once. The future gives all the replies, or the first error among them.
    pub fn send(&self, pipeline: Pipeline) -> impl Future<Output = Result<Bytes>> + use<> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send((pipeline, answer));
        async { answered.await.context("Redis hung up")? }
    }
}

async fn write(
    mut socket: OwnedWriteHalf,
    mut unsent: mpsc::UnboundedReceiver<(Pipeline, Answer)>,
    sent: mpsc::UnboundedSender<(usize, Answer)>,
) -> Result<()> {
    let (mut waiting, mut output) = (Vec::new(), Vec::new());
    while unsent.recv_many(&mut waiting, 1024).await > 0 {
        output.clear();
        for (pipeline, answer) in waiting.drain(..) {
            output.extend_from_slice(&pipeline.bytes);
            sent.send((pipeline.commands, answer))?;
        }
        socket.write_all(&output).await?;
    }
    Ok(())
}

async fn read(
    mut socket: OwnedReadHalf,
    mut unanswered: mpsc::UnboundedReceiver<(usize, Answer)>,
) -> Result<()> {
    let mut input = BytesMut::new();
    while let Some((mut missing, answer)) = unanswered.recv().await {
        let (mut length, mut error) = (0, None);
        while missing > 0 {
            let Some((element, rest)) = element(&input[length..]) else {
                if input.capacity() - input.len() < BUFFER_BYTES / 4 {
                    input.reserve(BUFFER_BYTES);
                }
                ensure!(socket.read_buf(&mut input).await? > 0, "Redis hung up");
                continue;
            };
            match element {
                Element::Array(members) => missing += members,
                Element::Error(text) => error = error.or(Some(text.escape_ascii().to_string())),
                Element::Text(_) | Element::Nil => {}
            }
            missing -= 1;
            length = input.len() - rest.len();
        }
        let replies = input.split_to(length).freeze();
        let _ =
            answer.send(error.map_or(Ok(replies), |text| Err(anyhow::anyhow!("Redis: {text}"))));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_element_is_taken_only_when_it_is_whole() {
        let reply = b"$4\r\na\r\nb\r\n";
        assert!((0..reply.len()).all(|end| element(&reply[..end]).is_none()));
        assert_eq!(Replies(reply).text().unwrap(), b"a\r\nb");
    }

    #[test]
    fn a_missing_body_is_an_error_and_not_a_shorter_page() {
        assert_eq!(Replies(b"*2\r\n$1\r\na\r\n:7\r\n").array().unwrap(), [b"a", b"7"]);
        assert!(Replies(b"*2\r\n$1\r\na\r\n$-1\r\n").array().is_err());
    }
}
