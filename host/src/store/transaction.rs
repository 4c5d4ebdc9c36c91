//! One group commit: the state that its writes share.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::log::{self, Head};
use super::names::{self, Names};
use super::notify::{self, Notice};
use super::sql::{Connection, Db, insert, insert_returning, row, sql};
use crate::model::{Activity, ActivityId, Change, Commit, Result, Stamp, Time, UserId};

/// An open transaction that holds the lock on the head row.
pub struct Tx<'a> {
    pub connection: &'a mut Connection,
    pub head: Head,
    pub now: Time,
    opened_at: Head,
    names: &'a Names,
    users: HashMap<Box<str>, UserId>,
    /// Inserted at the commit, so that a refused write leaves no user behind.
    new_users: Vec<Box<str>>,
    count_steps: Vec<(ActivityId, Box<str>, i64)>,
    notices: Vec<Notice>,
    changes: Vec<Change>,
    created: Vec<Activity>,
}

/// A point that the in-memory state of a [`Tx`] can return to.
#[derive(Clone, Copy)]
pub struct Bookmark {
    head: Head,
    lengths: [usize; 5],
}

impl<'a> Tx<'a> {
    pub async fn begin(connection: &'a mut Connection, names: &'a Names) -> Result<Self> {
        let dialect = connection.dialect();
        sql(dialect.begin()).run(connection.db()).await?;
        let head = log::read_head(connection.db(), dialect.locking()).await?;
        names.note_erasures(head.erasures);
        Ok(Self {
            connection,
            head,
            // Never before an earlier commit, even if the clock steps back or nodes disagree.
            now: Time::now().max(head.mark.stamp.time()),
            opened_at: head,
            names,
            users: HashMap::default(),
            new_users: Vec::new(),
            count_steps: Vec::new(),
            notices: Vec::new(),
            changes: Vec::new(),
            created: Vec::new(),
        })
    }

    pub fn db(&mut self) -> Db<'_> {
        self.connection.db()
    }

    /// A stamp later than every other in this database.
    pub fn stamp(&mut self) -> Stamp {
        self.head.mark.stamp = self.head.mark.stamp.next(self.now, self.head.region);
        self.head.mark.stamp
    }

    pub fn next_activity_id(&mut self) -> ActivityId {
        self.head.last_activity = self.head.last_activity.next(self.head.region);
        self.head.last_activity
    }

    pub fn log(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// Hands a new activity to this node's caches.
    pub fn announce(&mut self, activity: Activity) {
        self.created.push(activity);
    }

    /// Adds `step` to one of an activity's counts. Each total is written once per commit.
    pub fn count(&mut self, activity: ActivityId, kind: &str, step: i64) {
        self.count_steps.push((activity, kind.into(), step));
    }

    /// Raises or withdraws a notification. All are written together, at the commit.
    pub fn notify(&mut self, notice: Notice) {
        self.notices.push(notice);
    }

    /// Looks up names, as [`Self::user`] and [`Self::known_user`] require.
    pub async fn load_users(&mut self, wanted: Vec<&str>) -> Result<()> {
        let mut missing = HashSet::default();
        for name in wanted {
            if self.users.contains_key(name) {
                continue;
            }
            let is_cache_right = self.head.erasures == self.opened_at.erasures;
            match self.names.cached(name).filter(|_| is_cache_right) {
                Some(id) => drop(self.users.insert(name.into(), id)),
                None => drop(missing.insert(name.to_owned())),
            }
        }
        if !missing.is_empty() {
            for (name, id, _) in names::look_up(self.db(), missing.into_iter().collect()).await? {
                self.users.insert(name.into(), id);
            }
        }
        Ok(())
    }

    pub fn known_user(&self, name: &str) -> Option<UserId> {
        self.users.get(name).copied()
    }

    /// The number of a loaded name. A user exists from first mention.
    pub fn user(&mut self, name: &str) -> UserId {
        self.known_user(name).unwrap_or_else(|| {
            self.head.last_user.0 += 1;
            self.users.insert(name.into(), self.head.last_user);
            self.new_users.push(name.into());
            self.head.last_user
        })
    }

    /// [`Self::user`] for a name that is not loaded yet.
    pub async fn mention(&mut self, name: &str) -> Result<UserId> {
        self.load_users(vec![name]).await?;
        Ok(self.user(name))
    }

    /// Parts a name from its number, which it gives. The write must not be refused after this.
    pub async fn release_name(&mut self, name: &str) -> Result<Option<UserId>> {
        self.load_users(vec![name]).await?;
        self.new_users.retain(|new| &**new != name);
        let user = self.users.remove(name);
        self.head.erasures += u64::from(user.is_some());
        Ok(user)
    }

    pub fn bookmark(&self) -> Bookmark {
        let lengths = [
            self.new_users.len(),
            self.count_steps.len(),
            self.notices.len(),
            self.changes.len(),
            self.created.len(),
        ];
        Bookmark { head: self.head, lengths }
    }

    /// Forgets what was noted since `bookmark`. It undoes no statement.
    pub fn rewind(&mut self, bookmark: Bookmark) {
        let [new_users, count_steps, notices, changes, created] = bookmark.lengths;
        self.head = bookmark.head;
        for name in self.new_users.drain(new_users..) {
            self.users.remove(&name);
        }
        self.count_steps.truncate(count_steps);
        self.notices.truncate(notices);
        self.changes.truncate(changes);
        self.created.truncate(created);
    }

    /// Writes all that was gathered. Only the `COMMIT` remains.
    pub async fn prepare(&mut self) -> Result<()> {
        let users = self.new_users.iter().map(|name| row![self.users[name], &**name]).collect();
        insert(self.connection, "users (id, name)", users, "ON CONFLICT (id) DO NOTHING").await?;
        self.write_counts().await?;
        let notices = std::mem::take(&mut self.notices);
        notify::write(self, notices).await?;
        self.head.mark.position.0 += self.changes.len() as u64;
        if self.head != self.opened_at {
            log::append(self.connection, self.head, &self.changes).await?;
        }
        Ok(())
    }

    pub async fn commit(mut self) -> Result<Commit> {
        sql("COMMIT").run(self.db()).await?;
        if self.head.erasures != self.opened_at.erasures {
            self.users.clear();
        }
        self.names.note_erasures(self.head.erasures);
        for (name, id) in &self.users {
            if self.names.cached(name).is_none() {
                self.names.remember(name, *id, self.head.erasures);
            }
        }
        Ok(Commit { end: self.head.mark, changes: self.changes, created: self.created })
    }

    async fn write_counts(&mut self) -> Result<()> {
        let mut steps = BTreeMap::<_, i64>::new();
        for (activity, kind, step) in self.count_steps.drain(..) {
            *steps.entry((activity, kind)).or_default() += step;
        }
        let rows = steps.into_iter().map(|((activity, kind), step)| row![activity, &*kind, step]);
        let tail =
            "ON CONFLICT (activity, kind) DO UPDATE SET total = counts.total + excluded.total
                    RETURNING activity, kind, total, hour";
        let totals: Vec<(ActivityId, String, i64, Option<i64>)> = insert_returning(
            self.connection,
            "counts (activity, kind, total)",
            rows.collect(),
            tail,
        )
        .await?;
        let undated = totals.iter().filter(|(.., hour)| hour.is_none());
        self.date_counts(undated.map(|(activity, ..)| *activity).collect()).await?;
        for (activity, kind, total, _) in totals {
            self.log(Change::Count { activity, kind: kind.into(), total: total.max(0) as u64 });
        }
        Ok(())
    }
}
