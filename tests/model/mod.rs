//! The model test: random writes and mishaps go to a real server and to a naive model of
//! "who sees what", and every read must agree with the model.
//!
//! A failure prints its seed and its steps. `FEEDLOOM_TEST_SEED` replays or explores a seed, and
//! `FEEDLOOM_TEST_STEPS` makes a run longer. To cover a new feature, give `World` its state and
//! add its steps to `WRITES` and `CHECKS`.

mod checks;
mod cursors;
mod erasing;
mod mishaps;
mod notifying;
mod publishing;
mod relating;
mod run;
mod streams;
mod world;

use run::{Run, Step};

use crate::harness::*;

/// Steps that change the world, by weight. They must not read, since fan-out may be held.
const WRITES: &[Step] = &[
    (30, publishing::publish),
    (3, publishing::publish_burst),
    (8, publishing::share),
    (6, publishing::send_again),
    (10, publishing::edit),
    (7, publishing::delete),
    (1, publishing::expire),
    (2, publishing::suspend_or_restore),
    (16, relating::follow),
    (2, relating::follow_in_batch),
    (5, relating::unfollow),
    (3, relating::answer_request),
    (4, relating::block_or_unblock),
    (4, relating::mute_or_unmute),
    (5, relating::change_list),
    (3, relating::protect_or_open),
    (3, relating::hide_or_unhide),
    (10, relating::react_or_undo),
    (2, erasing::erase),
    (6, notifying::comment_or_delete),
    (2, notifying::mark_read),
];

/// Steps that compare reads with the model. Only a few run at a time, so that readers grow stale.
const CHECKS: &[Step] = &[
    (10, checks::home),
    (4, checks::selected_home),
    (4, checks::user_page),
    (4, checks::single_reads),
    (2, checks::relations),
    (1, notifying::comments),
    (4, notifying::inbox),
    (4, streams::watch),
    (4, cursors::open),
    (10, cursors::follow_next),
    (5, cursors::follow_newer),
];

/// Steps that must change no answer.
const MISHAPS: &[Step] = &[
    (6, mishaps::flush),
    (6, mishaps::drop_caches),
    (5, mishaps::hold_fanout),
    (5, mishaps::write_during_loads),
    (1, mishaps::restart),
    (1, mishaps::restart_with_other_settings),
    (2, mishaps::kill_during_flush),
    (1, mishaps::damage_index_files),
];

fn number_from(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|number| number.parse().unwrap())
}

fn agrees_with_the_model(seed: u64, settings: ServerBuilder) {
    let seed = number_from("FEEDLOOM_TEST_SEED").unwrap_or(seed);
    let mut run = Run::start(seed, settings.nodes_if_clustered(3));
    for _ in 0..number_from("FEEDLOOM_TEST_STEPS").unwrap_or(500) {
        let steps = run.weighted(&[(60, WRITES), (32, CHECKS), (8, MISHAPS)]);
        run.take_one_of(steps);
    }
    checks::everything(&mut run);
}

#[test]
fn with_default_settings() {
    agrees_with_the_model(1, Server::builder());
}

#[test]
fn with_shallow_timelines_and_constant_flushing() {
    let settings = Server::builder().set("timeline-depth", 4).set("flush-interval", "10ms");
    agrees_with_the_model(2, settings);
}

#[test]
fn with_sources_crossing_the_push_limit() {
    agrees_with_the_model(3, Server::builder().set("push-limit", 2).set("timeline-depth", 30));
}

#[test]
fn with_few_hot_readers_and_a_short_log() {
    let settings = Server::builder().set("hot-readers", 2).set("log-retention", 10);
    agrees_with_the_model(4, settings.set("timeline-depth", 12).set("flush-interval", "100ms"));
}

#[test]
fn with_almost_no_memory() {
    agrees_with_the_model(5, Server::builder().set("memory", "16KiB").set("push-limit", 4));
}
