//! The store's own tests. Each runs on SQLite and, given `FEEDLOOM_TEST_POSTGRES`, on PostgreSQL.

use futures_util::future::join_all;
use sqlx::Connection as _;

use super::sql::sql;
use super::transaction::Tx;
use super::writer::SingleWrite;
use super::*;
use crate::model::RelationKind::{Block, Follow};
use crate::model::{
    Action, Activity, AppId, Change, Code, Draft, Key, Mark, Outbox, Patch, Position, RelationKind,
    Target, Time, UserId,
};

const BUDGET: Budget = Budget { pages_bytes: 1 << 20, names_bytes: 1 << 16 };

/// Runs `test` on a new database of each kind.
async fn on_both(test: impl AsyncFn(&Store, &Location)) {
    let folder = tempfile::tempdir().unwrap();
    let mut locations = vec![Location::Sqlite(folder.path().join("test.db"))];
    match std::env::var("FEEDLOOM_TEST_POSTGRES") {
        Ok(server) => locations.push(new_postgres_database(&server).await),
        Err(_) => eprintln!("skipped on PostgreSQL: FEEDLOOM_TEST_POSTGRES is not set"),
    }
    for location in &locations {
        let store = open(location).await;
        test(&store, location).await;
        store.close().await.unwrap();
    }
}

async fn new_postgres_database(server: &str) -> Location {
    let name = format!("store_{:016x}", rand::random::<u64>());
    let mut connection = sqlx::PgConnection::connect(server).await.unwrap();
    let create = sqlx::AssertSqlSafe(format!("CREATE DATABASE {name}"));
    sqlx::raw_sql(create).execute(&mut connection).await.unwrap();
    Location::Postgres(format!("{}/{name}", server.rsplit_once('/').unwrap().0))
}

/// With the receiver dropped, each commit is acknowledged at once.
async fn open(location: &Location) -> Store {
    Store::open(location, BUDGET).await.unwrap().0
}

fn draft(actor: &str) -> Draft {
    let (actor, kind) = (actor.parse().unwrap(), "post".to_owned());
    Draft { actor, kind, time: None, foreign_id: None, refers_to: None, patch: Patch::default() }
}

fn named(actor: &str, foreign_id: &str) -> Draft {
    Draft { foreign_id: Some(foreign_id.to_owned()), ..draft(actor) }
}

fn submit(actions: Vec<Action>) -> Submit {
    let rights = Rights { app: AppId::ADMIN, any_app: true, plugin: None };
    Submit { rights, actions, lenient: false, imported: false }
}

fn publishing(drafts: impl IntoIterator<Item = Draft>) -> Submit {
    submit(drafts.into_iter().map(|draft| Action::Publish(Box::new(draft))).collect())
}

async fn publish(store: &Store, drafts: impl IntoIterator<Item = Draft>) -> Vec<Activity> {
    let outcomes = store.write(publishing(drafts)).await.unwrap().output;
    let activity = |outcome| match outcome {
        Outcome::Created(activity) | Outcome::Updated(activity) => activity,
        other => panic!("{other:?}"),
    };
    outcomes.into_iter().map(activity).collect()
}

fn relating(subject: &str, kind: RelationKind, object: &str) -> Relate {
    let (subject, object) = (subject.parse().unwrap(), object.parse().unwrap());
    let change = EdgeChange::Add { time: None, closeness: Some(0.25) };
    let edges = vec![Edge { subject, object, kind, label: String::new(), change }];
    Relate { edges, needs_approval: false, skip_blocked: false, imported: false }
}

async fn whole_log(store: &Store) -> Vec<(Position, Change)> {
    let (mut mark, mut log) = (Mark::default(), Vec::new());
    loop {
        let commits = store.commits_after(mark).await.unwrap().unwrap();
        let Some(last) = commits.last() else { return log };
        mark = last.end;
        let changes = commits.iter().flat_map(|commit| commit.positioned());
        log.extend(changes.map(|(position, change)| (position, change.clone())));
    }
}

/// Fails in the database, as no check of ours would.
struct Broken;

impl SingleWrite for Broken {
    type Output = ();

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<()> {
        sql("INSERT INTO changes VALUES (0, 0, NULL)").run(tx.db()).await
    }
}

