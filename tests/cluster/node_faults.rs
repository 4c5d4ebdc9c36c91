//! Nodes come, go, lose touch and sleep.

use super::engines::psql;
use super::load::Load;
use super::relay::Relay;
use super::*;

#[test]
fn nodes_are_killed_emptied_and_added_without_changing_a_page() {
    needs_engines!();
    let mut server = Server::builder().set("timeline-depth", 10).cluster(2).start();
    server.follow("still", "quiet");
    server.say_many("quiet", 25);
    let items = |node: Client| node.home("still").with("limit", 7).items();
    let (before, load) = (items(server.on_node(0)), Load::start(&server));

    server.kill_node(0);
    load.goes_on();
    server.start_again();
    load.goes_on();

    server.kill_node(1);
    std::fs::remove_dir_all(server.data_of(1)).unwrap();
    server.add_stopped_node();
    server.start_again();
    load.finish();
    for node in server.each_node() {
        assert_eq!(items(node), before);
    }
}

#[test]
fn a_node_that_is_cut_off_turns_unready_and_then_catches_up() {
    needs_engines!();
    let mut server = Server::builder().cluster(1).start();
    let (relay, url) = Relay::for_url(&server.database.as_ref().unwrap().url);
    server.reconfigure(|settings| settings.set("database", &url));
    server.add_stopped_node();
    server.start_again();
    let (connected, cut_off) = (server.on_node(0), server.on_node(1).unsynced());
    let regretted = server.say("d", "regretted");
    assert!(server.on_node(1).read(&regretted, None).is_some());

    relay.cut();
    wait_for_writes(&connected);
    let load = Load::start(&connected);
    connected.retract(&regretted);
    wait_until("the node turns unready", || !is_ready(&cut_off));
    cut_off.get(&format!("/v1/activities/{regretted}")).problem(503, "out of touch");
    cut_off.home("a").reply().problem(503, "out of touch");
    cut_off.get("/healthz").with_status(200).text();

    relay.mend();
    wait_until("the node is ready", || is_ready(&cut_off));
    assert_eq!(cut_off.read(&regretted, None), None);
    assert_eq!(load.finish(), 0);
    assert_eq!(server.metric("feedloom_rebuilds_total"), 0.0);
}

#[test]
fn a_node_that_sleeps_past_the_log_rebuilds_and_keeps_cursors() {
    needs_engines!();
    let mut server = Server::builder().set("log-retention", 200).cluster(2).start();
    let (awake, url) = (server.on_node(0), server.database.as_ref().unwrap().url.clone());
    server.follow("r", "d");
    let ids = server.say_many("d", 3);
    let feed = server.on_node(1).home("r").with("limit", 1);
    let (next, asleep_at) = (feed.page().next().unwrap(), server.position());

    server.process(1).signal("STOP");
    wait_for_writes(&awake);
    let load = Load::start(&awake);
    awake.retract(&ids[1]);
    awake.say_many("filler", 300);
    awake.request("POST", "/v1/admin/flush").send().expect(204);
    wait_until("the log is trimmed", || {
        psql(&url, "SELECT min(position) FROM changes").parse::<u64>().unwrap() > asleep_at
    });
    server.process(1).signal("CONT");

    wait_for_rebuilds(&server, &[1]);
    assert_eq!(feed.at(&next).ids(), ids[2..]);
    load.finish();
}

#[test]
fn a_node_that_is_cut_off_within_a_write_does_not_stop_the_others_for_good() {
    needs_engines!();
    let database = Database::create();
    let (relay, url) = Relay::for_url(&database.url);
    let mut server = Server::builder().set("database", url).cluster(1).start();
    server.reconfigure(|settings| settings.set("database", &database.url));
    let waiting = "SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event = 'PgSleep'";
    psql(
        &database.url,
        "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN PERFORM pg_sleep(4); RETURN NEW; END';
         CREATE TRIGGER linger BEFORE INSERT ON activities
         FOR EACH ROW WHEN (NEW.kind = 'slow') EXECUTE FUNCTION linger()",
    );
    server.add_stopped_node();
    server.start_again();

    std::thread::scope(|scope| {
        let slow = json!({"actor": "b", "kind": "slow"});
        scope.spawn(|| server.on_node(0).post("/v1/activities", slow).problem(503, "database"));
        wait_until("the write holds the lock", || psql(&database.url, waiting) == "1");
        relay.cut();
    });
    server.kill_node(0);
    wait_for_writes(&server);
    Load::start(&server).finish();
}
