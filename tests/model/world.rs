//! The model: all that was ever written, and the rules of the API applied by brute force.

use std::collections::{BTreeMap, BTreeSet};

use super::notifying::{Cause, Notice};
use crate::harness::*;

pub type User = &'static str;

/// Few, so that they meet often. Any of them may also serve as a group.
pub const USERS: [User; 7] = ["ann", "bob", "cy", "dee", "eve", "fay", "gus"];

/// An activity's place in the order of arrival.
pub type Arrival = usize;

#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub id: String,
    /// 0 is the admin key; 1 is an app that may be suspended.
    pub app: usize,
    pub actor: User,
    pub kind: &'static str,
    pub time_ms: i64,
    pub foreign_id: Option<String>,
    pub to: Vec<String>,
    pub except: Vec<String>,
    pub original: Option<Arrival>,
    /// The key and the mode.
    pub merge: Option<(&'static str, &'static str)>,
    pub weight: f64,
    pub topics: Vec<&'static str>,
    pub text: String,
    pub expired: bool,
    /// It left no tombstone.
    pub erased: bool,
    /// It excepts a user who was erased, which still keeps it from anonymous readers.
    pub erased_exception: bool,
    pub deleted: bool,
}

pub struct Comment {
    pub erased: bool,
    pub id: String,
    pub on: Arrival,
    pub user: User,
    pub deleted: bool,
}

/// What an activity folds together with.
#[derive(Debug, PartialEq)]
pub enum Fold {
    SharesOf(Arrival),
    Key(usize, &'static str, &'static str),
}

