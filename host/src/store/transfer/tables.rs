//! The tables that are exported, restored and erased by description, in that order.

use super::effects;
use super::table::Type::{
    Activity, App, Bytes, Flag, Fraction, Json, Number, OptionalTime, SameUser, Stamp, Text, Time,
    User, Word,
};
use super::table::{Table, Type, read};
use crate::model::{CommentBody, Error, ReactionKind, WebhookSettings};

pub fn all_tables() -> Vec<&'static Table> {
    BEFORE_ACTIVITIES.iter().chain(AFTER_ACTIVITIES).collect()
}

const PLAIN: Table = Table {
    name: "",
    line: "",
    filter: "1 = 1",
    columns: &[],
    key_columns: 1,
    of_user: &[],
    hangs_on: None,
    effects: effects::none,
};

/// PostgreSQL cannot store a NUL.
const TEXT: Type = Text(|text| match text.contains('\0') {
    true => Err(Error::invalid("must not hold a NUL")),
    false => Ok(()),
});

/// Blocks and lists are here, so that no activity is ever restored without them.
pub const BEFORE_ACTIVITIES: &[Table] = &[
    Table {
        name: "app_keys",
        line: "key",
        columns: &[
            ("id", Stamp),
            ("app", App),
            ("hash", Bytes),
            ("created", Time),
            ("expires", OptionalTime),
            ("stamp", Stamp),
        ],
        effects: effects::keys,
        ..PLAIN
    },
    Table {
        name: "webhooks",
        line: "webhook",
        columns: &[
            ("id", Stamp),
            ("app", App),
            ("settings", Json(|text| read::<WebhookSettings>(text)?.check())),
            ("stamp", Stamp),
        ],
        effects: effects::keys,
        ..PLAIN
    },
    Table {
        name: "plugin_code",
        line: "plugin_code",
        columns: &[("digest", TEXT), ("plugin", TEXT), ("wasm", Bytes)],
        ..PLAIN
    },
    Table {
        name: "audit",
        line: "audit",
        columns: &[("stamp", Stamp), ("app", App), ("action", TEXT), ("subject", TEXT)],
        ..PLAIN
    },
    Table {
        name: "grants",
        line: "grant",
        columns: &[("grantor", User), ("app", App), ("scopes", Number), ("stamp", Stamp)],
        key_columns: 2,
        of_user: &[("grantor = $1", None)],
        effects: effects::grants,
        ..PLAIN
    },
    Table {
        name: "relations",
        line: "relation",
        columns: &[
            ("subject", User),
            ("object", User),
            ("kind", Word(1, &["follow", "block", "mute", "list"])),
            ("label", TEXT),
            ("state", Word(0, &["removed", "active", "requested"])),
            ("time", Time),
            ("closeness", Fraction),
            ("stamp", Stamp),
        ],
        key_columns: 4,
        // The stamp of a follow that has ended would tell when its target blocked the user.
        of_user: &[
            ("subject = $1 AND state <> 0", None),
            ("object = $1 AND kind = 1 AND state <> 0", Some("closeness")),
        ],
        effects: effects::relations,
        ..PLAIN
    },
];

const ABOUT_ACTIVITY: Type = Word(1, &["reaction", "comment", "share", "mention"]);
const ABOUT_FOLLOW: Type = Word(5, &["follow", "request"]);

/// No user's export has notifications: some tell of shares that the recipient may not see.
macro_rules! notifications {
    ($line:literal, $filter:literal, $subject:expr, $kind:expr, $source:expr) => {
        Table {
            name: "notifications",
            line: $line,
            filter: $filter,
            columns: &[
                ("id", Stamp),
                ("recipient", User),
                ("subject", $subject),
                ("kind", $kind),
                ("label", TEXT),
                ("actor", User),
                ("source", $source),
                ("app", App),
            ],
            effects: effects::notifications,
            ..PLAIN
        }
    };
}

macro_rules! inbox_groups {
    ($line:literal, $filter:literal, $subject:expr, $kind:expr) => {
        Table {
            name: "inbox_groups",
            line: $line,
            filter: $filter,
            columns: &[
                ("recipient", User),
                ("subject", $subject),
                ("kind", $kind),
                ("label", TEXT),
                ("latest", Stamp),
            ],
            key_columns: 4,
            effects: effects::inbox_groups,
            ..PLAIN
        }
    };
}

macro_rules! inbox_marks {
    ($line:literal, $filter:literal, $subject:expr, $kind:expr) => {
        Table {
            name: "inbox_marks",
            line: $line,
            filter: $filter,
            columns: &[
                ("reader", User),
                ("subject", $subject),
                ("kind", $kind),
                ("label", TEXT),
                ("seen_through", Stamp),
                ("read_through", Stamp),
                ("stamp", Stamp),
            ],
            key_columns: 4,
            of_user: &[("reader = $1", None)],
            effects: effects::inbox_marks,
            ..PLAIN
        }
    };
}

pub const AFTER_ACTIVITIES: &[Table] = &[
    Table {
        name: "reactions",
        line: "reaction",
        columns: &[
            ("reactor", User),
            ("activity", Activity),
            ("kind", Text(|kind| kind.parse::<ReactionKind>().map(drop))),
            ("present", Flag),
            ("time", Time),
            ("stamp", Stamp),
        ],
        key_columns: 3,
        of_user: &[("reactor = $1", None)],
        hangs_on: Some("activity"),
        effects: effects::reactions,
        ..PLAIN
    },
    Table {
        name: "comments",
        line: "comment",
        columns: &[
            ("id", Stamp),
            ("activity", Activity),
            ("author", User),
            ("app", App),
            ("time", Time),
            ("body", Json(|body| read::<CommentBody>(body).map(drop))),
            ("present", Flag),
            ("stamp", Stamp),
        ],
        of_user: &[("author = $1", None)],
        hangs_on: Some("activity"),
        effects: effects::comments,
        ..PLAIN
    },
    Table {
        name: "feedback",
        line: "feedback",
        columns: &[
            ("reader", User),
            ("activity", Activity),
            ("hidden", Flag),
            ("less_like_this", Flag),
            ("stamp", Stamp),
        ],
        key_columns: 2,
        of_user: &[("reader = $1", None)],
        effects: effects::feedback,
        ..PLAIN
    },
    inbox_marks!("inbox_mark", "kind + 0 <= 4", Activity, ABOUT_ACTIVITY),
    inbox_marks!("follow_inbox_mark", "kind + 0 > 4", Number, ABOUT_FOLLOW),
    notifications!("notification", "kind IN (1, 3, 4)", Activity, ABOUT_ACTIVITY, Activity),
    notifications!("comment_notification", "kind = 2", Activity, ABOUT_ACTIVITY, Stamp),
    notifications!("follow_notification", "kind > 4", Number, ABOUT_FOLLOW, SameUser),
    inbox_groups!("inbox_group", "kind + 0 <= 4", Activity, ABOUT_ACTIVITY),
    inbox_groups!("follow_inbox_group", "kind + 0 > 4", Number, ABOUT_FOLLOW),
];
