//! Erasing a user.

use std::collections::BTreeSet;

use crate::export::{USERS, export, populate, restore, seen_by};
use crate::harness::*;
use crate::plugins::poster_after;

/// Every word in the data folder's files that is `zq` and then twelve hexadecimal digits.
fn words_on_disk(server: &Server) -> BTreeSet<String> {
    let mut grep = std::process::Command::new("grep");
    let found = grep.env("LC_ALL", "C").args(["-raohE", "zq[0-9a-f]{12}"]).arg(server.data());
    let found = String::from_utf8(found.output().unwrap().stdout).unwrap();
    found.lines().map(str::to_owned).collect()
}

#[test]
fn nothing_of_the_user_is_shown_or_counted_on_any_node() {
    let mut server = Server::builder().nodes_if_clustered(3).start();
    populate(&server);
    let theirs = server.activities_of("ann").with("viewer", "ann").ids();
    for user in USERS {
        seen_by(&server, user);
    }
    server.erase("ann");

    for _ in ["with warm caches", "restarted"] {
        server.get("/v1/users/ann").problem(404, "ann");
        assert!(theirs.iter().all(|id| server.read(id, Some("ann")).is_none()));
        assert_eq!(server.home("ann").ids(), NOTHING);
        for user in &USERS[1..] {
            let seen = seen_by(&server, user).to_string().replace("to ann", "");
            assert!(!seen.contains("ann") && !seen.contains("Quill"), "{seen}");
        }
        let of_bob = server.home("dee").items().remove(0);
        assert_eq!(of_bob["counts"], json!({"like": 1, "comment": 1}));
        let counts = json!({"followers": 1, "following": 2, "activities": 3});
        assert_eq!(server.profile("bob")["counts"], counts);
        server.kill_and_restart();
    }
    let all = export(&server, &[]);
    assert!(!all.replace("to ann", "").contains("ann"), "{all}");
    assert!(all.contains(r#""action":"user.erase""#));
    assert!(!server.logs().contains("Quill"));
}

#[test]
fn a_new_user_of_the_same_name_inherits_nothing() {
    let server = Server::builder().nodes_if_clustered(3).start();
    populate(&server);
    seen_by(&server, "ann");
    server.erase("ann");
    server.erase("ann");
    let id = server.say_with("ann", "anew", json!({"foreign_id": "first"}));
    assert_eq!(server.home("ann").ids(), [id]);
    assert_eq!(server.listing("ann", "inbox").items().len(), 0);
    let counts = json!({"followers": 0, "following": 0, "activities": 1});
    assert_eq!(server.profile("ann"), json!({"id": "ann", "counts": counts}));
}

#[test]
fn a_users_own_export_brings_them_back() {
    let server = Server::start();
    let (of_ann, of_bob) = (server.say("ann", "of ann"), server.say("bob", "of bob"));
    server.set_profile("ann", json!({"name": "Ann"}));
    server.follow("ann", "bob");
    server.follow("bob", "ann");
    for (user, id) in [("ann", &of_ann), ("ann", &of_bob), ("bob", &of_ann)] {
        server.share(user, id);
        server.react("ann", "like", id);
    }
    let homes = || ["ann", "bob"].map(|user| server.home(user).with("template", "web").items());
    let (before, saved) = (homes(), export(&server, &["--user", "ann"]));
    server.erase("ann");
    assert_ne!(homes(), before);
    restore(&server, &[], &saved).succeeded();
    server.catch_up();
    assert_eq!(homes(), before);
}

#[test]
fn no_byte_of_the_user_stays_in_the_data_folder() {
    let server = Server::builder().embedded().start();
    // Word `n` is written by user `n % 8`, whose id is word `n % 8`.
    let word = |n: u64| format!("zq{:012x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16);
    let post = |n, padding: u64| {
        let data = json!({"text": word(n) + &"!?".repeat(padding as usize)});
        json!({"actor": word(n % 8), "kind": "post", "foreign_id": word(n), "topics": [word(n)], "data": data})
    };
    let ids = server.publish_all((0..1_000).map(|n| post(n, 1)));
    server.publish_all((0..1_000).step_by(3).map(|n| post(n, n % 200)));
    for n in 0..8 {
        server.set_profile(&word(n), json!({"bio": word(n + 1_000)}));
        server.comment(&word(n), &ids[1], &word(n + 1_008));
        server.relate(&word(n), &format!("lists/{}", word(n + 1_016)), "friend");
        server.retract(&ids[n as usize + 8]);
        server.home(&word(n)).page();
    }
    server.flush();
    assert!(words_on_disk(&server).is_superset(&(0..1_024).map(word).collect()));

    (0..8).step_by(2).for_each(|user| server.erase(&word(user)));
    let left = words_on_disk(&server);
    let left = Vec::from_iter((0..1_024).filter(|n| left.contains(&word(*n))));
    assert_eq!(left, Vec::from_iter((1..1_024).step_by(2)));
}

#[test]
fn public_pages_forget_the_user() {
    let server = Server::builder().switch("public-pages").start();
    let id = server.say("ann", "soon forgotten");
    server.share("bob", &id);
    let paths = ["/u/ann".to_owned(), "/u/bob".to_owned(), format!("/a/{id}")];
    let shown = || paths.each_ref().map(|path| server.get(path).text().contains("soon forgotten"));
    wait_until("the pages have it", || shown() == [true; 3]);
    server.erase("ann");
    assert_eq!(shown(), [false; 3]);
}

#[test]
fn an_erasure_that_a_crash_cut_short_hides_at_once_and_is_finished() {
    let mut server = Server::builder().embedded().start();
    let (name, followers) = ("zq0123456789ab", 0..1_500);
    server.set_profile(name, json!({"protected": true}));
    let last = server.say_many(name, 6_000).remove(0);
    let follows = Vec::from_iter(followers.map(|user| json!({"user": user, "target": name})));
    server.post("/v1/follows/batch", json!({"items": follows})).expect(200);
    assert!(server.read(&last, Some("0")).is_some());

    let mut request = std::net::TcpStream::connect(&server.url()["http://".len()..]).unwrap();
    let head = format!(
        "DELETE /v1/users/{name} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {}",
        server.key()
    );
    std::io::Write::write_all(&mut request, format!("{head}\r\n\r\n").as_bytes()).unwrap();
    wait_until("it has begun", || server.get(&format!("/v1/users/{name}")).status == 404);
    server.say("bob", "writes go on");
    assert_eq!([server.read(&last, None), server.read(&last, Some("0"))], [None, None]);
    server.kill_and_restart();

    assert_eq!([server.read(&last, None), server.read(&last, Some("0"))], [None, None]);
    wait_until("it is finished", || words_on_disk(&server).is_empty());
    assert_eq!(server.profile("0")["counts"]["following"], 0);
}

#[test]
fn plugins_logs_go_with_the_user() {
    let server = Server::start();
    server.deploy(&poster_after("notes", "(call $log (i32.const 1) (i32.const 0) (i32.const 1))"));
    server.send_to("notes").expect(200);
    let logs = || server.get("/v1/plugins/notes/logs").expect(200)["items"].take();
    assert_ne!(logs(), json!([]));
    server.erase("b");
    assert_eq!(logs(), json!([]));
}

#[test]
fn erasing_takes_a_first_party_key_or_that_of_the_sources_own_app() {
    let server = Server::start();
    let scopes = ["publish", "read", "graph"];
    let (id, app) = server.create_app(json!({"name": "x", "scopes": scopes, "prefix": "x:"}));
    server.put(&format!("/v1/users/ann/grants/{id}"), json!({"scopes": scopes})).position();
    let reader = json!({"name": "reader", "scopes": ["read"], "first_party": true});
    for client in [app.clone(), server.signed_in("ann"), server.create_app(reader).1] {
        client.delete("/v1/users/ann").problem(403, "");
    }
    server.profile("ann");
    let id = app.say("x:1", "of a source");
    app.erase("x:1");
    assert_eq!(server.read(&id, None), None);
}
