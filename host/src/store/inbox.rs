//! Reading notifications, marking them, and letting old ones go.

use super::sql::{insert, integers, row, sql};
use super::transaction::Tx;
use super::value::{FromRow, Integer, Row};
use super::writer::SingleWrite;
use super::{Store, notify};
use crate::model::{
    Change, GroupKey, Notification, NotificationGroup, NotificationKind, Result, Stamp, Time,
    UserId,
};

const MEMBERS: &str = "string_agg(id || ' ' || actor || ' ' || source || ' ' || app, ' ')";
const REMOVAL_STEP_NOTIFICATIONS: usize = 2_000;

/// A group with its place among those of its kind: the newest member that it ever had.
pub struct PlacedGroup {
    pub place: Stamp,
    pub group: NotificationGroup,
}

impl FromRow for PlacedGroup {
    fn from_row(row: &Row) -> Result<Self> {
        let mark = |column| row.get::<Option<Stamp>>(column).map(Option::unwrap_or_default);
        let group = NotificationGroup {
            key: key_in(row)?,
            members: members_in(row.get::<Option<String>>(4)?.as_deref()),
            rest: None,
            seen_through: mark(5)?.max(mark(6)?),
            read_through: mark(7)?.max(mark(8)?),
        };
        Ok(Self { place: row.get(3)?, group })
    }
}

/// One notification, as a group of its own, with its recipient.
pub struct Addressed {
    pub recipient: UserId,
    pub group: NotificationGroup,
}

impl FromRow for Addressed {
    fn from_row(row: &Row) -> Result<Self> {
        let (id, actor, source, app) = (row.get(4)?, row.get(5)?, row.get(6)?, row.get(7)?);
        let group = NotificationGroup {
            key: key_in(row)?,
            members: vec![Notification { id, actor, source, app }],
            rest: None,
            seen_through: Stamp(0),
            read_through: Stamp(0),
        };
        Ok(Self { recipient: row.get(3)?, group })
    }
}

fn key_in(row: &Row) -> Result<GroupKey> {
    Ok(GroupKey { kind: row.get(0)?, subject: row.get(1)?, label: row.get::<String>(2)?.into() })
}

fn members_in(aggregate: Option<&str>) -> Vec<Notification> {
    let mut numbers = integers(aggregate);
    let member = || {
        Some(Notification {
            id: Integer::from_i64(numbers.next()?),
            actor: Integer::from_i64(numbers.next()?),
            source: Integer::from_i64(numbers.next()?),
            app: Integer::from_i64(numbers.next()?),
        })
    };
    let mut members: Vec<_> = std::iter::from_fn(member).collect();
    members.sort_unstable_by_key(|member| std::cmp::Reverse(member.id));
    members
}

/// Where the members go on from, if as many came as were asked for.
fn rest_after(members: &[Notification], limit: usize) -> Option<Stamp> {
    members.get(limit - 1).map(|last| last.id)
}