#[tokio::test]
async fn two_writers_leave_gapless_positions_and_rising_ids() {
    on_both(async |store, location| {
        let other = open(location).await;
        let writers = [store, &other].into_iter().cycle().take(40);
        join_all(writers.map(|writer| async move {
            publish(writer, [draft("ann")]).await;
            publish(writer, [draft("bob")]).await;
        }))
        .await;
        let log = whole_log(store).await;
        assert!(log.iter().map(|(position, _)| position.0).eq(1..=80));
        let id = |(_, change): &(_, Change)| match change {
            Change::Activity(change) => change.key.id,
            other => panic!("{other:?}"),
        };
        assert!(log.iter().map(id).is_sorted_by(|one, other| one < other));
    })
    .await;
}

#[tokio::test]
async fn a_bad_write_fails_alone_and_leaves_nothing() {
    on_both(async |store, _| {
        let dangling = Draft { refers_to: Some(Target::original("999").unwrap()), ..draft("eve") };
        let (before, refused, broken, after) = tokio::join!(
            store.write(publishing([draft("ann")])),
            store.write(publishing([draft("eve"), dangling])),
            store.write(Broken),
            store.write(publishing([draft("bob")])),
        );
        assert!(before.is_ok() && after.is_ok() && broken.is_err());
        assert_eq!(refused.err().unwrap().code, Code::Invalid);
        assert_eq!(whole_log(store).await.len(), 2);
        assert_eq!(store.user_id("eve").await.unwrap(), UserId::UNKNOWN);
    })
    .await;
}

