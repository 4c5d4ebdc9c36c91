use std::sync::atomic::{AtomicBool, Ordering};

use feedloom_proto::Kept;

use super::{guest::CRASH, *};

fn roll_back(client: &Client, name: &str) -> Reply {
    client.post(&format!("/v1/plugins/{name}/rollback"), Value::Null)
}

#[test]
fn new_templates_apply_to_old_activities_and_rollback_walks_back() {
    let mut server = Server::builder().nodes_if_clustered(2).start();
    assert_eq!(server.deploy(&poster("notes", "one"))["live"], 1);
    server.send_to("notes").expect(200);
    assert_eq!(server.lines("b"), ["one"]);
    server.deploy(&poster("notes", "two"));
    assert_eq!(server.deploy(&poster("notes", "three"))["live"], 3);
    assert_eq!(server.upload("", poster("notes", "three").wasm()).expect(200)["live"], 3);
    server.kill_and_restart();
    for expected in ["three", "two"] {
        server.each_node().iter().for_each(|node| assert_eq!(node.lines("b"), [expected]));
        roll_back(&server, "notes").expect(200);
    }
    assert_eq!(server.lines("b"), ["one"]);
    roll_back(&server, "notes").problem(409, "no earlier version");

    server.patch("/v1/plugins/notes", json!({"live": 3})).expect(200);
    assert_eq!(server.lines("b"), ["three"]);
    server.patch("/v1/plugins/notes", json!({"live": 9})).problem(422, "no version 9");
}

#[test]
fn no_request_fails_while_versions_change() {
    let server = Server::builder().nodes_if_clustered(2).start();
    let version = |n: usize| {
        poster("notes", &format!("v{n}")).answers("filter", "", &Kept { indexes: vec![0] })
    };
    server.deploy(&version(0));
    server.send_to("notes").expect(200);
    let done = AtomicBool::new(false);
    in_parallel(4, |thread| {
        if thread == 0 {
            let statuses: Vec<_> =
                (1..8).map(|n| server.upload("", version(n).wasm()).status).collect();
            done.store(true, Ordering::SeqCst);
            assert_eq!(statuses, [201; 7]);
        }
        while !done.load(Ordering::SeqCst) {
            server.send_to("notes").expect(200);
            let page = server
                .home("b")
                .with("view", "notes")
                .with("template", "text")
                .with("limit", 1)
                .page();
            assert!(string(&page.items()[0]["rendered"]).starts_with('v'), "{page:?}");
        }
    });
}

#[test]
fn settings_overlay_the_defaults_and_slips_are_refused() {
    let server = Server::start();
    let defaults = "settings = { word = 'plain', times = 1 }";
    server.deploy(&poster("notes", "{{ settings.word }} {{ settings.times }}").manifest(defaults));
    server.send_to("notes").expect(200);
    assert_eq!(server.lines("b"), ["plain 1"]);
    let configure = |settings| server.put("/v1/plugins/notes/settings", settings);
    configure(json!({"word": "fancy"})).expect(200);
    assert_eq!(server.lines("b"), ["fancy 1"]);
    configure(json!({"wrod": "x"})).problem(422, "no setting `wrod`");
    configure(json!({"times": "2"})).problem(422, "same type");
    server.deploy(&poster("notes", "{{ settings.word }}!").manifest(defaults));
    assert_eq!(server.lines("b"), ["fancy!"]);
    configure(json!({})).expect(200);
    assert_eq!(server.lines("b"), ["plain!"]);
}

#[test]
fn activities_outlive_their_plugin() {
    let server = Server::start();
    server.deploy(&poster("notes", "own"));
    server.send_to("notes").expect(200);
    let reads_by_the_fallback = || {
        let lines = server.lines("b");
        assert!(lines.len() == 1 && lines[0].contains("notes post"), "{lines:?}");
        server.send_to("notes").problem(404, "notes");
    };
    server.patch("/v1/plugins/notes", json!({"enabled": false})).expect(200);
    reads_by_the_fallback();
    server.patch("/v1/plugins/notes", json!({"enabled": true})).expect(200);
    assert_eq!(server.lines("b"), ["own"]);
    server.delete("/v1/plugins/notes").expect(204);
    reads_by_the_fallback();
    server.get("/v1/plugins/notes").problem(404, "notes");
    assert_eq!(server.deploy(&poster("notes", "own"))["live"], 2);
}

