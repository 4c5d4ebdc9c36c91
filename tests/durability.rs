//! What was acknowledged is there, once: after `kill -9`, and on a full disk.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::harness::*;

/// Runs `write(client, name)` on six threads, each time with a new name, and kills the server in
/// their midst. Returns the names of the writes that were acknowledged.
fn kill_during(
    server: &mut Server,
    round: usize,
    write: impl Fn(&Client, &str) -> Result<Reply, ureq::Error> + Sync,
) -> Vec<String> {
    let (client, count) = (server.unsynced(), AtomicUsize::new(0));
    let writer = |thread| {
        let acknowledged = |name: &String| {
            let Ok(reply) = write(&client, name) else { return false };
            assert!(reply.status < 300, "{reply:?}");
            count.fetch_add(1, Ordering::SeqCst);
            true
        };
        (0..).map(|n| format!("{round}-{thread}-{n}")).take_while(acknowledged).collect::<Vec<_>>()
    };
    let names = std::thread::scope(|scope| {
        let writers = scope.spawn(|| in_parallel(6, writer).concat());
        let under_way = || count.load(Ordering::SeqCst) > 40 + 17 * round || writers.is_finished();
        wait_until("writes are under way", under_way);
        server.kill();
        writers.join().unwrap()
    });
    server.start_again();
    names
}

fn post(text: &str) -> Value {
    json!({"actor": "b", "kind": "post", "data": {"text": text}})
}

#[test]
fn every_acknowledged_batch_survives_a_kill_whole_and_once() {
    let mut server = Server::builder().set("flush-interval", "20ms").start();
    server.follow("a", "b");
    server.home("a").page();
    let mut acknowledged = Vec::new();
    for round in 0..3 {
        acknowledged.extend(kill_during(&mut server, round, |client, name| {
            let batch = json!({"items": [post(name), post(name)]});
            client.request("POST", "/v1/activities/batch").json(batch).try_send()
        }));
        let texts = sorted(server.home("a").with("limit", 100).texts());
        assert!(texts.chunk_by(|a, b| a == b).all(|batch| batch.len() == 2), "{texts:?}");
        assert!(acknowledged.iter().all(|name| texts.binary_search(name).is_ok()), "a loss");
        assert_eq!(sorted(server.activities_of("b").with("limit", 100).texts()), texts);
        assert_eq!(server.profile("b")["counts"]["activities"], texts.len());
    }
}

#[test]
fn retrying_what_a_kill_left_in_doubt_doubles_nothing() {
    let mut server = Server::start();
    let attempted = parking_lot::Mutex::new(Vec::new());
    let publish = |client: &Client, name: &str| {
        let request = client.request("POST", "/v1/activities").header("Idempotency-Key", name);
        request.json(post(name)).try_send()
    };
    kill_during(&mut server, 0, |client, name| {
        attempted.lock().push(name.to_owned());
        publish(client, name)
    });
    let attempted = attempted.into_inner();
    for name in &attempted {
        publish(&server, name).unwrap().expect(201);
    }
    assert_eq!(sorted(server.home("b").with("limit", 100).texts()), sorted(attempted));
}

#[test]
fn follows_and_reactions_survive_a_kill_with_exact_counts() {
    let mut server = Server::start();
    let id = server.say("b", "popular");
    let fans = kill_during(&mut server, 1, |client, fan| {
        client.request("PUT", &format!("/v1/users/{fan}/following/b")).try_send()?.expect(204);
        client.request("PUT", &format!("/v1/activities/{id}/reactions/like/{fan}")).try_send()
    });
    let followers = server.listing("b", "followers").with("limit", 100).users();
    assert_eq!(server.profile("b")["counts"]["followers"], followers.len());

    let likes = |fan: &&String| server.home(fan).items()[0]["reactions"] == json!(["like"]);
    let likers: HashSet<_> = followers.iter().filter(likes).collect();
    assert!(fans.iter().all(|fan| likers.contains(fan)), "an acknowledged write was lost");
    assert_eq!(server.home("b").items()[0]["counts"], json!({"like": likers.len()}));
}

/// A small file system, where this user may mount one.
struct SmallDisk(TempDir);

impl SmallDisk {
    fn mount() -> Option<Self> {
        let folder = TempDir::new().unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=24m", "tmpfs"]).arg(folder.path());
        mount.output().is_ok_and(|output| output.status.success()).then(|| Self(folder))
    }

    /// Takes up space until the returned file is removed.
    fn ballast(&self) -> PathBuf {
        let file = self.0.path().join("ballast");
        std::fs::write(&file, vec![1; 12 << 20]).unwrap();
        file
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _status = Command::new("umount").arg("--lazy").arg(self.0.path()).status();
    }
}

/// Publishes until that is refused, calls `make_room`, and checks that nothing was lost.
fn survives_running_out_of_room(mut server: Server, make_room: impl FnOnce()) {
    server.follow("a", "b");
    server.home("a").page();
    let mut ids = Vec::new();
    let refusal = loop {
        let noise: String = (0..1500).map(|_| format!("{:032x}", rand::random::<u128>())).collect();
        let reply = server.post("/v1/activities", post(&noise));
        if reply.status != 201 {
            break reply;
        }
        ids.insert(0, string(&reply.json()["id"]));
        assert!(ids.len() < 2000, "the disk never filled");
    };
    refusal.problem(503, "");
    assert_eq!(server.home("a").ids(), ids);

    make_room();
    ids.insert(0, server.say("b", "there is room again"));
    assert_eq!(server.home("a").ids(), ids);
    server.flush();
    server.kill_and_restart();
    assert_eq!(server.home("a").ids(), ids);
}

#[test]
fn a_full_disk_gives_an_error_loses_nothing_and_recovers() {
    let Some(disk) = SmallDisk::mount() else {
        return say_skipped("this user may not mount a tmpfs");
    };
    let ballast = disk.ballast();
    let builder = Server::builder().embedded().set("flush-interval", "50ms");
    let server = builder.stored_in(disk.0.path()).start();
    survives_running_out_of_room(server, || std::fs::remove_file(ballast).unwrap());
}

#[test]
fn a_file_that_may_not_grow_gives_an_error_loses_nothing_and_recovers() {
    let unsignalled = ["sh", "-c", r#"trap "" XFSZ; exec "$@""#, "sh"];
    let mut server = Server::builder().embedded().wrapped_in(&unsignalled).start();
    let process = server.process(0).id().to_string();
    let limit_files = |size: &str| {
        let arguments = ["--pid", &process, &format!("--fsize={size}:")];
        assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
    };
    limit_files("3000000");
    survives_running_out_of_room(server, || limit_files("unlimited"));
}
