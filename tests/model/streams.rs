//! Clients that hold a page and a badge, and keep them up to date by events alone.

use std::collections::{BTreeMap, BTreeSet};

use super::checks::{check_activity, check_same};
use super::world::{USERS, User};
use super::{Run, WRITES};
use crate::harness::*;

pub struct Watcher {
    user: User,
    watch: Watch,
    /// Each activity that is held; with its item if that came by an event.
    held: BTreeMap<String, Option<Value>>,
    unread: Value,
}

impl Watcher {
    fn open(client: &Client, user: User) -> Self {
        let watch = client.watch(user, &[]);
        let mut watcher = Self { user, watch, held: BTreeMap::new(), unread: Value::Null };
        watcher.reload(client);
        watcher
    }

    fn reload(&mut self, client: &Client) {
        let ids = client.home(self.user).with("limit", 100).ids();
        self.held = ids.into_iter().map(|id| (id, None)).collect();
        self.unread = unread(client, self.user);
    }

    fn catch_up(&mut self, run: &mut Run) {
        let (mut events, mut is_open) = self.watch.events.try_so_far(&run.client, self.user);
        while !is_open {
            self.watch.reconnect();
            let more;
            (more, is_open) = self.watch.events.try_so_far(&run.client, self.user);
            events.extend(more);
        }
        if !events.is_empty() {
            run.note(format!("     {:?}", Vec::from_iter(events.iter().map(Event::summary))));
        }
        if events.iter().any(|event| event.name == "reset") {
            return self.reload(&run.client);
        }
        for Event { name, mut data, .. } in events {
            match &*name {
                "activity" | "update" => {
                    drop(self.held.insert(string(&data["activity"]["id"]), Some(data)))
                }
                "delete" => drop(self.held.remove(&string(&data["id"]))),
                _ => self.unread = data["unread"].take(),
            }
        }
    }

    /// The old page plus the events equals the new page, but for what arrived as history.
    fn check(&mut self, run: &mut Run) {
        run.note(format!("apply the events of {}", self.user));
        let mut expected = run.world.home(self.user);
        expected.retain(|at| !run.world.is_history(*at));
        let (mut held, unread) = (Vec::new(), unread(&run.client, self.user));
        let may_lag = run.world.activities.iter().any(|activity| activity.expired);
        // An expiry reaches the log a moment after it is due.
        wait_until("the events of expiries have come", || {
            self.catch_up(run);
            held = self.held.keys().map(|id| run.world.arrival_of(id)).collect();
            held.retain(|at| !run.world.is_history(*at));
            !may_lag
                || BTreeSet::from_iter(&held) == BTreeSet::from_iter(&expected)
                    && self.unread == unread
        });
        check_same(&held, &expected);
        assert_eq!(self.unread, unread, "the badge");
        let (world, home) = (&run.world, run.world.unreplaced_home(self.user));
        for (id, item) in &self.held {
            let arrival = world.arrival_of(id);
            assert!(home.contains(&arrival), "#{arrival} was withdrawn");
            if let Some(item) = item {
                check_activity(world, arrival, Some(self.user), &item["activity"]);
                if let Some(original) = world.activities[arrival].original {
                    check_activity(world, original, Some(self.user), &item["original"]);
                }
            }
        }
    }
}

fn unread(client: &Client, user: User) -> Value {
    client.listing(user, "inbox").with("limit", 1).page().0["unread"].take()
}

/// Streams stay open through all other steps. A few writes between two checks seldom bring a
/// `reset`, so they test the other events.
pub fn watch(run: &mut Run) {
    let user = run.pick(&USERS[..3]);
    let watcher = run.watchers.remove(user);
    let mut watcher = watcher.unwrap_or_else(|| Watcher::open(&run.client, user));
    watcher.check(run);
    for _ in 0..3 {
        (0..run.pick(&[1, 2, 4])).for_each(|_| run.take_one_of(WRITES));
        if run.chance(30) {
            run.note(format!("{user} reconnects"));
            watcher.watch.reconnect();
        }
        watcher.check(run);
    }
    run.watchers.insert(user, watcher);
}
