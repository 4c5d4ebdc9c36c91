//! Every stated limit on input. Past one, a request is refused and nothing is stored.

pub const REQUEST_BYTES: usize = 8 << 20;
pub const PLUGIN_BYTES: usize = 16 << 20;
pub const PLUGIN_SETTINGS_BYTES: usize = 1 << 20;
/// The default for `--compile-seconds`. An unoptimised compiler is several times slower.
pub const COMPILE_SECONDS: u64 = if cfg!(debug_assertions) { 100 } else { 20 };
pub const ACTIVITY_BYTES: usize = 64 << 10;
pub const PROFILE_BYTES: usize = 16 << 10;
pub const COMMENT_BYTES: usize = 16 << 10;
pub const JSON_DEPTH_LEVELS: usize = 64;
pub const BATCH_ACTIVITIES: usize = 1_000;
/// What one payload may become, such as a feed document with a site's whole history.
pub const INGEST_ACTIONS: usize = 20_000;
pub const BATCH_FOLLOWS: usize = 10_000;
pub const IMPORT_ROWS: usize = 5_000;
/// Room for a plugin in base64.
pub const EXPORT_LINE_BYTES: usize = 24 << 20;
pub const AUDIENCE_TERMS: usize = 1_000;
pub const PAGE_ITEMS: usize = 100;
pub const DEFAULT_PAGE_ITEMS: usize = 30;
/// User ids, list names and topics.
pub const NAME_BYTES: usize = 200;
/// Foreign ids and merge keys, which are often URLs.
pub const KEY_BYTES: usize = 2_000;
pub const KIND_BYTES: usize = 100;
pub const ACTIVITY_TOPICS: usize = 100;
pub const MAX_WEIGHT: f64 = 10.0;
pub const REACTION_KIND_BYTES: usize = 64;
/// Distinct kinds on one activity, beyond `like`, `up` and `down`.
pub const ACTIVITY_REACTION_KINDS: usize = 200;
/// Candidates examined for one page; past it, the page is short and `next` leads on.
pub const SCAN_CANDIDATES: usize = 20_000;
/// The same, for a page of comments.
pub const SCAN_COMMENTS: usize = 2_000;
/// The newest groups of each kind that an inbox holds.
pub const INBOX_GROUPS: usize = 200;
/// The newest notifications of a group that are counted.
pub const GROUP_NOTIFICATIONS: usize = 1_000;
/// Streams of one user on one node, past which a token opens no more.
pub const USER_STREAMS: usize = 100;
