//! Steps that create, change and remove activities.

use super::Run;
use super::world::{Activity, Arrival, World};
use crate::harness::*;

pub const KINDS: [&str; 3] = ["post", "photo", "note"];
pub const TOPICS: [&str; 3] = ["jazz", "cats", "rust"];
pub const LISTS: [&str; 2] = ["close", "work"];

fn roll_audience(run: &mut Run, activity: &mut Activity) {
    let term = |run: &mut Run, kinds: &[(u32, &str)]| match run.weighted(kinds) {
        "list" => format!("list:{}", run.pick(&LISTS)),
        kind @ ("user" | "feed") => format!("{kind}:{}", run.user()),
        word => word.to_owned(),
    };
    let kinds =
        [(8, "public"), (3, "followers"), (2, "friends"), (2, "user"), (2, "list"), (3, "feed")];
    activity.to = vec![term(run, &kinds)];
    while run.chance(25) {
        let another = term(run, &kinds);
        activity.to.extend((!activity.to.contains(&another)).then_some(another));
    }
    let except = run.chance(15).then(|| term(run, &[(1, "user"), (1, "list")]));
    activity.except = except.into_iter().collect();
    activity.erased_exception = false;
}

/// Changes one field that an edit may change, and returns it as the API takes it.
fn roll_field(run: &mut Run, activity: &mut Activity, field: &str) -> Value {
    let value = match field {
        "audience" => {
            roll_audience(run, activity);
            json!({"to": activity.to, "except": activity.except})
        }
        "merge" if activity.original.is_none() => {
            let (key, mode) = (run.pick(&["x", "y"]), run.pick(&["group", "replace"]));
            activity.merge = Some((key, mode));
            json!({"key": key, "mode": mode})
        }
        "weight" => {
            activity.weight = run.pick(&[0.0, 0.5, 1.0, 10.0]);
            json!(activity.weight)
        }
        "topics" => {
            activity.topics = TOPICS.into_iter().filter(|_| run.chance(35)).collect();
            json!(activity.topics)
        }
        "data" => {
            activity.text = format!("text {}", run.below(1_000_000));
            json!({"text": activity.text})
        }
        _ => return json!({}),
    };
    json!({field: value})
}

fn roll_edit(run: &mut Run, activity: &mut Activity) -> Value {
    let field = run.pick(&["audience", "audience", "merge", "weight", "topics", "data"]);
    roll_field(run, activity, field)
}

fn usable_app(run: &mut Run) -> usize {
    usize::from(run.chance(20) && !run.world.app_suspended)
}

/// A new activity for the model, and the request that creates it.
fn roll_activity(run: &mut Run, app: usize, original: Option<Arrival>) -> (Activity, Value) {
    let (actor, kind) = (run.user(), run.pick(&KINDS));
    let to = vec!["public".into()];
    let mut activity =
        Activity { app, actor, kind, original, to, weight: 1.0, ..Activity::default() };
    let mut body = json!({"actor": actor, "kind": kind});
    for (percent, field) in
        [(100, "data"), (70, "audience"), (25, "merge"), (30, "weight"), (50, "topics")]
    {
        if run.chance(percent) {
            body = merged(body, roll_field(run, &mut activity, field));
        }
    }
    if run.chance(12) {
        // One of a few times long ago, so that many are equal.
        body["time"] = json!(spell_time(1_600_000_000_000 + run.below(6) as i64 * 86_400_000));
    } else if run.chance(12)
        && let Some(other) = run.activity(|_, _, _| true)
    {
        body["time"] = json!(spell_time(run.world.activities[other].time_ms));
    }
    (activity, body)
}

fn record(run: &mut Run, mut activity: Activity, sent: &Value, answer: &Value) {
    activity.id = string(&answer["id"]);
    activity.time_ms = parse_time(sent.get("time").unwrap_or(&answer["time"]));
    let (arrival, app) = (run.world.activities.len(), activity.app);
    run.note(format!("#{arrival} is {} from app {app}: {sent}", activity.id));
    run.world.activities.push(activity);
}

