//! The database goes back to an earlier point, by each of PostgreSQL's means.

use std::process::Command;

use super::engines::{Postgres, psql, run};
use super::load::Load;
use super::relay::Relay;
use super::*;

/// What clients still hold of the history that is about to be lost.
struct Lost {
    kept: String,
    id: String,
    next: String,
    position: u64,
    event: String,
}

/// Writes before and after `back_up`, and lets every node cache the later state.
fn write_around<T>(server: &Server, back_up: impl FnOnce() -> T) -> (T, Lost) {
    server.follow("r", "d");
    let kept = server.say("d", "kept");
    let backup = back_up();
    server.edit(&kept, json!({"data": {"text": "edited"}}));
    server.follow("r", "newcomer");
    let id = server.say("newcomer", "lost");
    for node in server.each_node() {
        assert_eq!(node.home("r").texts(), ["lost", "edited"]);
    }
    let next = server.home("r").with("limit", 1).page().next().unwrap();
    let event = server.watch("r", &[]).events.last_id;
    (backup, Lost { kept, id, next, position: server.position(), event })
}

#[track_caller]
fn assert_forgotten(server: &Server, lost: &Lost) {
    // The newcomer's number is free again, and must not bring their follower with it.
    let stranger = server.say("stranger", "unrelated");
    assert!(stranger.parse::<u64>().unwrap() > lost.id.parse().unwrap());
    assert!(server.position() > lost.position);
    for node in server.each_node() {
        assert_eq!(node.home("r").texts(), ["kept"]);
        assert_eq!(node.home("r").ids(), [&*lost.kept]);
        assert_eq!(node.read(&lost.id, None), None);
        node.home("r").at(&lost.next).reply().problem(410, "restored");
        let mut watch = node.watch("r", &[]);
        watch.resume_from(&lost.event);
        assert_eq!(watch.events.next_event().name, "reset");
    }
    Load::start(server).finish();
}

#[test]
fn running_nodes_notice_a_base_backup_that_takes_the_place_of_their_database() {
    needs_engines!();
    let mut postgres = Postgres::started();
    let (relay, url) = Relay::for_url(&postgres.url());
    let server = Server::builder().set("database", url).cluster(2).start();
    let (mut backup, lost) = write_around(&server, || postgres.copy(&[]));
    backup.start(&[]);
    postgres.crash();

    // Writers press on throughout; whatever is acknowledged must belong to the new history.
    let acknowledged = std::thread::scope(|scope| {
        let insist = |node: Client| {
            scope.spawn(move || {
                wait_for("a write is acknowledged", || {
                    let post = json!({"actor": "eager", "kind": "post"});
                    let write = node.request("POST", "/v1/activities").json(post);
                    let reply = write.try_send().ok().filter(|reply| reply.status != 503)?;
                    Some(string(&reply.expect(201)["id"]))
                })
            })
        };
        let writers: Vec<_> = server.unsynced().each_node().into_iter().map(insist).collect();
        relay.redirect(backup.port);
        writers.into_iter().map(|writer| writer.join().unwrap()).collect::<Vec<_>>()
    });
    wait_for_rebuilds(&server, &[0, 1]);
    for id in acknowledged {
        assert!(id.parse::<u64>().unwrap() > lost.id.parse().unwrap());
        assert_eq!(server.read(&id, None).unwrap()["actor"], "eager");
    }
    assert_forgotten(&server, &lost);
}

#[test]
fn starting_nodes_notice_a_base_backup_by_their_index_files() {
    needs_engines!();
    let postgres = Postgres::started();
    let mut server = Server::builder().set("database", postgres.url()).cluster(2).start();
    let (mut backup, lost) = write_around(&server, || postgres.copy(&[]));
    server.stop();
    backup.start(&[]);
    server.reconfigure(|settings| settings.set("database", backup.url()));
    server.start_again();
    assert_forgotten(&server, &lost);
}

fn start_afresh_on(server: &mut Server, url: &str) {
    server.kill();
    for node in 0..server.node_count() {
        std::fs::remove_dir_all(server.data_of(node)).unwrap();
    }
    server.reconfigure(|settings| settings.set("database", url));
    server.start_again();
}

#[test]
fn nodes_without_any_memory_notice_recovery_to_a_point_in_time() {
    needs_engines!();
    let postgres = Postgres::started();
    let mut server = Server::builder().set("database", postgres.url()).cluster(2).start();
    let (mut backup, lost) = write_around(&server, || postgres.copy(&[]));
    backup.write("data/recovery.signal", "");
    backup.start(&[
        "--restore_command=false",
        "--recovery_target=immediate",
        "--recovery_target_action=promote",
        "--hot_standby=off",
    ]);
    start_afresh_on(&mut server, &backup.url());
    assert_forgotten(&server, &lost);
}

#[test]
fn nodes_without_any_memory_notice_a_restored_dump() {
    needs_engines!();
    let mut server = Server::builder().cluster(2).start();
    let (url, dump) =
        (server.database.as_ref().unwrap().url.clone(), tempfile::NamedTempFile::new().unwrap());
    let back_up = || run(Command::new("pg_dump").args([&url, "-Fc", "-f"]).arg(dump.path()));
    let (_, lost) = write_around(&server, back_up);
    let restored = Database::create();
    run(Command::new("pg_restore").args(["-d", &restored.url]).arg(dump.path()));
    start_afresh_on(&mut server, &restored.url);
    assert_forgotten(&server, &lost);

    // The operator's way to say so, where nothing else tells.
    let next = server.home("a").with("limit", 1).page().next().unwrap();
    server.stop();
    psql(&restored.url, "UPDATE lineage SET name = 'restored'");
    server.start_again();
    server.home("a").at(&next).reply().problem(410, "restored");
}
