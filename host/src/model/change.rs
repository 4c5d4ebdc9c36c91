use serde::{Deserialize, Serialize};

use super::{
    Activity, ActivityId, AppId, Former, Key, Outbox, Position, Record, Relation, RelationState,
    Stamp, Time, UserId,
};

/// One entry of the change log. It names what changed and carries no content.
///
/// Changes are stored by the order of variants and fields: add variants at the end only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Activity(ActivityChange),
    /// The new total, so that applying it twice does no harm.
    Count {
        activity: ActivityId,
        kind: Box<str>,
        total: u64,
    },
    Reaction {
        user: UserId,
        activity: ActivityId,
        kind: Box<str>,
        present: bool,
        time: Time,
    },
    Comment {
        id: Stamp,
        activity: ActivityId,
        author: UserId,
        present: bool,
    },
    Relation {
        relation: Relation,
        old: RelationState,
        new: RelationState,
    },
    Profile {
        user: UserId,
        protected: bool,
    },
    /// The user hid an activity or showed it again.
    Feedback {
        user: UserId,
        activity: ActivityId,
    },
    Grants {
        user: UserId,
    },
    /// An app or one of its keys.
    Apps,
    /// A plugin's versions, settings or owner.
    Plugin {
        name: Box<str>,
    },
    /// A user's notifications or marks, with the first notification that they gained, if any.
    Inbox {
        user: UserId,
        since: Option<Stamp>,
    },
    /// A user became protected, or stopped being so.
    Protection {
        user: UserId,
    },
    /// An app was suspended or let back.
    Suspension {
        app: AppId,
    },
    /// A user lost their name, in the database's `erasures`th erasure. What is theirs is hidden.
    Erasure {
        user: UserId,
        erasures: u64,
    },
    /// Nothing of theirs is left in the database.
    Erased {
        user: UserId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActivityChange {
    pub happened: Happened,
    pub key: Key,
    pub app: AppId,
    pub actor: UserId,
    /// What it shares or, if it was deleted, shared.
    pub original: Option<ActivityId>,
    pub old_outboxes: Box<[Outbox]>,
    pub new_outboxes: Box<[Outbox]>,
    /// The chains of replacement that it left or is in.
    pub chains: Box<[u64]>,
    /// `None` for a creation.
    pub former: Option<Box<Former>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Happened {
    Published,
    /// Imported, or over an hour old on arrival: it raises no live event or notification.
    Backfilled,
    Edited,
    Deleted,
    /// Its `expires` has passed. No row changed.
    Expired,
}

impl ActivityChange {
    pub fn between(happened: Happened, old: Option<&Record>, new: &Record) -> Self {
        Self {
            happened,
            key: new.entry.key,
            app: new.app,
            actor: new.entry.actor,
            original: old.unwrap_or(new).original(),
            old_outboxes: old.map(Record::outboxes).unwrap_or_default().into(),
            new_outboxes: new.outboxes().into(),
            chains: old.into_iter().chain([new]).filter_map(Record::chain).collect(),
            former: old.map(Former::of).map(Box::new),
        }
    }

    pub fn is_creation(&self) -> bool {
        matches!(self.happened, Happened::Published | Happened::Backfilled)
    }

    /// The outboxes that did not list the activity before.
    pub fn added_outboxes(&self) -> impl Iterator<Item = Outbox> {
        let is_new = |outbox: &Outbox| self.old_outboxes.binary_search(outbox).is_err();
        self.new_outboxes.iter().copied().filter(is_new)
    }
}

/// The end of a commit. The stamp tells it from one at the same position in another history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub position: Position,
    pub stamp: Stamp,
}

/// The changes of one transaction. The last is at `end`.
#[derive(Debug, Default)]
pub struct Commit {
    pub end: Mark,
    pub changes: Vec<Change>,
    /// What it created, if this node made it, so that caches need not read it back.
    pub created: Vec<Activity>,
}

impl Commit {
    /// The position just before the first change.
    pub fn start(&self) -> Position {
        Position(self.end.position.0 - self.changes.len() as u64)
    }

    pub fn positioned(&self) -> impl Iterator<Item = (Position, &Change)> {
        (self.start().0 + 1..).map(Position).zip(&self.changes)
    }
}
