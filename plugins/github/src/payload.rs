//! The parts of GitHub's payloads that are read. GitHub adds fields freely, so others are ignored.

use feedloom_sdk::input::{Link, Time};
use feedloom_sdk::{Error, Result, Value};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(expecting = "a webhook's payload")]
pub struct Payload {
    #[serde(default)]
    pub action: String,
    pub sender: Option<User>,
    pub repository: Repository,
    pub issue: Option<Thread>,
    pub pull_request: Option<Thread>,
    pub discussion: Option<Thread>,
    pub comment: Option<Comment>,
    pub review: Option<Comment>,
    pub release: Option<Release>,
    pub forkee: Option<Repository>,
    pub starred_at: Option<Time>,
    pub r#ref: Option<String>,
    pub ref_type: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
    pub compare: Option<Link>,
    pub commits: Option<Vec<Commit>>,
    #[serde(default)]
    pub created: bool,
    #[serde(default)]
    pub deleted: bool,
    #[serde(default)]
    pub forced: bool,
}

#[derive(Deserialize)]
pub struct User {
    login: String,
}

#[derive(Deserialize)]
pub struct Repository {
    pub id: u64,
    pub full_name: String,
    pub html_url: Link,
    pub description: Option<String>,
    private: bool,
    visibility: Option<String>,
    /// Times are text, except in a push, where they are seconds since 1970.
    pub created_at: Option<Value>,
    pub pushed_at: Option<Value>,
}

/// An issue, a pull request or a discussion.
#[derive(Deserialize)]
pub struct Thread {
    pub id: u64,
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub html_url: Link,
    pub user: Option<User>,
    pub labels: Option<Vec<Label>>,
    pub draft: Option<bool>,
    pub merged: Option<bool>,
    pub created_at: Time,
    pub updated_at: Time,
    pub closed_at: Option<Time>,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

/// A comment of any sort, or a review.
#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    pub html_url: Link,
    pub user: Option<User>,
    pub commit_id: Option<String>,
    pub state: Option<String>,
    pub created_at: Option<Time>,
    pub submitted_at: Option<Time>,
}

#[derive(Deserialize)]
pub struct Release {
    pub id: u64,
    pub tag_name: String,
    pub name: Option<String>,
    pub body: Option<String>,
    pub html_url: Link,
    pub author: Option<User>,
    pub draft: bool,
    pub prerelease: bool,
    pub published_at: Option<Time>,
}

#[derive(Deserialize)]
pub struct Commit {
    pub id: String,
    pub message: String,
    pub url: Link,
}

impl Repository {
    pub fn is_public(&self) -> bool {
        !self.private && self.visibility.as_deref().is_none_or(|visibility| visibility == "public")
    }
}

/// The Feedloom user for an account. GitHub too calls a deleted one `ghost`.
pub fn actor(user: &Option<User>) -> String {
    format!("github:{}", user.as_ref().map_or("ghost", |user| &user.login))
}

/// A field that this event always has.
pub fn required<'a, T>(value: &'a Option<T>, field: &str) -> Result<&'a T> {
    value.as_ref().ok_or_else(|| {
        Error::Rejected(format!("`{field}` is missing: is X-GitHub-Event this payload's own?"))
    })
}

/// One of a repository's times, in milliseconds since 1970.
pub fn repository_time(time: &Option<Value>) -> Option<i64> {
    match time.as_ref()? {
        Value::String(text) => feedloom_sdk::input::parse_time(text),
        seconds => seconds.as_i64()?.checked_mul(1000),
    }
}

/// A commit's id as GitHub shows it.
pub fn short(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}