impl Store {
    /// For each kind in the order of [`NotificationKind::ALL`], up to `groups` of a user's groups
    /// that are placed below its stamp in `below`. Each has its newest `members`. Newest first.
    pub async fn inbox_groups(
        &self,
        user: UserId,
        below: [Stamp; NotificationKind::ALL.len()],
        groups: usize,
        members: usize,
    ) -> Result<Vec<PlacedGroup>> {
        let newest_of_kinds = NotificationKind::ALL.map(|kind| {
            let (number, parameter) = (kind as usize, kind as usize + 3);
            format!(
                "SELECT * FROM (
                     SELECT kind, subject, label, latest FROM inbox_groups
                     WHERE recipient = $1 AND kind = {number} AND latest < ${parameter}
                     ORDER BY latest DESC LIMIT $2
                 ) AS newest"
            )
        });
        let query = sql(format!(
            "SELECT found.kind, found.subject, found.label, latest, (SELECT {MEMBERS} FROM (
                 SELECT id, actor, source, app FROM notifications
                 WHERE recipient = $1 AND subject = found.subject AND kind = found.kind
                     AND label = found.label
                 ORDER BY id DESC LIMIT $3
             ) AS members), own.seen_through, whole.seen_through, own.read_through, whole.read_through
             FROM ({}) AS found
             LEFT JOIN inbox_marks AS own ON own.reader = $1 AND own.subject = found.subject
                 AND own.kind = found.kind AND own.label = found.label
             LEFT JOIN inbox_marks AS whole ON whole.reader = $1 AND whole.subject = 0
                 AND whole.kind = found.kind AND whole.label = ''
             ORDER BY latest DESC",
            newest_of_kinds.join(" UNION ALL ")
        ));
        let query = query.bind(user).bind(groups).bind(members);
        let query = below.into_iter().fold(query, |query, stamp| query.bind(stamp));
        let mut found: Vec<PlacedGroup> = query.all(self.pool.db()).await?;
        for PlacedGroup { group, .. } in &mut found {
            group.rest = rest_after(&group.members, members);
        }
        Ok(found)
    }

    /// The same group with, in place of its members, up to `limit` of the next older ones.
    pub async fn rest_of_group(
        &self,
        user: UserId,
        group: &NotificationGroup,
        limit: usize,
    ) -> Result<NotificationGroup> {
        let aggregate: Option<String> = sql(format!(
            "SELECT {MEMBERS} FROM (
                 SELECT id, actor, source, app FROM notifications
                 WHERE recipient = $1 AND subject = $2 AND kind = $3 AND label = $4 AND id < $5
                 ORDER BY id DESC LIMIT $6
             ) AS members"
        ))
        .bind(user)
        .bind(group.key.subject)
        .bind(group.key.kind)
        .bind(&*group.key.label)
        .bind(group.rest.unwrap_or_default())
        .bind(limit + 1)
        .one(self.pool.db())
        .await?;
        let mut members = members_in(aggregate.as_deref());
        let rest = rest_after(&members, limit).filter(|_| members.len() > limit);
        members.truncate(limit);
        Ok(NotificationGroup { key: group.key.clone(), members, rest, ..*group })
    }

    /// Everyone's notifications from just after `after`, in order.
    pub async fn notifications_after(&self, after: Stamp, limit: usize) -> Result<Vec<Addressed>> {
        sql("SELECT kind, subject, label, recipient, id, actor, source, app FROM notifications
             WHERE id > $1 ORDER BY id LIMIT $2")
        .bind(after)
        .bind(limit)
        .all(self.pool.db())
        .await
    }

    /// Removes the notifications from before `time`.
    pub(super) async fn remove_notifications_before(&self, time: Time) -> Result<()> {
        while self.write(RemoveOlder(Stamp::first_at(time))).await?.output {}
        Ok(())
    }
}

struct RemoveOlder(Stamp);

impl SingleWrite for RemoveOlder {
    /// Whether there may be more.
    type Output = bool;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<bool> {
        let oldest = sql("SELECT id FROM notifications WHERE id < $1 ORDER BY id LIMIT $2");
        let ids: Vec<Stamp> =
            oldest.bind(self.0).bind(REMOVAL_STEP_NOTIFICATIONS).all(tx.db()).await?;
        let is_full = ids.len() == REMOVAL_STEP_NOTIFICATIONS;
        for user in notify::remove(tx, ids).await? {
            tx.log(Change::Inbox { user, since: None });
        }
        Ok(is_full)
    }
}

/// Marks groups as seen or read. Marks only ever advance, so they commute.
pub struct MarkInbox {
    pub reader: UserId,
    pub seen: Vec<GroupKey>,
    pub read: Vec<GroupKey>,
    /// Later notifications are left as they are.
    pub through: Option<Stamp>,
}

impl SingleWrite for MarkInbox {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        if self.reader == UserId::UNKNOWN {
            return Ok(());
        }
        let stamp = tx.stamp();
        let through = self.through.map_or(stamp, |through| through.min(stamp));
        let seen = self.seen.iter().map(|key| (key, Stamp(0)));
        let marks: std::collections::BTreeMap<_, _> =
            seen.chain(self.read.iter().map(|key| (key, through))).collect();
        let rows = marks.into_iter().map(|(key, read_through)| {
            row![self.reader, key.subject, key.kind, &*key.label, through, read_through, stamp]
        });
        let advance = |column| {
            format!(
                "{column} = CASE WHEN excluded.{column} > inbox_marks.{column}
                 THEN excluded.{column} ELSE inbox_marks.{column} END"
            )
        };
        let tail = format!(
            "ON CONFLICT (reader, subject, kind, label) DO UPDATE SET {}, {}, stamp = excluded.stamp",
            advance("seen_through"),
            advance("read_through")
        );
        tx.log(Change::Inbox { user: self.reader, since: None });
        insert(tx.connection, "inbox_marks", rows.collect(), &tail).await
    }
}
