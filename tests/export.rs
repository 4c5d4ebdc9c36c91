//! `feedloom export`, and `feedloom import all`.

use crate::harness::*;
use crate::plugins::poster;

pub const USERS: [&str; 4] = ["ann", "bob", "cy", "dee"];

pub fn export(server: &Server, flags: &[&str]) -> String {
    server.cli(&["export"]).args(flags).run().succeeded().stdout
}

pub fn restore(server: &Server, flags: &[&str], export: &str) -> Finished {
    server.cli(&["import", "all", "-"]).args(flags).stdin(export).run()
}

fn records(export: &str, kind: &str) -> Vec<Value> {
    let all = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|record| record["type"] == kind).collect()
}

/// Gives every table some rows. Returns the key of the app `chess`.
pub fn populate(server: &Server) -> String {
    server.first_party_app("site");
    let scopes = ["publish", "read", "plugins"];
    let (app, chess) = server.create_app(json!({"name": "chess", "scopes": scopes}));
    server.put(&format!("/v1/users/ann/grants/{app}"), json!({"scopes": ["publish"]})).position();
    chess.deploy(&poster("notes", "a note"));
    server.send_to("notes").expect(200);

    server.set_profile("ann", json!({"name": "Ann Quillfeather", "data": {"n": u64::MAX}}));
    server.set_profile("cy", json!({"protected": true}));
    let close = json!({"closeness": 0.625, "time": "2020-01-01T00:00:00Z"});
    server.put("/v1/users/bob/following/ann", close).expect(204);
    for (user, target) in
        [("ann", "bob"), ("cy", "ann"), ("bob", "cy"), ("dee", "bob"), ("bob", "b")]
    {
        server.follow(user, target);
    }
    server.signed_in("ann").put_empty("/v1/users/ann/following/cy").expect(202);
    server.relate("ann", "lists/close", "bob");
    server.relate("bob", "lists/bores", "ann");
    server.relate("cy", "mutes", "ann");
    server.relate("dee", "blocks", "ann");

    let details = json!({
        "foreign_id": "first", "weight": 2.5, "topics": ["go"], "expires": "2999-01-01T00:00:00Z",
        "merge": {"key": "k", "mode": "replace"}, "time": "2021-01-01T00:00:00Z",
        "audience": {"to": ["public", "feed:group"], "except": ["user:cy"]},
    });
    let first = server.say_with("ann", "of ann", details);
    server.say_to("ann", "list:close", "to a few");
    chess.say("ann", "check");
    server.retract(&server.say_with("ann", "regretted", json!({"foreign_id": "gone"})));
    server.post("/v1/ingest/status", json!({"actor": "ann", "text": "a status"})).expect(200);
    let of_bob = server.say("bob", "of bob");
    server.say_to("bob", "user:ann", "to ann");
    server.say("cy", "of cy");
    server.share("bob", &first);
    server.share("ann", &of_bob);
    server.react("ann", "like", &of_bob);
    server.react("cy", "like", &of_bob);
    server.comment("ann", &of_bob, "by ann");
    server.post("/v1/users/bob/inbox/marks", json!({"read": "all"})).expect(204);
    server.post("/v1/users/ann/inbox/marks", json!({"seen": "all"})).expect(204);
    server.react("bob", "up", &first);
    server.comment("bob", &first, "by bob");
    server.comment("cy", &of_bob, "by cy");
    server.relate("ann", "hidden", &of_bob);
    chess.key().to_owned()
}

/// All that the API shows to and about one user.
pub fn seen_by(server: &Server, user: &str) -> Value {
    let mut seen = json!({"profile": server.profile(user)});
    for name in ["following", "followers", "requests", "blocks", "mutes", "inbox"] {
        seen[name] = server.listing(user, name).items().into();
    }
    for name in ["lists", "grants"] {
        seen[name] = server.get(&format!("/v1/users/{user}/{name}")).expect(200);
    }
    seen["home"] = server.home(user).with("template", "text").items().into();
    let own = server.activities_of(user).with("viewer", user);
    for id in own.ids() {
        let comments = Feed::new(server, &format!("/v1/activities/{id}/comments"));
        seen[&id] = comments.with("viewer", user).items().into();
    }
    seen["activities"] = own.items().into();
    seen
}

