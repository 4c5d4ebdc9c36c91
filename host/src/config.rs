//! The server's settings. Each comes from a flag, a `FEEDLOOM_*` variable or the file, in that order.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use humantime::parse_duration;

/// Starts the name of a folder, in the data folder, that holds a backup while it is sent.
pub const BACKUP_SCRATCH: &str = ".backup-under-way-";

/// It has no `Debug`, as it holds secrets.
#[derive(Args, Clone)]
pub struct Settings {
    /// A TOML file of settings, named like the flags
    #[arg(long, env = "FEEDLOOM_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// The address to serve HTTP on
    #[arg(long, env = "FEEDLOOM_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,

    /// The folder for the database and the index files
    #[arg(long, env = "FEEDLOOM_DATA", default_value = "feedloom-data", value_name = "DIR")]
    pub data: PathBuf,

    /// A postgres:// URL to use in place of the embedded database
    #[arg(long, env = "FEEDLOOM_DATABASE", hide_env_values = true, value_name = "URL")]
    pub database: Option<String>,

    /// A redis://, redis+sentinel:// or redis+cluster:// URL for what nodes share; rediss for TLS
    #[arg(long, env = "FEEDLOOM_REDIS", hide_env_values = true, value_name = "URL")]
    pub redis: Option<String>,

    /// The key with every right [default: made at first start, in DIR/admin.key]
    #[arg(long, env = "FEEDLOOM_ADMIN_KEY", hide_env_values = true, value_name = "KEY")]
    pub admin_key: Option<String>,

    /// The memory that timelines, entries and caches share
    #[arg(long, env = "FEEDLOOM_MEMORY", default_value = "2GiB", value_name = "SIZE")]
    pub memory: ByteSize,

    /// The size of the content cache [default: its share of --memory]
    #[arg(long, env = "FEEDLOOM_CONTENT_CACHE", value_name = "SIZE")]
    pub content_cache: Option<ByteSize>,

    /// Entries kept per timeline; older ones are read from the database
    #[arg(long, env = "FEEDLOOM_TIMELINE_DEPTH", default_value_t = 1_000, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub timeline_depth: u32,

    /// Active followers above which a source is merged in at read time
    #[arg(long, env = "FEEDLOOM_PUSH_LIMIT", default_value_t = 50_000, value_name = "N")]
    pub push_limit: u32,

    /// The most timelines to hold in memory [default: as many as fit]
    #[arg(long, env = "FEEDLOOM_HOT_READERS", value_name = "N")]
    pub hot_readers: Option<usize>,

    /// The longest that timeline inserts gather before they go to the index files
    #[arg(long, env = "FEEDLOOM_FLUSH_INTERVAL", default_value = "10s", value_name = "TIME")]
    #[arg(value_parser = parse_duration)]
    pub flush_interval: Duration,

    /// Activities awaiting fan-out at which publishers get 429
    #[arg(long, env = "FEEDLOOM_MAX_LAG", default_value_t = 200_000, value_name = "N")]
    pub max_lag: usize,

    /// Remove activities older than this, such as 90d [default: keep all]
    #[arg(long, env = "FEEDLOOM_RETENTION", value_parser = parse_duration, value_name = "TIME")]
    pub retention: Option<Duration>,

    /// Changes kept in the log; a node further behind rebuilds its index
    #[arg(long, env = "FEEDLOOM_LOG_RETENTION", default_value_t = 1_000_000, value_name = "N")]
    pub log_retention: u64,

    /// Requests a minute for a third-party app that has no `rate_limit`; 0 for no limit
    #[arg(long, env = "FEEDLOOM_APP_RATE_LIMIT", default_value_t = 6_000, value_name = "N")]
    pub app_rate_limit: u32,

    /// Requests a minute with one user's tokens from one app; 0 for no limit
    #[arg(long, env = "FEEDLOOM_TOKEN_RATE_LIMIT", default_value_t = 1_200, value_name = "N")]
    pub token_rate_limit: u32,

