//! Raising and withdrawing notifications, in a few statements for a whole commit.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::sql::{insert, row, sql};
use super::transaction::Tx;
use super::value::{list, pairs};
use crate::model::NotificationKind::{self, Comment, Follow, Mention, Reaction, Request, Share};
use crate::model::{
    ActivityId, AppId, Change, GroupKey, Record, RelationState, Result, Stamp, Term, UserId,
};

const DAY_MILLISECONDS: u64 = 86_400_000;

/// What one notification stands for. It lasts until this is undone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cause {
    kind: NotificationKind,
    actor: UserId,
    source: u64,
    label: Box<str>,
    /// `None` where it goes to the actor of the activity that is responded to.
    addressee: Option<UserId>,
}

/// A step that waits for the end of the transaction.
pub enum Notice {
    Raise {
        cause: Cause,
        subject: u64,
        app: AppId,
    },
    Withdraw(Cause),
    /// An activity is deleted, and with it the groups of responses to it.
    Close(UserId, ActivityId),
}

impl Cause {
    fn new(kind: NotificationKind, actor: UserId, source: u64) -> Self {
        Self { kind, actor, source, label: "".into(), addressee: None }
    }

    pub fn reaction(user: UserId, activity: ActivityId, kind: &str) -> Self {
        Self { label: kind.into(), ..Self::new(Reaction, user, activity.0) }
    }

    pub fn comment(author: UserId, id: Stamp) -> Self {
        Self::new(Comment, author, id.0)
    }

    /// The causes that an activity is, each with its subject.
    fn of_activity(record: &Record) -> impl Iterator<Item = (Self, u64)> {
        let (actor, id) = (record.entry.actor, record.id().0);
        let mentions = record.details().audience.to.iter().filter_map(move |term| {
            let Term::User(user) = term else { return None };
            Some((Self { addressee: Some(*user), ..Self::new(Mention, actor, id) }, id))
        });
        let share = record.original().map(|original| (Self::new(Share, actor, id), original.0));
        mentions.chain(share)
    }
}

impl Tx<'_> {
    /// Notes the shares and mentions that begin or end as `old` becomes `new`.
    pub fn notify_of_activity(&mut self, old: Option<&Record>, new: &Record, is_news: bool) {
        let mut ended: HashMap<_, _> = old.into_iter().flat_map(Cause::of_activity).collect();
        for (cause, subject) in Cause::of_activity(new) {
            if ended.remove(&cause).is_none() && is_news {
                self.notify(Notice::Raise { cause, subject, app: new.app });
            }
        }
        ended.into_keys().for_each(|cause| self.notify(Notice::Withdraw(cause)));
        if new.entry.is_deleted() {
            self.notify(Notice::Close(new.entry.actor, new.id()));
        }
    }

    /// Notes a follow's step from one state to another.
    pub fn notify_of_follow(
        &mut self,
        (follower, followed): (UserId, UserId),
        (old, new): (RelationState, RelationState),
        is_news: bool,
    ) {
        let cause = |state| {
            let kind = match state {
                RelationState::Removed => return None,
                RelationState::Active => Follow,
                RelationState::Requested => Request,
            };
            let cause = Cause::new(kind, follower, followed.0.into());
            (old != new).then_some(Cause { addressee: Some(followed), ..cause })
        };
        if let Some(cause) = cause(old) {
            self.notify(Notice::Withdraw(cause));
        }
        if let Some(cause) = cause(new).filter(|_| is_news) {
            let subject = self.now.0 as u64 / DAY_MILLISECONDS;
            self.notify(Notice::Raise { cause, subject, app: AppId::ADMIN });
        }
    }
}

/// Each inbox that changed, with the first notification that it gained.
type Touched = BTreeMap<UserId, Option<Stamp>>;

pub(super) async fn write(tx: &mut Tx<'_>, notices: Vec<Notice>) -> Result<()> {
    let (mut raised, mut withdrawn, mut closed) = (Vec::new(), HashSet::default(), Vec::new());
    // Backwards, so that a withdrawal cancels only what was raised before it.
    for notice in notices.into_iter().rev() {
        match notice {
            Notice::Raise { cause, .. } if withdrawn.contains(&cause) => {}
            Notice::Raise { cause, subject, app } => raised.push((cause, subject, app)),
            Notice::Withdraw(cause) => drop(withdrawn.insert(cause)),
            Notice::Close(actor, activity) => closed.push((actor, activity)),
        }
    }
    raised.reverse();
    let mut touched = Touched::new();
    withdraw(tx, &withdrawn, &mut touched).await?;
    raise(tx, raised, &mut touched).await?;
    close(tx, closed, &mut touched).await?;
    touched.into_iter().for_each(|(user, since)| tx.log(Change::Inbox { user, since }));
    Ok(())
}

