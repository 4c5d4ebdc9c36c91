//! Who sees what. Every way out of the host is judged by these two functions.

use foldhash::HashSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::{AppId, Reader, Record, Term, Time, UserId};

/// The facts about actors and apps that hold for every reader.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub protected: HashSet<UserId>,
    pub suspended: HashSet<AppId>,
    /// Users whose erasure has begun. Their activities count as deleted.
    pub erasing: HashSet<UserId>,
}

/// Why a reader does not get an activity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hidden {
    Deleted,
    Expired,
    AppSuspended,
    Blocked,
    Excepted,
    OutsideAudience,
    OriginalNotVisible,
    HiddenByReader,
    Muted,
    NotFollowed,
}

pub type Verdict = Result<(), Hidden>;

/// Whether `reader` may see an activity. A share must come with its `original`.
pub fn may_see(
    reader: &Reader,
    record: &Record,
    original: Option<&Record>,
    standing: &Standing,
    now: Time,
) -> Verdict {
    may_see_alone(reader, record, standing, now)?;
    let original_is_visible =
        || original.is_some_and(|original| may_see_alone(reader, original, standing, now).is_ok());
    require(!record.entry.is_share() || original_is_visible(), Hidden::OriginalNotVisible)
}

/// Whether an activity that `reader` may see belongs in their home.
pub fn in_home(reader: &Reader, record: &Record, original: Option<&Record>) -> Verdict {
    let actor = record.entry.actor;
    require(!reader.hid(record.id()), Hidden::HiddenByReader)?;
    require(!reader.mutes(actor), Hidden::Muted)?;
    require(original.is_none_or(|original| !reader.mutes(original.entry.actor)), Hidden::Muted)?;
    let addressed = || record.details().audience.to.iter().any(|term| addresses(term, reader));
    require(reader.follows(actor) || reader.is(actor) || addressed(), Hidden::NotFollowed)
}

#[inline]
fn may_see_alone(reader: &Reader, record: &Record, standing: &Standing, now: Time) -> Verdict {
    let actor = record.entry.actor;
    require(!record.entry.is_deleted() && !standing.erasing.contains(&actor), Hidden::Deleted)?;
    require(!standing.suspended.contains(&record.app), Hidden::AppSuspended)?;
    require(!reader.is_blocked_with(actor), Hidden::Blocked)?;
    let is_public = || !standing.protected.contains(&actor) || reader.follows(actor);
    if record.entry.is_open() {
        return require(is_public() || reader.is(actor), Hidden::OutsideAudience);
    }
    let details = record.details();
    require(details.expires.is_none_or(|expires| now < expires), Hidden::Expired)?;
    if reader.is(actor) {
        return Ok(());
    }
    let names_reader = |term: &Term| match term {
        Term::Public => is_public(),
        Term::Followers => reader.follows(actor),
        Term::Friends => reader.is_friend_of(actor),
        Term::List(name) => reader.is_listed(actor, name),
        Term::User(_) | Term::Feed(_) => addresses(term, reader),
    };
    // An anonymous reader could be the very person who is excepted.
    let excepted =
        details.audience.except.iter().any(|term| reader.anonymous || names_reader(term));
    require(!excepted, Hidden::Excepted)?;
    require(details.audience.to.iter().any(names_reader), Hidden::OutsideAudience)
}

fn addresses(term: &Term, reader: &Reader) -> bool {
    match term {
        Term::User(user) => reader.is(*user),
        Term::Feed(feed) => reader.is(*feed) || reader.follows(*feed),
        _ => false,
    }
}

fn require(holds: bool, otherwise: Hidden) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}