#[derive(Default)]
pub struct World {
    pub activities: Vec<Activity>,
    /// Each pair is the user and their target.
    pub follows: BTreeSet<(User, User)>,
    pub requests: BTreeSet<(User, User)>,
    pub blocks: BTreeSet<(User, User)>,
    pub mutes: BTreeSet<(User, User)>,
    /// The owner, the list and the member.
    pub lists: BTreeSet<(User, &'static str, User)>,
    pub hidden: BTreeSet<(User, Arrival)>,
    pub reactions: BTreeSet<(Arrival, &'static str, User)>,
    pub comments: Vec<Comment>,
    pub notices: BTreeMap<Cause, Notice>,
    pub protected: BTreeSet<User>,
    pub app_suspended: bool,
}

impl World {
    pub fn follows(&self, user: &str, target: &str) -> bool {
        self.follows.iter().any(|follow| *follow == (user, target))
    }

    pub fn blocked(&self, one: User, other: User) -> bool {
        self.blocks.contains(&(one, other)) || self.blocks.contains(&(other, one))
    }

    pub fn is_live(&self, activity: &Activity) -> bool {
        !(activity.deleted || activity.expired || activity.app == 1 && self.app_suspended)
    }

    /// Whether it was over an hour old on arrival. Those that are, are dated years back.
    pub fn is_history(&self, arrival: Arrival) -> bool {
        self.activities[arrival].time_ms < now_ms() - 86_400_000
    }

    fn names(&self, term: &str, actor: User, reader: User) -> bool {
        match term.split_once(':').unwrap_or((term, "")) {
            ("public", _) if !self.protected.contains(actor) => true,
            ("public" | "followers", _) => self.follows(reader, actor),
            ("friends", _) => self.follows(reader, actor) && self.follows(actor, reader),
            ("user", user) => user == reader,
            ("list", list) => self.lists.iter().any(|entry| *entry == (actor, list, reader)),
            ("feed", feed) => feed == reader || self.follows(reader, feed),
            _ => unreachable!("{term}"),
        }
    }

    pub fn may_see(&self, reader: Option<User>, arrival: Arrival) -> bool {
        let activity = &self.activities[arrival];
        let Activity { actor, to, except, .. } = activity;
        let admitted = match reader {
            None => {
                to.contains(&"public".into())
                    && except.is_empty()
                    && !activity.erased_exception
                    && !self.protected.contains(actor)
            }
            Some(reader) => {
                let named = |terms: &[String]| terms.iter().any(|t| self.names(t, actor, reader));
                reader == *actor || !self.blocked(reader, actor) && !named(except) && named(to)
            }
        };
        admitted
            && self.is_live(activity)
            && activity.original.is_none_or(|original| self.may_see(reader, original))
    }

    /// A reader's home before `replace` is applied, newest first.
    pub fn unreplaced_home(&self, reader: User) -> Vec<Arrival> {
        let muted =
            |arrival: Arrival| self.mutes.contains(&(reader, self.activities[arrival].actor));
        self.newest_first(|arrival, activity| {
            let addressed = activity.to.iter().any(|term| {
                (term.starts_with("user:") || term.starts_with("feed:"))
                    && self.names(term, activity.actor, reader)
            });
            (activity.actor == reader || self.follows(reader, activity.actor) || addressed)
                && self.may_see(Some(reader), arrival)
                && !self.hidden.contains(&(reader, arrival))
                && !muted(arrival)
                && !activity.original.is_some_and(muted)
        })
    }

    pub fn home(&self, reader: User) -> Vec<Arrival> {
        let mut home = self.unreplaced_home(reader);
        home.retain(|arrival| !self.is_replaced(reader, *arrival));
        home
    }

    fn is_replaced(&self, reader: User, arrival: Arrival) -> bool {
        let slot =
            |activity: &Activity| (activity.app, activity.actor, activity.kind, activity.merge);
        let activity = &self.activities[arrival];
        matches!(activity.merge, Some((_, "replace")))
            && self.activities.iter().enumerate().any(|(other, rival)| {
                slot(rival) == slot(activity)
                    && self.place(other) > self.place(arrival)
                    && self.may_see(Some(reader), other)
            })
    }

    pub fn user_page(&self, user: User, viewer: Option<User>) -> Vec<Arrival> {
        let onto = format!("feed:{user}");
        self.newest_first(|arrival, activity| {
            (activity.actor == user || activity.to.contains(&onto)) && self.may_see(viewer, arrival)
        })
    }

    /// Greater is newer.
    pub fn place(&self, arrival: Arrival) -> (i64, Arrival) {
        (self.activities[arrival].time_ms, arrival)
    }

    pub fn newest_first(&self, keep: impl Fn(Arrival, &Activity) -> bool) -> Vec<Arrival> {
        let mut kept: Vec<_> =
            (0..self.activities.len()).filter(|at| keep(*at, &self.activities[*at])).collect();
        kept.sort_by_key(|arrival| std::cmp::Reverse(self.place(*arrival)));
        kept
    }

    /// The groups that an activity may be in. One that has a key and is shared can join either.
    pub fn folds(&self, arrival: Arrival) -> Vec<Fold> {
        let activity = &self.activities[arrival];
        let key = activity.merge.filter(|(_, mode)| *mode == "group");
        let by_key = key.map(|(key, _)| Fold::Key(activity.app, activity.kind, key));
        let is_shared = self.activities.iter().any(|other| other.original == Some(arrival));
        let original = activity.original.or(is_shared.then_some(arrival));
        by_key.into_iter().chain(original.map(Fold::SharesOf)).collect()
    }

    #[track_caller]
    pub fn arrival_of(&self, id: &str) -> Arrival {
        let arrival = self.activities.iter().position(|activity| activity.id == id);
        arrival.unwrap_or_else(|| panic!("activity {id} was never published"))
    }

    /// An activity as the API gives it to `viewer`, with its time in milliseconds.
    pub fn as_seen(&self, arrival: Arrival, viewer: Option<User>) -> Value {
        let activity = &self.activities[arrival];
        let own = viewer == Some(activity.actor);
        let mut seen = json!({
            "id": activity.id, "actor": activity.actor, "kind": activity.kind,
            "time": activity.time_ms, "foreign_id": activity.foreign_id,
            "audience": own.then(|| json!({"to": activity.to, "except": activity.except})),
            "refers_to": activity.original.map(|original| &self.activities[original].id),
            "merge": activity.merge.map(|(key, mode)| json!({"key": key, "mode": mode})),
            "weight": activity.weight, "topics": activity.topics, "data": {"text": activity.text},
        });
        seen.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        seen
    }
}
