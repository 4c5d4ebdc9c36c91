use serde::{Deserialize, Serialize};

use super::UserId;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RelationKind {
    Follow = 1,
    Block = 2,
    Mute = 3,
    /// The object is a member of one of the subject's lists.
    List = 4,
}

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RelationState {
    Removed = 0,
    Active = 1,
    /// A follow that awaits approval.
    Requested = 2,
}

/// The subject follows, blocks, mutes or lists the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Relation {
    pub subject: UserId,
    pub object: UserId,
    pub kind: RelationKind,
}
