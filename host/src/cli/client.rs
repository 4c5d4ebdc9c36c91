//! How commands talk to a running server.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use ureq::http::{Request, Response};
use ureq::{Agent, Body};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args, Clone)]
pub struct Connection {
    /// The server
    #[arg(long, env = "FEEDLOOM_URL", default_value = "http://127.0.0.1:8080")]
    pub url: String,

    /// An app's key, or the admin key
    #[arg(long, env = "FEEDLOOM_KEY", hide_env_values = true)]
    pub key: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    key: String,
}

/// An error that the server answered with.
#[derive(Debug, serde::Deserialize, thiserror::Error)]
#[error("{detail} ({status})")]
pub struct Refusal {
    pub status: u16,
    pub detail: String,
}

impl Connection {
    pub fn client(&self) -> Result<Client> {
        let key = self.key.as_deref().context(
            "set FEEDLOOM_KEY, or pass --key; the admin key is in the server's admin.key",
        )?;
        Ok(Client::new(&self.url, key))
    }
}

impl Client {
    pub fn new(url: &str, key: &str) -> Self {
        let agent = Agent::config_builder()
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        Self {
            agent: agent.build().into(),
            url: url.trim_end_matches('/').to_owned(),
            key: key.trim().to_owned(),
        }
    }

    /// Any answer but a success is a [`Refusal`].
    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Response<Body>> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = request.header("authorization", format!("Bearer {}", self.key));
        let sent = match body {
            [] => self.agent.run(request.body(())?),
            _ => self.agent.run(request.body(body)?),
        };
        let mut response = sent.with_context(|| {
            format!("cannot reach Feedloom at {}; is FEEDLOOM_URL right?", self.url)
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        // A proxy answers in its own words.
        let (status, detail) = (response.status().as_u16(), format!("{} refused", self.url));
        Err(response.body_mut().read_json().unwrap_or(Refusal { status, detail }).into())
    }
}
