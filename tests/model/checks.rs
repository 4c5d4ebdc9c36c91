//! Steps that read, and compare with the model.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::publishing::{KINDS, TOPICS};
use super::world::{Activity, Arrival, Fold, USERS, User, World};
use crate::harness::*;

/// A feed of up to this many candidates is one window, so its groups are certain.
const WINDOW: usize = 200;

#[track_caller]
pub fn check_activity(world: &World, arrival: Arrival, viewer: Option<User>, found: &Value) {
    let mut found = found.clone();
    found["time"] = json!(parse_time(&found["time"]));
    if let Some(audience) = found.get_mut("audience") {
        *audience = merged(json!({"except": []}), audience.take());
    }
    assert_eq!(found, world.as_seen(arrival, viewer), "#{arrival} as {viewer:?} sees it");
}

/// A count may lag behind expiry and suspension, which are not deletions.
#[track_caller]
fn check_count(world: &World, found: &Value, counts: impl Fn(&Activity) -> bool, what: &str) {
    let stored = || world.activities.iter().filter(|it| counts(it) && !it.deleted);
    let allowed = stored().filter(|it| world.is_live(it)).count()..=stored().count();
    let found = found.as_u64().unwrap_or(0) as usize;
    assert!(allowed.contains(&found), "{what}: {found}, not {allowed:?}");
}

#[track_caller]
fn check_counts(world: &World, arrival: Arrival, found: &Value) {
    let mut found = found.as_object().unwrap().clone();
    let shares = found.remove("share").unwrap_or_default();
    check_count(
        world,
        &shares,
        |it| it.original == Some(arrival),
        &format!("shares of #{arrival}"),
    );
    let mut expected = BTreeMap::new();
    for (_, kind, _) in world.reactions.iter().filter(|(to, ..)| *to == arrival) {
        *expected.entry(*kind).or_insert(0) += 1;
    }
    for _ in world.comments.iter().filter(|it| it.on == arrival && !it.deleted) {
        *expected.entry("comment").or_insert(0) += 1;
    }
    assert_eq!(json!(found), json!(expected), "counts of #{arrival}");
}

/// Checks all that an item says, and returns its members.
#[track_caller]
pub fn check_item(world: &World, viewer: Option<User>, item: &Value) -> Vec<Arrival> {
    let members: Vec<_> = member_ids(item).iter().map(|id| world.arrival_of(id)).collect();
    let lead = members[0];
    assert!(members.is_sorted_by(|a, b| world.place(*a) > world.place(*b)), "{members:?}");
    if let Some(group) = item.get("group") {
        let is_common = |fold: &Fold| members.iter().all(|it| world.folds(*it).contains(fold));
        assert!(world.folds(lead).iter().any(is_common), "{members:?} have nothing in common");
        let mut seen = BTreeSet::new();
        let actors = members.iter().map(|member| world.activities[*member].actor);
        assert_eq!(group["actors"], json!(Vec::from_iter(actors.filter(|a| seen.insert(*a)))));
        assert_eq!(group["count"], members.len());
    }

    check_activity(world, lead, viewer, &item["activity"]);
    match world.activities[lead].original {
        Some(original) => check_activity(world, original, viewer, &item["original"]),
        None => assert_eq!(item.get("original"), None),
    }
    check_counts(world, lead, &item["counts"]);
    let own = world.reactions.iter().filter(|(to, _, user)| *to == lead && Some(*user) == viewer);
    let found = item.get("reactions").map(|kinds| strings(kinds, "")).unwrap_or_default();
    assert_eq!(sorted(found), sorted(own.map(|(_, kind, _)| kind)), "own reactions to #{lead}");
    members
}

/// Checks every item of these pages, and returns each item's members.
#[track_caller]
pub fn check_pages(world: &World, viewer: Option<User>, pages: &[Page]) -> Vec<Vec<Arrival>> {
    assert!(pages.iter().all(|page| page.0.get("degraded").is_none()), "a hook failed");
    pages.iter().flat_map(Page::items).map(|item| check_item(world, viewer, item)).collect()
}

/// Asserts that `found` has each of `expected` once, and nothing else.
#[track_caller]
pub fn check_same(found: &[Arrival], expected: &[Arrival]) {
    let missing: Vec<_> = expected.iter().filter(|it| !found.contains(it)).collect();
    let unexpected: Vec<_> = found.iter().filter(|it| !expected.contains(it)).collect();
    assert!(
        missing.is_empty() && unexpected.is_empty(),
        "missing {missing:?}, extra {unexpected:?}"
    );
    assert_eq!(found.len(), expected.len(), "something is repeated in {found:?}");
}

/// Reads a whole feed in a random view and page size.
#[track_caller]
fn check_feed(run: &mut Run, feed: Feed, viewer: Option<User>, expected: &[Arrival]) {
    let view = run.pick(&["latest", "latest", "top"]);
    let limit = run.pick(&[1, 7, 30, 100]).max(expected.len() / 6).min(100);
    run.note(format!("     in {view}, {limit} a page"));
    let (world, pages) = (&run.world, feed.with("view", view).with("limit", limit).pages());
    let items = check_pages(world, viewer, &pages);
    check_same(&items.concat(), expected);
    assert!(pages.iter().rev().skip(1).all(|page| page.items().len() == limit), "a short page");
    if view == "latest" {
        let leads: Vec<_> = items.iter().map(|members| members[0]).collect();
        assert!(leads.is_sorted_by(|a, b| world.place(*a) > world.place(*b)), "order: {leads:?}");
    }
    if expected.len() <= WINDOW {
        check_merged(world, &items);
    }
}

