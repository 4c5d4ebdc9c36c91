//! The three topologies that a Redis URL can name, and a connection to any of them.

use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, IntoConnectionInfo, Pipeline, RedisFuture,
    RedisResult, TlsMode, Value,
};

const FORMS: &str = "write it as redis://HOST:PORT, redis+sentinel://HOST:PORT,…/NAME or \
    redis+cluster://HOST:PORT,…, with rediss for TLS and :PASSWORD@ before the hosts";
/// Enough to follow a key whose slot is moving. Anything longer is left to a new connection.
const CLUSTER_RETRIES: u32 = 3;

/// It has no `Debug`, as it holds passwords.
pub enum Address {
    Single(Client),
    Sentinel { sentinels: Vec<ConnectionInfo>, name: String, primary: SentinelNodeConnectionInfo },
    Cluster(Box<ClusterClient>),
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Self> {
        parse(url).with_context(|| format!("the Redis URL is not valid ({FORMS})"))
    }
}

/// A list of hosts is not a URL, so each host is made into one for the client to parse.
fn parse(url: &str) -> anyhow::Result<Address> {
    let (scheme, rest) = url.split_once("://").context("it has no scheme")?;
    let Some((scheme, topology)) = scheme.split_once('+') else {
        return Ok(Address::Single(Client::open(url)?));
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
    let each_host = |login: &str, path: &str| -> RedisResult<Vec<ConnectionInfo>> {
        let info = |host| format!("{scheme}://{login}{host}/{path}").into_connection_info();
        hosts.split(',').map(info).collect()
    };
    match topology {
        "cluster" => {
            ensure!(path.is_empty() && query.is_empty(), "a cluster takes nothing after its hosts");
            let client = ClusterClient::builder(each_host(login, "")?)
                .retries(CLUSTER_RETRIES)
                .min_retry_wait(10)
                .max_retry_wait(50);
            Ok(Address::Cluster(Box::new(client.build()?)))
        }
        "sentinel" => {
            let (name, database) = path.split_once('/').unwrap_or((path, ""));
            ensure!(!name.is_empty(), "it lacks the name by which the sentinels know the primary");
            let sentinel_login = match query.strip_prefix("sentinel_password=") {
                Some(password) => format!(":{password}@"),
                None if query.is_empty() => String::new(),
                None => bail!("its only parameter is sentinel_password"),
            };
            let server = each_host(login, database)?.pop().context("it has no host")?;
            let mut primary = SentinelNodeConnectionInfo::default()
                .set_redis_connection_info(server.redis_settings().clone());
            if matches!(server.addr(), redis::ConnectionAddr::TcpTls { .. }) {
                primary = primary.set_tls_mode(TlsMode::Secure);
            }
            let sentinels = each_host(&sentinel_login, "")?;
            Ok(Address::Sentinel { sentinels, name: name.to_owned(), primary })
        }
        _ => bail!("its scheme is unknown"),
    }
}

impl Address {
    /// Asks the sentinels afresh each time, which is how a failover is followed.
    pub async fn connect(&self) -> RedisResult<Connection> {
        let client = match self {
            Self::Single(client) => client.clone(),
            Self::Sentinel { sentinels, name, primary } => {
                Sentinel::build(sentinels.clone())?.async_master_for(name, Some(primary)).await?
            }
            Self::Cluster(client) => {
                return client.get_async_connection().await.map(Connection::Cluster);
            }
        };
        // The link times every call itself.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(Connection::Single(connection))
    }
}

/// Clones share one socket per server.
#[derive(Clone)]
pub enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Single(connection) => connection.req_packed_command(command),
            Self::Cluster(connection) => connection.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Single(connection) => connection.req_packed_commands(pipeline, offset, count),
            Self::Cluster(connection) => connection.req_packed_commands(pipeline, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Single(connection) => connection.get_db(),
            Self::Cluster(connection) => connection.get_db(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentinels_do_not_get_the_password_of_the_primary() {
        let url = "rediss+sentinel://:secret@one:1,two:2/main/3?sentinel_password=a%40b";
        let Ok(Address::Sentinel { sentinels, name, .. }) = url.parse() else { panic!() };
        let passwords: Vec<_> = sentinels.iter().map(|it| it.redis_settings().password()).collect();
        assert_eq!((passwords, &*name), (vec![Some("a@b"); 2], "main"));
    }

    #[test]
    fn a_bad_url_is_refused_without_showing_its_password() {
        for url in [
            ":secret@one",
            "http://:secret@one",
            "redis://:secret@one,two:x",
            "redis+ring://:secret@one",
            "redis+cluster://:secret@",
            "redis+cluster://:secret@one/1",
            "redis+sentinel://:secret@one",
            "redis+sentinel://one/main?password=secret",
        ] {
            let message = format!("{:#}", url.parse::<Address>().err().expect(url));
            assert!(message.contains("redis://HOST") && !message.contains("secret"), "{message}");
        }
    }
}
