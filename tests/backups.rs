//! `feedloom backup` of a running server, and `feedloom restore`.

use std::fs;

use tempfile::TempDir;

use crate::harness::*;

fn restore(file: &std::path::Path, server: &Server) -> Finished {
    feedloom(&["restore"]).arg(file).arg("--data").arg(server.data()).run()
}

#[test]
fn a_backup_taken_under_writes_restores_one_moment() {
    let mut server = Server::builder().embedded().start();
    server.follow("a", "b");
    let (_, app) = server.first_party_app("kept");
    server.home("a").page();
    let mut ids = reversed(server.say_many("b", 20));
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("backup.db");
    let mut backup = server.cli(&["backup"]).arg(&file).spawn();
    wait_until("the backup is done", || {
        ids.push(server.say("b", "meanwhile"));
        backup.exit_status().is_some()
    });
    assert!(backup.wait().success());
    ids.push(server.say("b", "too late"));
    let newer = server.home("a").page().newer();

    server.stop();
    restore(&file, &server).failed("already holds a database");
    // The index files stay, and are ahead of the backup.
    fs::remove_file(server.data().join("feedloom.db")).unwrap();
    restore(&file, &server).succeeded();
    server.start_again();

    let restored = Client::at(&server.url(), app.key());
    let mut kept = restored.home("a").ids();
    assert!((20..ids.len()).contains(&kept.len()), "{} of {}", kept.len(), ids.len());
    assert_eq!(kept, reversed(&ids[..kept.len()]));
    restored.home("a").at(&newer).reply().problem(410, "restored");
    kept.insert(0, restored.say("b", "after the restore"));
    assert_eq!(restored.home("a").ids(), kept);
}

#[test]
fn a_file_that_is_no_whole_backup_is_refused() {
    let mut server = Server::builder().embedded().start();
    server.say_many("b", 200);
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("backup.db");
    server.cli(&["backup"]).arg(&file).run().succeeded();
    server.stop();
    let database = server.data().join("feedloom.db");
    fs::remove_file(&database).unwrap();

    let whole = fs::read(&file).unwrap();
    for bytes in [&b"not a backup"[..], &whole[..whole.len() - 4096]] {
        fs::write(&file, bytes).unwrap();
        restore(&file, &server).failed("backup.db");
        assert!(!database.exists());
    }
}
