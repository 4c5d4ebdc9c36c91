//! Steps that befall a server, and must change no answer.

use std::collections::BTreeSet;
use std::time::Duration;

use super::checks::{check_pages, home_of, relations_of};
use super::{Run, WRITES};
use crate::harness::*;

fn any_node(run: &mut Run) -> usize {
    // Not a plain roll below the count, so that a seed gives the same steps on both back ends.
    run.below(60) % run.server.node_count()
}

pub fn flush(run: &mut Run) {
    run.note("flush");
    run.client.flush();
}

pub fn drop_caches(run: &mut Run) {
    let readers = run.pick(&["warm", "warm", "cold"]);
    run.note(format!("drop caches; readers turn {readers}"));
    run.client.drop_caches(readers);
}

pub fn restart(run: &mut Run) {
    let node = any_node(run);
    run.note(format!("restart node {node}"));
    run.server.stop_node(node);
    run.server.start_again();
}

pub fn restart_with_other_settings(run: &mut Run) {
    let (name, values) = run.pick(&[
        ("timeline-depth", ["1", "8", "1000"]),
        ("push-limit", ["0", "3", "1000"]),
        ("hot-readers", ["1", "3", "1000"]),
        ("memory", ["16KiB", "1MiB", "1GiB"]),
    ]);
    let value = run.pick(&values);
    run.note(format!("set {name} to {value}"));
    run.server.reconfigure(|settings| settings.set(name, value));
    restart(run);
}

pub fn kill_during_flush(run: &mut Run) {
    (0..3).for_each(|_| run.take_one_of(WRITES));
    let (node, into_flush) = (any_node(run), Duration::from_micros(run.below(4000) as u64));
    run.note(format!("kill node {node} {into_flush:?} into a flush"));
    let client = run.client.on_node(node);
    std::thread::scope(|scope| {
        scope.spawn(|| client.request("POST", "/v1/admin/flush").try_send());
        // Nothing is awaited: this only varies where the kill lands.
        std::thread::sleep(into_flush);
        run.server.kill_node(node);
    });
    run.server.start_again();
}

pub fn damage_index_files(run: &mut Run) {
    use IndexDamage::*;
    let (node, file) = (any_node(run), run.below(1000));
    let damage =
        run.pick(&[DeleteAll, TruncateAll, DeleteOne(file), TruncateOne(file), ScrambleOne(file)]);
    run.note(format!("kill node {node}; {damage:?}"));
    run.server.kill_node(node);
    damage.inflict(run.server.data_of(node));
    run.server.start_again();
}

/// Writes race with reads that are refilling a reader's caches and timeline. Nothing stale may stay.
pub fn write_during_loads(run: &mut Run) {
    let (reader, readers) = (run.user(), run.pick(&["warm", "cold"]));
    run.note(format!("write while {reader} reads, having turned {readers}"));
    let client = run.server.unsynced();
    for _ in 0..3 {
        client.drop_caches(readers);
        std::thread::scope(|scope| {
            scope.spawn(|| client.home(reader).with("limit", 100).page());
            scope.spawn(|| client.get(&format!("/v1/users/{reader}")));
            (0..2).for_each(|_| run.take_one_of(WRITES));
        });
    }
    home_of(run, reader);
    relations_of(run, reader);
}

/// With fan-out held, a home may lack others' new activities, and nothing else may be wrong.
pub fn hold_fanout(run: &mut Run) {
    let (reader, node) = (run.user(), any_node(run));
    run.note(format!("hold fan-out, and write to node {node}"));
    run.client.home(reader).page();
    // The node that takes the writes must have caught up with the others.
    run.client.on_node(node).listing(reader, "mutes").page();
    run.client.pause_fanout();
    run.client = run.server.unsynced().on_node(node);

    let home = |run: &Run| BTreeSet::from_iter(run.world.home(reader));
    let mut owed = home(run);
    for _ in 0..run.below(10) {
        run.take_one_of(WRITES);
        owed = &owed & &home(run);
    }
    owed.extend(home(run).into_iter().filter(|at| run.world.activities[*at].actor == reader));

    run.note(format!("read the home of {reader} while fan-out is held"));
    let pages = run.client.home(reader).with("limit", 100).pages();
    let found = check_pages(&run.world, Some(reader), &pages).concat();
    let distinct = BTreeSet::from_iter(found.iter().copied());
    assert_eq!(found.len(), distinct.len(), "something is repeated in {found:?}");
    assert_eq!(&owed - &distinct, BTreeSet::new(), "these are missing");
    let allowed = BTreeSet::from_iter(run.world.unreplaced_home(reader));
    assert_eq!(&distinct - &allowed, BTreeSet::new(), "these were withdrawn");

    if run.chance(15) {
        run.note("kill it with fan-out queued");
        run.server.kill_node(node);
        run.server.start_again();
    }
    run.note("resume fan-out");
    run.client = run.server.clone();
    run.client.resume_fanout();
}