    /// New activities a day for one actor, from a third-party app or user tokens; 0 for no limit
    #[arg(long, env = "FEEDLOOM_DAILY_QUOTA", default_value_t = 1_000, value_name = "N")]
    pub daily_quota: u32,

    /// Open connections, streams included, past which new ones wait
    #[arg(long, env = "FEEDLOOM_MAX_CONNECTIONS", default_value_t = 50_000, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    pub max_connections: u32,

    /// How long a client may idle, take over its headers or its body, or leave a response unread
    #[arg(long, env = "FEEDLOOM_CLIENT_TIMEOUT", default_value = "75s", value_name = "TIME")]
    #[arg(value_parser = parse_timeout)]
    pub client_timeout: Duration,

    /// The sites whose pages may call the API, such as https://app.example [default: none]
    #[arg(long, env = "FEEDLOOM_CORS_ORIGINS", value_delimiter = ',', value_name = "URL,...")]
    #[arg(value_parser = parse_origin)]
    pub cors_origins: Vec<String>,

    /// The folder for compiled plugins [default: DIR/compiled]
    #[arg(long, env = "FEEDLOOM_CODE_CACHE", value_name = "DIR")]
    pub code_cache: Option<PathBuf>,

    /// The processor time in which an uploaded plugin must compile
    #[arg(long, env = "FEEDLOOM_COMPILE_SECONDS", value_name = "N")]
    #[arg(default_value_t = crate::model::limits::COMPILE_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3_600))]
    pub compile_seconds: u64,

    /// Show public activities to anyone, as web pages and feeds at /, /u/ID and /a/ID
    #[arg(long, env = "FEEDLOOM_PUBLIC_PAGES")]
    pub public_pages: bool,

    /// Where visitors reach this server, such as https://feeds.example [default: links are relative]
    #[arg(long, env = "FEEDLOOM_PUBLIC_URL", value_parser = parse_origin, value_name = "URL")]
    pub public_url: Option<String>,

    /// How log lines are written
    #[arg(long, env = "FEEDLOOM_LOG_FORMAT", value_enum, default_value = "text")]
    pub log_format: LogFormat,

    /// Adds the demo's page and its sign-in without a password. Only `feedloom demo` can set it.
    #[arg(skip)]
    pub demo: bool,
}

fn parse_origin(text: &str) -> Result<String, &'static str> {
    let url = ammonia::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let origin = url.as_ref().map(|url| url.origin().ascii_serialization());
    let is_whole =
        |origin: &String| url.as_ref().is_some_and(|url| url.as_str() == format!("{origin}/"));
    origin.filter(is_whole).ok_or("give only a scheme and a host, such as https://feeds.example")
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// A user of the memory budget, and its share in percent. What these leave is for the program,
/// plugin instances, connections and the allocator's slack.
#[derive(Clone, Copy)]
pub enum Part {
    Timelines,
    Entries,
    Content,
    Fragments,
    Readers,
    Followers,
    Database,
    /// Each of the several small caches.
    Minor,
}

impl Settings {
    pub fn budget_bytes(&self, part: Part) -> usize {
        let percent = match part {
            Part::Timelines => 24,
            Part::Entries | Part::Content => 12,
            Part::Fragments => 8,
            Part::Readers => 6,
            Part::Followers | Part::Database => 4,
            Part::Minor => 1,
        };
        (self.memory.as_u64() / 100 * percent) as usize
    }

    pub fn code_cache(&self) -> PathBuf {
        self.code_cache.clone().unwrap_or_else(|| self.data.join("compiled"))
    }
}

fn parse_timeout(text: &str) -> anyhow::Result<Duration> {
    let timeout = parse_duration(text)?;
    anyhow::ensure!((1..=86_400).contains(&timeout.as_secs()), "give a time from 1s to 24h");
    Ok(timeout)
}
