//! What else changes when rows are restored or erased: counts, and the log that caches follow.

use std::collections::BTreeSet;

use futures_util::future::{BoxFuture, ready};

use super::table::Entry;
use crate::model::RelationKind::{Block, Follow};
use crate::model::RelationState::Removed;
use crate::model::{Change, Counts, Relation, RelationKind, RelationState, Result, UserId};
use crate::store::notify;
use crate::store::sql::sql;
use crate::store::transaction::Tx;
use crate::store::value::{list, pairs};

type Done<'a> = BoxFuture<'a, Result<()>>;

fn log_all<'a>(tx: &mut Tx<'_>, changes: impl IntoIterator<Item = Change>) -> Done<'a> {
    changes.into_iter().for_each(|change| tx.log(change));
    Box::pin(ready(Ok(())))
}

pub fn none<'a>(tx: &'a mut Tx<'_>, _: Vec<Entry>, _: bool) -> Done<'a> {
    log_all(tx, [])
}

pub fn keys<'a>(tx: &'a mut Tx<'_>, _: Vec<Entry>, _: bool) -> Done<'a> {
    log_all(tx, [Change::Apps])
}

pub fn grants<'a>(tx: &'a mut Tx<'_>, rows: Vec<Entry>, _: bool) -> Done<'a> {
    log_all(tx, rows.iter().map(|row| Change::Grants { user: row.number("grantor") }))
}

pub fn feedback<'a>(tx: &'a mut Tx<'_>, rows: Vec<Entry>, _: bool) -> Done<'a> {
    let change = |row: &Entry| Change::Feedback {
        user: row.number("reader"),
        activity: row.number("activity"),
    };
    log_all(tx, rows.iter().map(change))
}

pub fn reactions<'a>(tx: &'a mut Tx<'_>, rows: Vec<Entry>, present: bool) -> Done<'a> {
    for row in rows.iter().filter(|row| row.number("present")) {
        let (user, activity, kind) =
            (row.number("reactor"), row.number("activity"), row.text("kind"));
        tx.count(activity, kind, if present { 1 } else { -1 });
        let time = row.number("time");
        tx.log(Change::Reaction { user, activity, kind: kind.into(), present, time });
    }
    log_all(tx, [])
}

pub fn comments<'a>(tx: &'a mut Tx<'_>, rows: Vec<Entry>, present: bool) -> Done<'a> {
    for row in rows.iter().filter(|row| row.number("present")) {
        let (id, activity, author) =
            (row.number("id"), row.number("activity"), row.number("author"));
        tx.count(activity, Counts::COMMENT, if present { 1 } else { -1 });
        tx.log(Change::Comment { id, activity, author, present });
    }
    log_all(tx, [])
}

pub fn relations<'a>(tx: &'a mut Tx<'_>, rows: Vec<Entry>, present: bool) -> Done<'a> {
    Box::pin(async move {
        let mut between = BTreeSet::new();
        for row in rows.iter().filter(|row| row.number::<RelationState>("state") != Removed) {
            let (subject, object) = (row.number("subject"), row.number("object"));
            let (kind, state): (RelationKind, _) = (row.number("kind"), row.number("state"));
            let (old, new) = if present { (Removed, state) } else { (state, Removed) };
            tx.log(Change::Relation { relation: Relation { subject, object, kind }, old, new });
            if present && matches!(kind, Follow | Block) {
                between.extend([(subject, object), (object, subject)]);
            }
        }
        end_follows_across_blocks(tx, between).await
    })
}

/// A restored follow may meet a block that was made here, and a restored block a follow.
async fn end_follows_across_blocks(
    tx: &mut Tx<'_>,
    between: BTreeSet<(UserId, UserId)>,
) -> Result<()> {
    let standing = |kind: RelationKind, between| {
        sql("SELECT subject, object, state FROM PAIRS($1) AS pair CROSS JOIN relations
             WHERE subject = pair.one AND object = pair.two AND kind + 0 = $2 AND state <> 0")
        .bind(pairs::<UserId, UserId>(between))
        .bind(kind)
    };
    let blocks: Vec<(UserId, UserId)> = standing(Block, between).all(tx.db()).await?;
    let blocked = blocks.into_iter().flat_map(|(one, two)| [(one, two), (two, one)]).collect();
    let follows: Vec<(UserId, UserId, _)> = standing(Follow, blocked).all(tx.db()).await?;
    for (subject, object, old) in follows {
        let relation = Relation { subject, object, kind: Follow };
        tx.log(Change::Relation { relation, old, new: Removed });
        tx.notify_of_follow((subject, object), (old, Removed), false);
        sql("UPDATE relations SET state = 0, closeness = 0, stamp = $3
             WHERE subject = $1 AND object = $2 AND kind = 1")
        .bind(subject)
        .bind(object)
        .bind(tx.stamp())
        .run(tx.db())
        .await?;
    }
    Ok(())
}

fn log_inboxes<'a>(tx: &mut Tx<'_>, rows: &[Entry], column: &str) -> Done<'a> {
    let users: BTreeSet<UserId> = rows.iter().map(|row| row.number(column)).collect();
    log_all(tx, users.into_iter().map(|user| Change::Inbox { user, since: None }))
}

pub fn notifications<'a>(tx: &'a mut Tx<'_>, rows: Vec<Entry>, present: bool) -> Done<'a> {
    Box::pin(async move {
        if present {
            drop_causeless(tx, &rows).await?;
        }
        inbox_groups(tx, rows, present).await
    })
}

/// A notification that was withdrawn here left no tombstone, but its cause did.
async fn drop_causeless(tx: &mut Tx<'_>, rows: &[Entry]) -> Result<()> {
    sql("DELETE FROM notifications WHERE id IN LIST($1) AND coalesce(CASE
             WHEN kind = 1 THEN (SELECT present FROM reactions WHERE reactor = actor
                 AND activity = source AND reactions.kind = label)
             WHEN kind = 2 THEN (SELECT present FROM comments WHERE comments.id = source)
             WHEN kind <= 4 THEN (SELECT 1 FROM activities
                 WHERE activities.id = source AND deleted IS NULL)
             ELSE (SELECT 1 FROM relations AS own WHERE own.subject = actor AND object = recipient
                 AND own.kind = 1 AND state = notifications.kind - 4)
         END, 0) = 0")
    .bind(list(rows.iter().map(|row| row.number::<i64>("id"))))
    .run(tx.db())
    .await
}

pub fn inbox_groups<'a>(tx: &'a mut Tx<'_>, rows: Vec<Entry>, _: bool) -> Done<'a> {
    Box::pin(async move {
        let groups = rows.iter().map(|row| (row.number("recipient"), row.number("subject")));
        notify::remove_empty_groups(tx, &groups.collect::<Vec<_>>()).await?;
        log_inboxes(tx, &rows, "recipient").await
    })
}

pub fn inbox_marks<'a>(tx: &'a mut Tx<'_>, rows: Vec<Entry>, _: bool) -> Done<'a> {
    log_inboxes(tx, &rows, "reader")
}
