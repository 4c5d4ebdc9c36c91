use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use utoipa::ToSchema;

use super::{ActivityId, AppId, Error, ReactionKind, Result, Stamp, UserId};

/// What a notification is about. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    Reaction = 1,
    Comment = 2,
    Share = 3,
    /// An activity that is addressed to the user by name.
    Mention = 4,
    Follow = 5,
    /// A follow that awaits the user's approval.
    Request = 6,
}

impl NotificationKind {
    pub const ALL: [Self; 6] =
        [Self::Reaction, Self::Comment, Self::Share, Self::Mention, Self::Follow, Self::Request];

    pub fn name(self) -> &'static str {
        match self {
            Self::Reaction => "reaction",
            Self::Comment => "comment",
            Self::Share => "share",
            Self::Mention => "mention",
            Self::Follow => "follow",
            Self::Request => "request",
        }
    }

    /// Whether it answers one of the recipient's own activities.
    pub fn is_response(self) -> bool {
        matches!(self, Self::Reaction | Self::Comment | Self::Share)
    }
}

impl FromStr for NotificationKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == text).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Error::invalid(format!("`{text:.60}` is no `kind` of notification; use {known}"))
        })
    }
}

/// What the notifications of one group in an inbox have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKey {
    pub kind: NotificationKind,
    /// An activity's id or, for follows and requests, the day since 1970.
    pub subject: u64,
    /// A reaction's kind; otherwise empty.
    pub label: Box<str>,
}

impl GroupKey {
    /// Stands for every group of `kind`.
    pub fn every(kind: NotificationKind) -> Self {
        Self { kind, subject: 0, label: "".into() }
    }

    pub fn activity(&self) -> Option<ActivityId> {
        let is_about_one = self.kind.is_response() || self.kind == NotificationKind::Mention;
        is_about_one.then_some(ActivityId(self.subject))
    }
}

impl fmt::Display for GroupKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.label.is_empty() { "" } else { ":" };
        write!(formatter, "{}:{}{separator}{}", self.kind.name(), self.subject, self.label)
    }
}

impl FromStr for GroupKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let mut parts = text.splitn(3, ':');
            let kind = parts.next()?.parse().ok()?;
            let subject = parts.next()?.parse::<ActivityId>().ok()?.0;
            let label = match (kind, parts.next()) {
                (NotificationKind::Reaction, label) => {
                    Box::from(&*label?.parse::<ReactionKind>().ok()?)
                }
                (_, None) => "".into(),
                (_, Some(_)) => return None,
            };
            Some(Self { kind, subject, label })
        };
        parse().ok_or_else(|| Error::invalid(format!("`{text:.100}` is no `id` of an inbox item")))
    }
}

/// One member of a group.
#[derive(Clone, Copy, Debug)]
pub struct Notification {
    /// Ids rise in the order of commits, and hold the time.
    pub id: Stamp,
    pub actor: UserId,
    /// The id of the comment, of the share, of the activity reacted to or addressed, or of the
    /// user who is followed.
    pub source: u64,
    pub app: AppId,
}

/// Notifications with one key, and how far their recipient has marked them.
#[derive(Clone, Debug)]
pub struct NotificationGroup {
    pub key: GroupKey,
    /// Newest first.
    pub members: Vec<Notification>,
    /// Where older members may go on from; `None` if all were loaded.
    pub rest: Option<Stamp>,
    pub seen_through: Stamp,
    pub read_through: Stamp,
}

impl NotificationGroup {
    pub fn newest(&self) -> Stamp {
        self.members.first().map(|member| member.id).unwrap_or_default()
    }

    pub fn is_read(&self) -> bool {
        self.newest() <= self.read_through
    }

    /// What is read is seen too.
    pub fn is_seen(&self) -> bool {
        self.is_read() || self.newest() <= self.seen_through
    }
}