/// The lines that do not tell of the export itself.
fn lasting_lines(export: &str) -> Vec<String> {
    let is_about_export = |line: &&str| line.contains("\"export\"") || line.contains("\"import\"");
    sorted(export.lines().filter(|line| !is_about_export(line)))
}

fn moves_whole(from: ServerBuilder, to: ServerBuilder) {
    let (old, folder) = (from.start(), tempfile::tempdir().unwrap());
    let key = populate(&old);
    let file = folder.path().join("all.jsonl.gz");
    old.cli(&["export"]).arg(&file).run().succeeded();
    let mut new = to.start();
    assert_eq!(new.home("bob").ids(), NOTHING);
    let import = || new.cli(&["import", "all"]).arg(&file).run().succeeded().stdout;
    import();
    assert!(import().starts_with("Imported 0 records."));
    new.catch_up();

    assert_eq!(lasting_lines(&export(&new, &[])), lasting_lines(&export(&old, &[])));
    for _ in ["as imported", "restarted"] {
        for user in USERS {
            assert_eq!(seen_by(&new, user), seen_by(&old, user), "{user}");
        }
        new.restart();
    }
    let replay = json!({"actor": "ann", "kind": "post", "foreign_id": "gone"});
    new.post("/v1/activities", replay).problem(410, "deleted");
    let last: u64 = old.say("ann", "next").parse().unwrap();
    assert_eq!(new.with_key(&key).say("ann", "next"), last.to_string());
    new.with_key(&key).get("/v1/plugins/notes").expect(200);
}

#[test]
fn everything_is_restored_as_it_was() {
    moves_whole(Server::builder(), Server::builder());
}

#[test]
fn the_embedded_store_moves_to_a_cluster_with_its_ids() {
    moves_whole(Server::builder().embedded(), Server::builder().cluster(2));
}

#[test]
fn a_cluster_moves_to_the_embedded_store() {
    moves_whole(Server::builder().cluster(1), Server::builder().embedded());
}

#[test]
fn a_users_export_holds_what_is_theirs_and_nobody_elses_secrets() {
    let server = Server::start();
    populate(&server);
    let export = export(&server, &["--user", "ann"]);
    for theirs in ["Quillfeather", "to a few", "check", "by ann", "\"gone\"", "hidden", "chess"] {
        assert!(export.contains(theirs), "{theirs} is missing from {export}");
    }
    for others in ["of bob", "to ann", "by bob", "bores", "0.625", "block", "mute", "hash", "dee"] {
        assert!(!export.contains(others), "{others} is in {export}");
    }
    assert_eq!(strings(&records(&export, "reaction").into(), "/reactor"), ["ann"]);
    assert_eq!(records(&export, "relation").len(), 5);
}

#[test]
fn only_the_user_or_a_first_party_may_export_them() {
    let server = Server::start();
    let chess = server.with_key(&populate(&server));
    let id = string(&server.get("/v1/users/ann/grants").expect(200)["items"][0]["app"]);
    server.put(&format!("/v1/users/ann/grants/{id}"), json!({"scopes": ["read"]})).position();
    chess.get("/v1/users/ann/export").problem(403, "first-party");
    server.signed_in("bob").get("/v1/users/ann/export").problem(403, "another user");
    assert!(server.signed_in("ann").get("/v1/users/ann/export").text().contains("Quill"));
    server.first_party_app("other").1.get("/v1/export").problem(403, "admin");
    server.cli(&["export", "--user", "no/body"]).run().failed("no/body");
}

