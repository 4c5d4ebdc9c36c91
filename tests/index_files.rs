//! The index files make a restart quick, and can be lost or damaged at no cost to any answer.

use std::process::Command;

use crate::harness::*;

const READERS: [&str; 3] = ["a", "c", "d"];

/// Active followers of `b`, with timelines in the index files. Returns their feed.
fn persisted_readers(server: &Server) -> Vec<String> {
    for reader in READERS {
        server.follow(reader, "b");
        server.home(reader).page();
    }
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids = [server.say_many("b", 8), ids].concat();
        server.flush();
    }
    ids
}

#[track_caller]
fn assert_feeds(server: &Server, ids: &[String], when: &str) {
    for reader in READERS {
        assert_eq!(server.home(reader).with("limit", 100).ids(), ids, "{reader}, {when}");
    }
}

fn copy(from: &std::path::Path, to: &std::path::Path) {
    let _absent = std::fs::remove_dir_all(to);
    assert!(Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
}

#[test]
fn warm_readers_stay_warm_after_a_kill_and_lose_nothing() {
    let mut server = Server::builder().set("flush-interval", "1h").start();
    let flushed = persisted_readers(&server);
    let unflushed = server.say_many("b", 3);
    server.kill_and_restart();
    let after = server.say_many("b", 1);
    assert_feeds(&server, &[after, unflushed, flushed].concat(), "after the kill");
    assert_eq!(server.metric(r#"feedloom_home_reads_total{tier="warm""#), 3.0);
    assert_eq!(server.metric(r#"feedloom_home_reads_total{tier="cold""#), 0.0);
}

#[test]
fn timelines_are_persisted_in_the_background_and_at_shutdown() {
    for interval in ["50ms", "1h"] {
        let mut server = Server::builder().set("flush-interval", interval).start();
        server.follow("a", "b");
        server.home("a").page();
        let ids = server.say_many("b", 5);
        assert_eq!(server.home("a").ids(), ids);
        if interval == "1h" {
            server.restart();
        } else {
            let persisted = || server.metric("feedloom_timeline_inserts_persisted_total");
            wait_until("the inserts are persisted", || persisted() >= 5.0);
            server.kill_and_restart();
        }
        assert_eq!(server.home("a").ids(), ids);
        assert_eq!(server.metric(r#"feedloom_home_reads_total{tier="warm""#), 1.0, "{interval}");
    }
}

#[test]
fn lost_or_wrecked_index_files_are_rebuilt_with_a_log_line() {
    let mut server = Server::start();
    let mut ids = persisted_readers(&server);
    for damage in [IndexDamage::DeleteAll, IndexDamage::TruncateAll, IndexDamage::ScrambleAll] {
        server.stop();
        let logged = server.logs().len();
        damage.inflict(server.data());
        server.start_again();
        ids.insert(0, server.say("b", "after the damage"));
        assert_feeds(&server, &ids, &format!("{damage:?}"));
        let logs = server.logs().split_off(logged);
        assert!(logs.contains("index") && logs.contains("rebuil"), "{damage:?}: {logs}");

        // The new files work.
        server.flush();
        server.kill_and_restart();
        assert_feeds(&server, &ids, "after the rebuild");
        assert_eq!(server.metric(r#"feedloom_home_reads_total{tier="warm""#), 3.0, "{damage:?}");
    }
}

#[test]
fn damage_to_any_one_index_file_changes_no_answer() {
    let mut server = Server::start();
    let ids = persisted_readers(&server);
    server.stop();
    let saved = tempfile::tempdir().unwrap();
    let (index, intact) = (server.data().join("index"), saved.path().join("index"));
    copy(&index, &intact);
    let files = files_under(&intact).into_iter().filter(|file| file.metadata().unwrap().len() > 0);
    let kinds = [IndexDamage::DeleteOne, IndexDamage::TruncateOne, IndexDamage::ScrambleOne];
    for (number, file) in files.enumerate() {
        // The journal and the tables hold the timelines, and get every kind of damage.
        let holds_timelines = file.metadata().unwrap().len() > 1000;
        for kind in kinds.iter().cycle().skip(number).take(if holds_timelines { 3 } else { 1 }) {
            copy(&intact, &index);
            kind(number).inflict(server.data());
            server.start_again();
            assert_feeds(&server, &ids, &format!("{:?} of {}", kind(number), file.display()));
            server.kill();
        }
    }
}

#[test]
fn index_files_older_than_the_change_log_are_not_trusted() {
    let mut server = Server::builder().set("log-retention", 5).start();
    let mut ids = persisted_readers(&server);
    server.stop();
    let saved = tempfile::tempdir().unwrap();
    let (index, old) = (server.data().join("index"), saved.path().join("index"));
    copy(&index, &old);

    server.start_again();
    (0..30).for_each(|_| ids.insert(0, server.say("b", "unknown to the old files")));
    server.flush();
    server.restart();
    server.stop();
    copy(&old, &index);
    server.start_again();
    assert_feeds(&server, &ids, "with old index files");
}

#[test]
fn index_files_of_another_database_are_not_trusted() {
    let (mut server, mut other) = (Server::start(), Server::start());
    other.say_many("stranger", 7);
    persisted_readers(&other);
    let ids = [persisted_readers(&server), server.say_many("b", 20)];
    server.stop();
    other.stop();
    copy(&other.data().join("index"), &server.data().join("index"));
    server.start_again();
    assert_feeds(&server, &reversed(ids).concat(), "with foreign index files");
}