#[tokio::test]
async fn one_foreign_id_sent_by_many_at_once_is_one_activity() {
    on_both(async |store, location| {
        let other = open(location).await;
        let writers = [store, &other].into_iter().cycle().take(10);
        let sent = join_all(writers.map(|writer| publish(writer, [named("ann", "post-1")]))).await;
        assert!(sent.iter().all(|answer| answer[0].record.id() == sent[0][0].record.id()));
        assert_eq!(whole_log(store).await.len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_retry_replays_and_a_reused_key_is_refused() {
    on_both(async |store, _| {
        let once = |request: &[u8]| {
            store.write_once(
                publishing([draft("ann")]),
                Some(Idempotency::new(&[b"key"], &[request])),
            )
        };
        let (first, at_once) = tokio::join!(once(b"same"), once(b"same"));
        let Once::Done(outcomes) = first.unwrap().output else { panic!("the first was replayed") };
        for retry in [at_once, once(b"same").await] {
            let Once::Replayed(receipt) = retry.unwrap().output else {
                panic!("a retry was written")
            };
            assert_eq!(receipt, <Submit as writer::Write>::receipt(&outcomes));
        }
        assert_eq!(once(b"other").await.err().unwrap().code, Code::IdempotencyKeyReused);
    })
    .await;
}

#[tokio::test]
async fn pulling_pages_through_equal_times_and_skips_other_kinds() {
    on_both(async |store, _| {
        let dated = |number: i64| Draft {
            time: Some(Time(1_000 * (number % 3))),
            kind: if number % 5 == 0 { "photo" } else { "post" }.to_owned(),
            ..draft(["ann", "bob"][number as usize % 2])
        };
        let published = publish(store, (0..100).map(dated)).await;
        let outboxes = [0, 1].map(|index| Outbox::of(published[index].record.entry.actor));
        for kinds in [vec![], vec!["photo".to_owned()]] {
            let (narrowing, mut pulled) =
                (Narrowing { kinds: &kinds, ..Narrowing::NONE }, Vec::new());
            loop {
                let before = pulled.last().copied().unwrap_or(Key::MAX);
                let keys = store.pull(&outboxes, &narrowing, before, 7).await.unwrap();
                pulled.extend(&keys);
                if keys.len() < 7 {
                    break;
                }
            }
            let wanted =
                published.iter().filter(|it| kinds.is_empty() || it.record.kind() == "photo");
            let mut expected: Vec<_> = wanted.map(|it| it.record.entry.key).collect();
            expected.sort_by_key(|key| std::cmp::Reverse(*key));
            assert_eq!(pulled, expected);
        }
    })
    .await;
}

#[tokio::test]
async fn arrivals_come_in_their_order_however_they_are_dated() {
    on_both(async |store, _| {
        let times = [None, Some(Time(0)), None, Some(Time(5)), None];
        let published = publish(store, times.map(|time| Draft { time, ..draft("ann") })).await;
        let keys: Vec<_> = published.iter().map(|it| it.record.entry.key).collect();
        let after = Arrival { id: keys[0].id, moment: Time::now() };
        let outboxes = [Outbox::of(published[0].record.entry.actor)];
        assert_eq!(
            store.pull_arrivals(&outboxes, &Narrowing::NONE, after, 3).await.unwrap(),
            keys[1..4]
        );
    })
    .await;
}

#[tokio::test]
async fn counts_follow_reactions_and_shares_and_a_delete_empties_the_outbox() {
    on_both(async |store, _| {
        let original = publish(store, [draft("ann")]).await.remove(0).record;
        let target = || Target::Id(original.id());
        let share =
            publish(store, [Draft { refers_to: Some(target()), ..draft("bob") }]).await.remove(0);
        let react = |kind: &str| {
            let (user, kind) = ("bob".parse().unwrap(), kind.parse().unwrap());
            Action::React { target: target(), user, kind, undo: false, time: None }
        };
        for kinds in [["like", "up"], ["like", "down"]] {
            store.write(submit(kinds.map(react).into())).await.unwrap();
        }
        let counts = async || store.records(&[original.id()]).await.unwrap()[0].counts().clone();
        assert_eq!(counts().await.json_members(), r#""down":1,"like":1,"share":1"#);

        store.write(submit(vec![Action::Delete(Target::Id(share.record.id()))])).await.unwrap();
        assert_eq!(counts().await.json_members(), r#""down":1,"like":1"#);
        assert_eq!(store.user_counts(share.record.entry.actor).await.unwrap().activities, 0);
        assert!(store.activities(&[&share.record]).await.unwrap()[0].is_none());
    })
    .await;
}

#[tokio::test]
async fn a_block_ends_both_follows_and_refuses_a_new_one() {
    on_both(async |store, _| {
        for (subject, object) in [("ann", "bob"), ("bob", "ann"), ("ann", "cy"), ("cy", "ann")] {
            store.write(relating(subject, Follow, object)).await.unwrap();
        }
        store.write(relating("bob", Block, "ann")).await.unwrap();
        let refused = store.write(relating("ann", Follow, "bob")).await;
        assert_eq!(refused.err().unwrap().code, Code::Blocked);

        let ids = store.user_ids(&["ann", "bob", "cy"]).await.unwrap();
        let ann = store.reader(ids["ann"]).await.unwrap();
        assert_eq!(
            [&*ann.following, &*ann.friends, &*ann.blocked],
            [[ids["cy"]], [ids["cy"]], [ids["bob"]]]
        );
        assert_eq!(ann.closeness_to(ids["cy"]), 0.25);
        assert_eq!(store.followers(&[ann.id], 10).await.unwrap(), [(ann.id, vec![ids["cy"]])]);
    })
    .await;
}

#[tokio::test]
async fn friends_are_found_among_thousands_of_followers() {
    on_both(async |store, _| {
        let fans = (0..2_100).flat_map(|fan| relating(&format!("fan-{fan}"), Follow, "ann").edges);
        store
            .write(Relate { edges: fans.collect(), ..relating("ann", Follow, "bob") })
            .await
            .unwrap();
        for followed in ["fan-0", "fan-2099", "bob"] {
            store.write(relating("ann", Follow, followed)).await.unwrap();
        }
        let ids = store.user_ids(&["ann", "fan-0", "fan-2099"]).await.unwrap();
        assert_eq!(
            *store.reader(ids["ann"]).await.unwrap().friends,
            [ids["fan-0"], ids["fan-2099"]]
        );
    })
    .await;
}

#[tokio::test]
async fn a_trimmed_log_tells_a_node_that_it_was_left_behind() {
    on_both(async |store, _| {
        publish(store, [draft("ann")]).await;
        let kept = store.last_mark().await.unwrap();
        publish(store, [draft("ann")]).await;
        store.trim_log(kept.position).await.unwrap();
        assert!(store.commits_after(Mark::default()).await.unwrap().is_none());
        assert_eq!(store.commits_after(kept).await.unwrap().unwrap().len(), 1);
    })
    .await;
}