/// Asserts that no two items of one window could only belong to the same group.
#[track_caller]
fn check_merged(world: &World, items: &[Vec<Arrival>]) {
    // A share that is dated before its original need not be looked for.
    let is_certain = |lead: Arrival, fold: &Fold| match fold {
        Fold::SharesOf(original) => world.place(lead) >= world.place(*original),
        Fold::Key(..) => true,
    };
    let mut taken = Vec::new();
    for members in items {
        let mut folds = world.folds(members[0]);
        if let (Some(fold), true) = (folds.pop(), folds.is_empty())
            && is_certain(members[0], &fold)
        {
            assert!(!taken.contains(&fold), "{members:?} should have joined {fold:?}");
            taken.push(fold);
        }
    }
}

pub fn home_of(run: &mut Run, reader: User) {
    run.note(format!("read the home of {reader}"));
    check_feed(run, run.client.home(reader), Some(reader), &run.world.home(reader));
}

pub fn home(run: &mut Run) {
    let reader = run.user();
    home_of(run, reader);
}

pub fn selected_home(run: &mut Run) {
    let reader = run.user();
    let (mut feed, mut expected) = (run.client.home(reader), run.world.home(reader));
    for _ in 0..run.pick(&[1, 1, 2]) {
        let (kind, topic, actor) = (run.pick(&KINDS), run.pick(&TOPICS), run.user());
        let time_ms = run.activity(|_, _, _| true).map_or(0, |at| run.world.activities[at].time_ms);
        let (name, value, keep): (_, String, &dyn Fn(&Activity) -> bool) = match run.below(5) {
            0 => ("kind", kind.into(), &|it| it.kind == kind),
            1 => ("topic", topic.into(), &|it| it.topics.contains(&topic)),
            2 => ("actor", actor.into(), &|it| it.actor == actor),
            3 => ("since", spell_time(time_ms), &|it| it.time_ms >= time_ms),
            _ => ("until", spell_time(time_ms), &|it| it.time_ms < time_ms),
        };
        if !feed.has(name) {
            run.note(format!("read the home of {reader} with {name}={value}"));
            feed = feed.with(name, value);
            expected.retain(|arrival| keep(&run.world.activities[*arrival]));
        }
    }
    check_feed(run, feed, Some(reader), &expected);
}

fn as_viewer(feed: Feed, viewer: Option<User>) -> Feed {
    viewer.iter().fold(feed, |feed, viewer| feed.with("viewer", viewer))
}

fn page_of(run: &mut Run, user: User) {
    let viewer = run.viewer();
    run.note(format!("read the page of {user} as {viewer:?}"));
    let feed = as_viewer(run.client.activities_of(user), viewer);
    check_feed(run, feed, viewer, &run.world.user_page(user, viewer));
}

pub fn user_page(run: &mut Run) {
    let user = run.user();
    page_of(run, user);
}

pub fn single_reads(run: &mut Run) {
    let viewer = run.viewer();
    let arrivals: BTreeSet<_> = (0..6).filter_map(|_| run.activity(|_, _, _| true)).collect();
    if arrivals.is_empty() {
        return;
    }
    run.note(format!("read {arrivals:?} as {viewer:?}"));
    let ids: Vec<_> = arrivals.iter().map(|at| run.world.activities[*at].id.as_str()).collect();
    let counts = Feed::new(&run.client, "/v1/counts").with("ids", ids.join(","));
    let counts = as_viewer(counts, viewer).page().0;
    for (arrival, id) in arrivals.into_iter().zip(ids) {
        let visible = run.world.may_see(viewer, arrival);
        match (run.client.read(id, viewer), counts["items"].get(id)) {
            (Some(activity), Some(counts)) if visible => {
                check_activity(&run.world, arrival, viewer, &activity);
                check_counts(&run.world, arrival, counts);
            }
            (None, None) if !visible => {}
            found => panic!("#{arrival} is visible: {visible}, but the server gave {found:?}"),
        }
    }
}

pub fn relations_of(run: &mut Run, user: User) {
    run.note(format!("read the relations of {user}"));
    let world = &run.world;
    type Pairs = BTreeSet<(User, User)>;
    let from = |pairs: &Pairs| sorted(USERS.iter().filter(|other| pairs.contains(&(user, other))));
    let to = |pairs: &Pairs| sorted(USERS.iter().filter(|other| pairs.contains(&(other, user))));
    for (relation, expected) in [
        ("following", from(&world.follows)),
        ("followers", to(&world.follows)),
        ("requests", to(&world.requests)),
        ("blocks", from(&world.blocks)),
        ("mutes", from(&world.mutes)),
    ] {
        let listing = run.signed_in(user).listing(user, relation).with("limit", 4);
        assert_eq!(sorted(listing.users()), expected, "{relation}");
    }
    let profile = run.client.get(&format!("/v1/users/{user}"));
    let unmentioned = json!({"following": 0, "followers": 0, "activities": 0});
    let counts =
        if profile.status == 404 { unmentioned } else { profile.expect(200)["counts"].take() };
    assert_eq!(counts["following"], from(&world.follows).len());
    assert_eq!(counts["followers"], to(&world.follows).len());
    check_count(world, &counts["activities"], |it| it.actor == user, "activities");
}

pub fn relations(run: &mut Run) {
    let user = run.user();
    relations_of(run, user);
}

pub fn everything(run: &mut Run) {
    for user in USERS {
        home_of(run, user);
        page_of(run, user);
        relations_of(run, user);
        super::notifying::inbox_of(run, user);
    }
}