async fn withdraw(tx: &mut Tx<'_>, causes: &HashSet<Cause>, touched: &mut Touched) -> Result<()> {
    let sources: HashSet<_> = causes.iter().map(|cause| (cause.actor, cause.source)).collect();
    if sources.is_empty() {
        return Ok(());
    }
    let rows: Vec<(Stamp, UserId, NotificationKind, String, UserId, u64)> =
        sql("SELECT id, recipient, kind, label, actor, source FROM PAIRS($1) AS pair
             CROSS JOIN notifications WHERE actor = pair.one AND source = pair.two")
        .bind(pairs(sources))
        .all(tx.db())
        .await?;
    let ids = rows.into_iter().filter_map(|(id, recipient, kind, label, actor, source)| {
        let addressee = (!kind.is_response()).then_some(recipient);
        let cause = Cause { kind, actor, source, label: label.into(), addressee };
        causes.contains(&cause).then_some(id)
    });
    touched.extend(remove(tx, ids.collect()).await?.into_iter().map(|user| (user, None)));
    Ok(())
}

/// Removes notifications and the groups that they leave empty. Gives their recipients.
pub(super) async fn remove(tx: &mut Tx<'_>, ids: Vec<Stamp>) -> Result<HashSet<UserId>> {
    if ids.is_empty() {
        return Ok(HashSet::default());
    }
    let removal =
        sql("DELETE FROM notifications WHERE id IN LIST($1) RETURNING recipient, subject");
    let groups: Vec<(UserId, u64)> = removal.bind(list(ids)).all(tx.db()).await?;
    remove_empty_groups(tx, &groups).await?;
    Ok(groups.into_iter().map(|(recipient, _)| recipient).collect())
}

/// Looks only at the groups with these recipients and subjects.
pub(super) async fn remove_empty_groups(tx: &mut Tx<'_>, groups: &[(UserId, u64)]) -> Result<()> {
    sql("DELETE FROM inbox_groups
         WHERE (recipient, subject) IN (SELECT one, two FROM PAIRS($1) AS pair) AND NOT EXISTS (
             SELECT 1 FROM notifications AS member
             WHERE member.recipient = inbox_groups.recipient AND member.subject = inbox_groups.subject
                 AND member.kind = inbox_groups.kind AND member.label = inbox_groups.label
         )")
    .bind(pairs(groups.iter().copied()))
    .run(tx.db())
    .await
}

async fn raise(
    tx: &mut Tx<'_>,
    raised: Vec<(Cause, u64, AppId)>,
    touched: &mut Touched,
) -> Result<()> {
    let responses = raised.iter().filter(|(cause, ..)| cause.addressee.is_none());
    let answered: HashSet<u64> = responses.map(|(_, subject, _)| *subject).collect();
    let mut actors = HashMap::<u64, UserId>::default();
    if !answered.is_empty() {
        let query =
            sql("SELECT id, actor FROM activities WHERE id IN LIST($1) AND deleted IS NULL");
        actors.extend(query.bind(list(answered)).all::<(u64, UserId)>(tx.db()).await?);
    }
    let (mut rows, mut groups) = (Vec::with_capacity(raised.len()), BTreeMap::new());
    for (Cause { kind, actor, source, label, addressee }, subject, app) in raised {
        let recipient = addressee.or_else(|| actors.get(&subject).copied());
        let Some(recipient) = recipient.filter(|recipient| *recipient != actor) else { continue };
        let id = tx.stamp();
        rows.push(row![id, recipient, subject, kind, &*label, actor, source, app]);
        groups.insert((recipient, GroupKey { kind, subject, label }), id);
        touched.entry(recipient).or_default().get_or_insert(id);
    }
    insert(tx.connection, "notifications", rows, "").await?;
    let groups = groups
        .into_iter()
        .map(|((recipient, key), id)| row![recipient, key.subject, key.kind, &*key.label, id]);
    let tail =
        "ON CONFLICT (recipient, subject, kind, label) DO UPDATE SET latest = excluded.latest";
    insert(tx.connection, "inbox_groups", groups.collect(), tail).await
}

/// The members, of which there may be millions, are left to retention.
async fn close(
    tx: &mut Tx<'_>,
    activities: Vec<(UserId, ActivityId)>,
    touched: &mut Touched,
) -> Result<()> {
    if activities.is_empty() {
        return Ok(());
    }
    let closing = sql("DELETE FROM inbox_groups
         WHERE (recipient, subject) IN (SELECT one, two FROM PAIRS($1) AS pair) AND kind + 0 <= $2
         RETURNING recipient");
    for recipient in closing.bind(pairs(activities)).bind(Share).all(tx.db()).await? {
        touched.entry(recipient).or_default();
    }
    Ok(())
}
