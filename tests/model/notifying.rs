//! Comments and the inbox: their steps, and their part of the model.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::checks::check_item;
use super::world::{Arrival, Comment, User, World};
use crate::harness::*;

/// Something that is so in the world, and that its recipient is told of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    recipient: User,
    /// The id of its group, without the day of a follow.
    group: String,
    actor: User,
    /// The activities that the recipient must be able to see.
    activities: Vec<Arrival>,
    comment: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Notice {
    /// It came with an activity that was history on arrival.
    Silent,
    Unread,
    Read,
}

impl World {
    fn causes(&self) -> BTreeSet<Cause> {
        let cause = |recipient, group, actor, activities| Cause {
            recipient,
            group,
            actor,
            activities,
            comment: None,
        };
        let response = |kind: &str, to: Arrival, label: &str, actor| {
            let activity = &self.activities[to];
            cause(activity.actor, format!("{kind}:{}{label}", activity.id), actor, vec![to])
        };
        let mut causes = BTreeSet::new();
        for (kind, pairs) in [("follow", &self.follows), ("request", &self.requests)] {
            causes.extend(
                pairs.iter().map(|(user, target)| cause(*target, kind.into(), *user, vec![])),
            );
        }
        for (to, kind, user) in &self.reactions {
            causes.insert(response("reaction", *to, &format!(":{kind}"), *user));
        }
        for (at, comment) in self.comments.iter().enumerate().filter(|(_, it)| !it.deleted) {
            causes.insert(Cause {
                comment: Some(at),
                ..response("comment", comment.on, "", comment.user)
            });
        }
        for (at, activity) in self.activities.iter().enumerate() {
            if let Some(original) = activity.original {
                let activities = vec![at, original];
                causes.insert(Cause {
                    activities,
                    ..response("share", original, "", activity.actor)
                });
            }
            let named = super::world::USERS
                .into_iter()
                .filter(|user| activity.to.contains(&format!("user:{user}")));
            causes.extend(named.map(|user| {
                cause(user, format!("mention:{}", activity.id), activity.actor, vec![at])
            }));
        }
        causes
    }

    /// Brings the notices up to date after a step that found `known` activities.
    pub fn notice_causes(&mut self, known: usize) {
        let notices = self.causes().into_iter().map(|cause| {
            let is_history =
                cause.activities.first().is_some_and(|at| *at >= known && self.is_history(*at));
            let new = if is_history { Notice::Silent } else { Notice::Unread };
            let notice = self.notices.get(&cause).copied().unwrap_or(new);
            (cause, notice)
        });
        self.notices = notices.collect();
    }

    /// Each group's actors, one per member, and whether it is read.
    fn inbox(&self, reader: User) -> BTreeMap<String, (Vec<User>, bool)> {
        let muted = |user| self.mutes.contains(&(reader, user));
        let is_shown = |at: &Arrival| {
            let original = self.activities[*at].original;
            self.may_see(Some(reader), *at)
                && !original.is_some_and(|it| muted(self.activities[it].actor))
        };
        let mut groups = BTreeMap::new();
        for (cause, notice) in self.notices.iter().filter(|(cause, _)| cause.recipient == reader) {
            if *notice != Notice::Silent
                && cause.actor != reader
                && !(muted(cause.actor) || self.blocked(reader, cause.actor))
                && cause.activities.iter().all(is_shown)
            {
                let (actors, read) =
                    groups.entry(cause.group.clone()).or_insert((Vec::new(), true));
                actors.push(cause.actor);
                *read &= *notice == Notice::Read;
            }
        }
        groups
    }
}

pub fn comment_or_delete(run: &mut Run) {
    let comments = run.world.comments.iter().enumerate();
    let live = comments
        .filter(|(_, it)| !it.erased && !run.world.activities[it.on].deleted)
        .map(|(at, _)| at);
    if let Some(at) = run.pick_any(Vec::from_iter(live)).filter(|_| run.chance(25)) {
        run.note(format!("delete comment {at}"));
        let Comment { id, on, .. } = &run.world.comments[at];
        let activity = &run.world.activities[*on].id;
        run.client.delete(&format!("/v1/activities/{activity}/comments/{id}")).expect(204);
        run.world.comments[at].deleted = true;
        return;
    }
    let user = run.user();
    let Some(on) = run.activity(|world, at, _| world.may_see(Some(user), at)) else { return };
    run.note(format!("{user} comments on #{on}"));
    let id = run.client.comment(user, &run.world.activities[on].id, "a comment");
    run.world.comments.push(Comment { id, on, user, deleted: false, erased: false });
}

pub fn mark_read(run: &mut Run) {
    let user = run.user();
    let groups = Vec::from_iter(run.world.inbox(user).into_keys().filter(|id| id.contains(':')));
    let group = run.pick_any(&groups).filter(|_| run.chance(70));
    run.note(format!("{user} marks {group:?} read"));
    let marks = json!({"read": group.map_or(json!("all"), |group| json!([group]))});
    run.client.post(&format!("/v1/users/{user}/inbox/marks"), marks).expect(204);
    for (cause, notice) in &mut run.world.notices {
        if cause.recipient == user
            && group.is_none_or(|it| *it == cause.group)
            && *notice == Notice::Unread
        {
            *notice = Notice::Read;
        }
    }
}

pub fn comments(run: &mut Run) {
    let viewer = run.user();
    let Some(on) = run.pick_any(Vec::from_iter(run.world.comments.iter().map(|it| it.on))) else {
        return;
    };
    run.note(format!("read the comments on #{on} as {viewer}"));
    let (world, path) =
        (&run.world, format!("/v1/activities/{}/comments", run.world.activities[on].id));
    let feed = Feed::new(&run.client, &path).with("viewer", viewer).with("limit", 2);
    if world.may_see(Some(viewer), on) {
        let shown = world
            .comments
            .iter()
            .filter(|it| it.on == on && !it.deleted && !world.blocked(viewer, it.user));
        assert_eq!(
            strings(&feed.items().into(), "/id"),
            Vec::from_iter(shown.map(|it| it.id.clone()))
        );
    } else {
        feed.reply().problem(404, "activity");
    }
}

pub fn inbox_of(run: &mut Run, reader: User) {
    run.note(format!("read the inbox of {reader}"));
    let feed = run.client.listing(reader, "inbox").with("limit", 10);
    let (world, items) = (&run.world, feed.items());
    assert_eq!(feed.page().0["unread"], items.iter().filter(|item| item["read"] == false).count());
    assert!(items.is_sorted_by_key(|item| -parse_time(&item["time"])));
    // A run may cross midnight, where the groups of follows part.
    let mut found = BTreeMap::new();
    for item in &items {
        let subject = item.get("item").map(|subject| check_item(world, Some(reader), subject));
        let group = string(&item[if subject.is_some() { "id" } else { "kind" }]);
        let (actors, count, read) = found.entry(group).or_insert((BTreeSet::new(), 0, true));
        actors.extend(strings(&item["actors"], ""));
        *count += item["count"].as_u64().unwrap() as usize;
        *read &= item["read"] == true;
    }
    let expected = world.inbox(reader).into_iter().map(|(group, (actors, read))| {
        (group, (actors.iter().map(|actor| actor.to_string()).collect(), actors.len(), read))
    });
    assert_eq!(found, BTreeMap::from_iter(expected));
}

pub fn inbox(run: &mut Run) {
    let reader = run.user();
    inbox_of(run, reader);
}