#[test]
fn a_replaced_standard_plugin_stays_replaced_until_it_is_restored() {
    let mut server = Server::start();
    let standard = server.plugin("status");
    assert_eq!(standard["live"], 0);
    server.deploy(&poster("status", "ours"));
    server.send_to("status").expect(200);
    server.restart();
    assert_eq!(server.lines("b"), ["ours"]);
    assert_eq!(roll_back(&server, "status").expect(200)["kinds"], standard["kinds"]);
    server.delete("/v1/plugins/status").expect(204);
    assert_eq!(server.patch("/v1/plugins/status", json!({"live": 0})).expect(200)["live"], 0);
}

#[test]
fn the_default_view_cannot_be_taken_away() {
    let server = Server::start();
    server.delete("/v1/plugins/timeline").problem(409, "default view");
    server.patch("/v1/plugins/timeline", json!({"enabled": false})).problem(409, "default view");
    server.upload("", Guest::new("timeline").wasm()).problem(409, "latest");
    server.deploy(&Guest::new("timeline").manifest("[views.latest]"));
}

#[test]
fn a_canary_serves_a_stable_share_until_it_is_promoted() {
    let server = Server::builder().nodes_if_clustered(2).start();
    server.upload("?canary=10", poster("notes", "old").wasm()).problem(409, "live version");
    server.deploy(&poster("notes", "old"));
    server.send_to("notes").expect(200);
    let readers: Vec<_> = (0..40).map(|n| format!("reader-{n}")).collect();
    readers.iter().for_each(|reader| server.follow(reader, "b"));
    let on_canary =
        || -> Vec<_> { readers.iter().filter(|it| server.lines(it) == ["new"]).collect() };

    server.upload("?canary=0", poster("notes", "new").wasm()).problem(422, "1 to 100");
    let deployed = server.upload("?canary=25", poster("notes", "new").wasm()).expect(201);
    assert_eq!(deployed["canary"], json!({"version": 2, "percent": 25}));
    let few = on_canary();
    assert!((3..20).contains(&few.len()), "{few:?}");
    assert_eq!(on_canary(), few);
    server.put("/v1/plugins/notes/canary", json!({"percent": 75})).expect(200);
    let many = on_canary();
    assert!(many.len() > 20 && many.len() < 40 && few.iter().all(|reader| many.contains(reader)));
    server.post("/v1/plugins/notes/promote", Value::Null).expect(200);
    assert_eq!(on_canary().len(), 40);
}

#[test]
fn a_failing_version_is_rolled_back_on_every_node() {
    let server = Server::builder().nodes_if_clustered(2).start();
    server.deploy(&poster("notes", "good"));
    for (rest, body) in [("", CRASH), ("?canary=100", guest::LOOP)] {
        server.upload(rest, poster_after("notes", body).wasm()).expect(201);
        for node in server.each_node() {
            wait_until("the good version is back", || node.send_to("notes").status == 200);
        }
        let plugin = server.on_node(0).plugin("notes");
        assert_eq!((&plugin["live"], &plugin["canary"]), (&json!(1), &Value::Null));
        let reason = &plugin["versions"].as_array().unwrap().last().unwrap()["withdrawn"];
        assert!(string(reason).contains("normalize"));
    }
}

#[test]
fn rejecting_input_is_no_failure() {
    let server = Server::builder().embedded().start();
    let rejection = Normalized { actions: vec![], rejection: Some("not today".into()) };
    for name in ["strict", "broken"] {
        server.deploy(&poster(name, "good"));
    }
    server.deploy(&Guest::new("strict").answers("normalize", "", &rejection));
    server.deploy(&poster_after("broken", CRASH));
    for _ in 0..30 {
        server.send_to("strict").problem(422, "not today");
    }
    // One sweep judges every plugin, so this one's rollback shows that the other was judged.
    wait_until("the broken plugin is rolled back", || server.send_to("broken").status == 200);
    assert_eq!(server.plugin("strict")["live"], 2);
}
