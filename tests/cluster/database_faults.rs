//! PostgreSQL restarts, freezes, fails over, and leaves a commit unconfirmed.

use super::engines::{Postgres, psql};
use super::load::Load;
use super::relay::Relay;
use super::*;

#[track_caller]
fn assert_writes_are_refused(server: &Server) {
    for node in server.each_node() {
        let refused = node.unsynced().post("/v1/activities", json!({"actor": "x", "kind": "post"}));
        assert_eq!(refused.header("Retry-After"), Some("1"), "{refused:?}");
        refused.problem(503, "database");
    }
}

#[test]
fn writes_are_refused_while_postgres_restarts_and_then_resume() {
    needs_engines!();
    let mut postgres = Postgres::started();
    let server = Server::builder().set("database", postgres.url()).cluster(2).start();
    let load = Load::start(&server);
    postgres.crash();
    assert_writes_are_refused(&server);
    postgres.start(&[]);
    load.finish();
    assert_eq!(server.metric("feedloom_rebuilds_total"), 0.0);
}

#[test]
fn writes_do_not_wait_for_a_frozen_postgres() {
    needs_engines!();
    let database = Database::create();
    let (relay, url) = Relay::for_url(&database.url);
    let mut server = Server::builder().set("database", url).cluster(2).start();
    let load = Load::start(&server);
    relay.cut();
    assert_writes_are_refused(&server);
    // A node can be stopped meanwhile.
    server.stop_node(1);
    relay.mend();
    load.finish();
}

#[test]
fn promoting_a_synchronous_standby_loses_nothing_and_keeps_cursors() {
    needs_engines!();
    let mut primary = Postgres::started();
    let mut standby = primary.copy(&["--write-recovery-conf"]);
    standby.start(&[]);
    psql(&primary.url(), "ALTER SYSTEM SET synchronous_standby_names = '*'");
    psql(&primary.url(), "SELECT pg_reload_conf()");
    wait_until("the standby is synchronous", || {
        psql(&primary.url(), "SELECT sync_state FROM pg_stat_replication") == "sync"
    });
    let (relay, url) = Relay::for_url(&primary.url());
    let mut server = Server::builder().set("database", url).cluster(2).start();
    let load = Load::start(&server);
    let next = server.home("a").with("limit", 1).page().next().unwrap();

    primary.crash();
    relay.redirect(standby.port);
    assert_writes_are_refused(&server);
    psql(&standby.url(), "SELECT pg_promote()");
    load.finish();

    server.restart();
    assert!(!server.home("a").at(&next).page().items().is_empty());
}

#[test]
fn a_commit_whose_outcome_was_unknown_is_not_doubled_by_a_retry() {
    needs_engines!();
    let database = Database::create();
    let (relay, url) = Relay::for_url(&database.url);
    let server = Server::builder().set("database", url).cluster(2).start();
    server.follow("r", "d");
    let post = |text| json!({"actor": "d", "kind": "post", "data": {"text": text}});
    let publish = |node| {
        let node = server.on_node(node);
        node.request("POST", "/v1/activities")
            .header("Idempotency-Key", "1")
            .json(post("keyed"))
            .send()
    };
    relay.lose_next_commit();
    publish(0).problem(503, "may yet be stored");
    publish(1).expect(201);

    let named = merged(post("named"), json!({"foreign_id": "1"}));
    relay.lose_next_commit();
    server.on_node(0).post("/v1/activities", named.clone()).problem(503, "may yet be stored");
    server.on_node(0).post("/v1/activities", named).expect(200);
    assert_eq!(server.on_node(0).unsynced().home("r").texts(), ["named", "keyed"]);

    let load = Load::start(&server);
    for lost in 1..=3 {
        relay.lose_next_commit();
        wait_until("a commit goes unconfirmed", || load.failures() >= lost);
    }
    load.finish();
}