#[test]
fn ids_that_are_taken_are_replaced_only_when_asked_and_alike_for_every_export() {
    let (old, new) = (Server::start(), Server::start());
    let original = old.say("ann", "of ann");
    old.share("bob", &original);
    old.react("bob", "like", &original);
    old.follow("bob", "zed");
    let (of_ann, of_bob) = (export(&old, &["--user", "ann"]), export(&old, &["--user", "bob"]));
    assert_eq!(new.say("zed", "of zed"), original);
    new.relate("zed", "blocks", "bob");

    restore(&new, &[], &of_bob).failed("--renumber");
    let output = restore(&new, &["--renumber"], &of_bob).succeeded().stdout;
    assert!(output.contains("Skipped 1: about an activity that is not here"), "{output}");
    new.say("zed", "in between");
    restore(&new, &[], &of_ann).succeeded();
    restore(&new, &[], &of_bob).succeeded();
    new.catch_up();
    assert_eq!(new.home("ann").items()[0]["counts"], json!({"like": 1, "share": 1}));
    assert_eq!(new.home("bob").items()[0]["original"]["data"]["text"], "of ann");
    assert_eq!(new.home("zed").items()[1]["counts"], json!({}));
    assert_eq!(new.listing("bob", "following").users(), NOTHING);
}

#[test]
fn an_old_export_undoes_nothing_that_happened_since() {
    let server = Server::start();
    populate(&server);
    let old = export(&server, &[]);
    server.retract(&server.home("cy").with("actor", "cy").ids()[0]);
    server.unfollow("ann", "bob");
    server.unreact("cy", "like", &server.activities_of("bob").with("kind", "post").ids()[0]);
    server.set_profile("ann", json!({"name": "Anne"}));
    let now = USERS.map(|user| seen_by(&server, user));
    assert!(restore(&server, &[], &old).succeeded().stdout.contains("deleted here since"));
    server.catch_up();
    assert_eq!(USERS.map(|user| seen_by(&server, user)), now);
}

#[test]
fn a_damaged_export_is_reported_by_line() {
    let (old, new) = (Server::start(), Server::start());
    old.say_with("ann", "careful", json!({"audience": {"to": ["public"], "except": ["user:bob"]}}));
    old.say("ann", "fine");
    let whole = export(&old, &["--user", "ann"]);
    restore(&new, &[], &whole.replacen("except", "exept", 1)).failed("line 3: ");
    new.catch_up();
    assert_eq!(new.home("ann").texts(), ["fine"]);
    restore(&new, &[], whole.trim_end().rsplit_once('\n').unwrap().0).failed("cut short");
    restore(&new, &[], "a,b\n").failed("feedloom export");
}

#[test]
fn an_export_is_of_one_moment_while_writes_go_on() {
    let server = Server::start();
    server.say_many("ann", 2_000);
    let done = std::sync::atomic::AtomicBool::new(false);
    let exports = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(std::sync::atomic::Ordering::Relaxed) {
                server.react("bob", "like", &server.say("ann", "more"));
            }
        });
        let exports = [(); 3].map(|()| server.cli(&["export"]).run());
        done.store(true, std::sync::atomic::Ordering::Relaxed);
        exports
    });
    for export in exports.map(|export| export.succeeded().stdout) {
        let ids = strings(&records(&export, "activity").into(), "/id");
        let liked = strings(&records(&export, "reaction").into(), "/activity");
        assert_eq!(records(&export, "export")[0]["last_activity"], *ids.last().unwrap());
        assert!(ids[2_000..].starts_with(&liked) && ids.len() - liked.len() <= 2_001);
    }
}

#[test]
fn a_protected_history_stays_protected_under_a_profile_that_is_already_there() {
    let (from, to) = (Server::start(), Server::start());
    from.set_profile("ann", json!({"protected": true}));
    let id = from.say("ann", "for followers");
    to.set_profile("ann", json!({"name": "Ann"}));
    restore(&to, &[], &export(&from, &["--user", "ann"])).succeeded();
    assert!(to.read(&id, Some("ann")).is_some() && to.read(&id, None).is_none());
    assert_eq!(to.profile("ann")["name"], "Ann");
}
