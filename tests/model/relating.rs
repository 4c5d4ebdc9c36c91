//! Steps that change relations, profiles, feedback and reactions.

use std::collections::BTreeSet;

use super::Run;
use super::publishing::LISTS;
use super::world::{Arrival, User, World};
use crate::harness::*;

fn set<T: Ord>(set: &mut BTreeSet<T>, member: T, present: bool) {
    if present {
        set.insert(member);
    } else {
        set.remove(&member);
    }
}

fn send(run: &mut Run, present: bool, user: User, relation: &str, target: &str) {
    run.note(format!("{user} {relation} {target}: {present}"));
    if present {
        run.client.relate(user, relation, target);
    } else {
        run.client.unrelate(user, relation, target);
    }
}

/// Settles a follow, and with it any request for it.
fn set_follow(world: &mut World, user: User, target: User, present: bool) {
    world.requests.remove(&(user, target));
    set(&mut world.follows, (user, target), present && user != target);
}

/// Either an existing pair to undo, or a random one to add; and which of the two it is.
fn pair_to_toggle(run: &mut Run, existing: BTreeSet<(User, User)>) -> (User, User, bool) {
    match run.pick_any(existing).filter(|_| run.chance(60)) {
        Some((user, target)) => (user, target, false),
        None => (run.user(), run.user(), true),
    }
}

pub fn follow(run: &mut Run) {
    let (user, target, first_party) = (run.user(), run.user(), run.chance(50));
    run.note(format!("{user} follows {target}, first party: {first_party}"));
    let client = if first_party { run.client.clone() } else { run.signed_in(user) };
    let reply = client.put_empty(&format!("/v1/users/{user}/following/{target}"));
    let world = &mut run.world;
    let approved = first_party || user == target || world.follows(user, target);
    if world.blocked(user, target) {
        reply.problem(409, "block");
    } else if world.protected.contains(target) && !approved {
        reply.expect(202);
        world.requests.insert((user, target));
    } else {
        reply.expect(204);
        set_follow(world, user, target, true);
    }
}

pub fn follow_in_batch(run: &mut Run) {
    let pairs: Vec<_> = (0..4).map(|_| (run.user(), run.user())).collect();
    run.note(format!("follow in a batch: {pairs:?}"));
    let items: Vec<_> =
        pairs.iter().map(|(user, target)| json!({"user": user, "target": target})).collect();
    run.client.post("/v1/follows/batch", json!({"items": items, "skip_blocked": true})).expect(200);
    for (user, target) in pairs {
        let allowed = !run.world.blocked(user, target);
        set_follow(&mut run.world, user, target, allowed);
    }
}

pub fn unfollow(run: &mut Run) {
    let Some((user, target)) = run.pick_any(&run.world.follows | &run.world.requests) else {
        return;
    };
    if run.chance(70) {
        send(run, false, user, "following", target);
    } else {
        send(run, false, target, "followers", user);
    }
    set_follow(&mut run.world, user, target, false);
}

pub fn answer_request(run: &mut Run) {
    let Some((user, target)) = run.pick_any(run.world.requests.clone()) else { return };
    let approved = run.chance(70);
    send(run, approved, target, "followers", user);
    set_follow(&mut run.world, user, target, approved);
}

pub fn block_or_unblock(run: &mut Run) {
    let (user, target, present) = pair_to_toggle(run, run.world.blocks.clone());
    send(run, present, user, "blocks", target);
    set(&mut run.world.blocks, (user, target), present && user != target);
    if present {
        set_follow(&mut run.world, user, target, false);
        set_follow(&mut run.world, target, user, false);
    }
}

pub fn mute_or_unmute(run: &mut Run) {
    let (user, target, present) = pair_to_toggle(run, run.world.mutes.clone());
    send(run, present, user, "mutes", target);
    set(&mut run.world.mutes, (user, target), present && user != target);
}

pub fn change_list(run: &mut Run) {
    let existing = run.pick_any(run.world.lists.clone()).filter(|_| run.chance(25));
    let entry = existing.unwrap_or_else(|| (run.user(), run.pick(&LISTS), run.user()));
    let (owner, list, member) = entry;
    if owner != member {
        send(run, existing.is_none(), owner, &format!("lists/{list}"), member);
        set(&mut run.world.lists, entry, existing.is_none());
    }
}

pub fn protect_or_open(run: &mut Run) {
    let (user, protected) = (run.user(), run.chance(40));
    run.note(format!("{user} protected: {protected}"));
    run.client.set_profile(user, json!({"name": user, "protected": protected}));
    set(&mut run.world.protected, user, protected);
}

pub fn hide_or_unhide(run: &mut Run) {
    let existing = run.pick_any(run.world.hidden.clone()).filter(|_| run.chance(30));
    let user = existing.map_or_else(|| run.user(), |(user, _)| user);
    let arrival = existing.map(|(_, arrival)| arrival);
    let Some(arrival) =
        arrival.or_else(|| run.activity(|world, at, _| world.may_see(Some(user), at)))
    else {
        return;
    };
    let id = run.world.activities[arrival].id.clone();
    send(run, existing.is_none(), user, "hidden", &id);
    set(&mut run.world.hidden, (user, arrival), existing.is_none());
}

pub fn react_or_undo(run: &mut Run) {
    let live = |(arrival, ..): &(Arrival, _, _)| run.world.is_live(&run.world.activities[*arrival]);
    let undoable: Vec<_> = run.world.reactions.iter().copied().filter(live).collect();
    if let Some(reaction) = run.pick_any(undoable).filter(|_| run.chance(25)) {
        let (arrival, kind, user) = reaction;
        run.note(format!("{user} takes back {kind} on #{arrival}"));
        run.client.unreact(user, kind, &run.world.activities[arrival].id);
        run.world.reactions.remove(&reaction);
        return;
    }
    let Some(arrival) = run.activity(|_, _, _| true) else { return };
    let (user, kind) = (run.user(), run.pick(&["like", "up", "down"]));
    run.note(format!("{user} reacts with {kind} to #{arrival}"));
    let id = &run.world.activities[arrival].id;
    let reply = run.client.put_empty(&format!("/v1/activities/{id}/reactions/{kind}/{user}"));
    if !run.world.may_see(Some(user), arrival) {
        reply.problem(404, "");
        return;
    }
    reply.expect(204);
    if kind != "like" {
        run.world.reactions.remove(&(arrival, if kind == "up" { "down" } else { "up" }, user));
    }
    run.world.reactions.insert((arrival, kind, user));
}