pub fn publish(run: &mut Run) {
    let app = usable_app(run);
    let (mut activity, mut body) = roll_activity(run, app, None);
    if run.chance(30) {
        activity.foreign_id = Some(format!("foreign-{}", run.world.activities.len()));
        body["foreign_id"] = json!(activity.foreign_id);
    }
    let answer = run.app(app).post("/v1/activities", body.clone()).expect(201);
    record(run, activity, &body, &answer);
}

pub fn publish_burst(run: &mut Run) {
    let (app, count) = (usable_app(run), run.pick(&[3, 10, 30, 90]));
    let (activities, bodies): (Vec<_>, Vec<_>) =
        (0..count).map(|_| roll_activity(run, app, None)).unzip();
    let answer = run.app(app).post("/v1/activities/batch", json!({"items": bodies})).expect(200);
    for (at, activity) in activities.into_iter().enumerate() {
        record(run, activity, &bodies[at], &answer["items"][at]);
    }
}

pub fn share(run: &mut Run) {
    let Some(shared) = run.activity(|_, _, _| true) else { return };
    let original = run.world.activities[shared].original.unwrap_or(shared);
    let app = usable_app(run);
    let (activity, mut body) = roll_activity(run, app, Some(original));
    body["refers_to"] = json!(run.world.activities[shared].id);
    run.note(format!("{} tries to share #{shared}", activity.actor));
    let reply = run.app(app).post("/v1/activities", body.clone());
    if run.world.may_see(Some(activity.actor), shared) {
        record(run, activity, &body, &reply.expect(201));
    } else {
        reply.problem(422, "refers_to");
    }
}

/// Whether the activity's own app can be asked about it with a certain outcome.
fn is_reachable(world: &World, activity: &Activity) -> bool {
    !(activity.expired || activity.erased || activity.app == 1 && world.app_suspended)
}

pub fn send_again(run: &mut Run) {
    let named =
        |world: &World, _, it: &Activity| it.foreign_id.is_some() && is_reachable(world, it);
    let Some(arrival) = run.activity(named) else { return };
    let mut activity = run.world.activities[arrival].clone();
    let name =
        json!({"actor": activity.actor, "kind": activity.kind, "foreign_id": activity.foreign_id});
    let body = merged(name, roll_edit(run, &mut activity));
    run.note(format!("send #{arrival} again: {body}"));
    let reply = run.app(activity.app).post("/v1/activities", body);
    if activity.deleted {
        reply.problem(410, "");
    } else {
        assert_eq!(reply.expect(200)["id"], activity.id);
        run.world.activities[arrival] = activity;
    }
}

pub fn edit(run: &mut Run) {
    let Some(arrival) = run.activity(|world, _, it| world.is_live(it)) else { return };
    let mut activity = run.world.activities[arrival].clone();
    let mut patch = roll_edit(run, &mut activity);
    if run.chance(15) {
        (activity.merge, patch["merge"]) = (None, Value::Null);
    }
    run.note(format!("edit #{arrival}: {patch}"));
    run.app(activity.app).edit(&activity.id, patch);
    run.world.activities[arrival] = activity;
}

pub fn delete(run: &mut Run) {
    let Some(arrival) = run.activity(|world, _, it| is_reachable(world, it)) else { return };
    run.note(format!("delete #{arrival}"));
    let activity = &run.world.activities[arrival];
    run.app(activity.app).retract(&activity.id);
    run.world.activities[arrival].deleted = true;
}

pub fn expire(run: &mut Run) {
    let Some(arrival) = run.activity(|world, _, it| world.is_live(it)) else { return };
    run.note(format!("expire #{arrival}"));
    let (activity, expires) = (&run.world.activities[arrival], now_ms() + 30);
    run.app(activity.app).edit(&activity.id, json!({"expires": spell_time(expires)}));
    wait_until("it has expired", || now_ms() > expires);
    run.world.activities[arrival].expired = true;
}

pub fn suspend_or_restore(run: &mut Run) {
    let suspended = !run.world.app_suspended && run.chance(60);
    run.note(format!("app 1 suspended: {suspended}"));
    let path = format!("/v1/apps/{}", run.app_id);
    run.client.patch(&path, json!({"suspended": suspended})).expect(200);
    run.world.app_suspended = suspended;
}
