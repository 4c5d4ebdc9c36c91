//! What readers and senders see of a plugin that misbehaves. The limits themselves
//! are tested in the library.

use feedloom_proto::{Audience, Kept, Scores};

use super::{
    guest::{CRASH, INPUT, LOOP},
    *,
};

#[test]
fn a_forbidden_import_or_wrong_abi_is_refused_with_the_fix() {
    let server = Server::start();
    let importing = Guest::new("probe").import("wasi_snapshot_preview1", "clock_time_get");
    let problem = server.upload("", importing.wasm()).problem(422, "clock_time_get");
    assert!(string(&problem["detail"]).contains("wasm32-unknown-unknown"));
    server.upload("", Guest::new("probe").abi("2").wasm()).problem(422, "ABI version 2");
    server
        .upload("", Guest::new("probe").item("(func (result i32))").wasm())
        .problem(422, "type mismatch");
    server.upload("", poster("probe", "{% if %}").wasm()).problem(422, "text.txt");
    server.upload("", b"#!/bin/sh".to_vec()).problem(422, "not a WebAssembly module");
    server.get("/v1/plugins/probe").problem(404, "probe");
}

#[test]
fn a_module_that_is_slow_to_compile_is_refused() {
    let server = Server::builder().set("compile-seconds", 1).start();
    server.deploy(&poster("quick", "x"));
    let function =
        format!("(func (local i32) {})", "(loop (br_if 0 (local.get 0)))".repeat(20_000));
    let slow = Guest::new("slow").item(&function.repeat(5));
    server.upload("", slow.wasm()).problem(422, "more than 1 s");
    server.send_to("quick").expect(200);
}

#[test]
fn a_crash_fails_one_call_and_the_next_works() {
    let server = Server::builder().embedded().start();
    // The third byte of a submission is the first of its body.
    let on_arrays = format!(
        "(if (i32.eq (i32.load8_u (i32.const {})) (i32.const 91)) (then {CRASH}))",
        INPUT + 2
    );
    server.deploy(&poster_after("probe", &on_arrays));
    for _ in 0..3 {
        let problem = server.post("/v1/ingest/probe", json!([])).json();
        assert_eq!(problem["code"], "plugin_failed");
        server.send_to("probe").expect(200);
    }
    assert_eq!(server.home("b").ids().len(), 3);
    let series = r#"{plugin="probe",hook="normalize""#;
    assert_eq!(server.metric(&format!("feedloom_plugin_calls_total{series}")), 6.0);
    assert_eq!(
        server.metric(&format!(r#"feedloom_plugin_failures_total{series},fault="trap""#)),
        3.0
    );
    assert!(server.metric(&format!("feedloom_plugin_fuel_total{series}")) > 0.0);
}

#[test]
fn a_failing_filter_answers_promptly_and_reveals_nothing() {
    let server = Server::start();
    server.deploy(&poster("probe", "x").manifest("business.filter = true").hook("filter", LOOP));
    server.send_to("probe").expect(200);
    let plain = server.say("b", "plain");
    let page = server.home("b").page();
    assert_eq!(page.ids(), [plain]);
    assert_eq!(page.0["degraded"], json!([{"plugin": "probe", "hook": "filter"}]));

    server.deploy(&Guest::new("sieve").answers("filter", "", &Kept { indexes: vec![99] }));
    server.home("b").with("view", "sieve").reply().problem(503, "sieve");
}

#[test]
fn what_a_business_withholds_is_not_shown_through_a_share() {
    let server = Server::start();
    let keeping = |indexes| {
        let guest = poster("probe", "x").manifest("business.filter = true");
        guest.answers("filter", "", &Kept { indexes })
    };
    server.deploy(&keeping(vec![0]));
    let original = string(&server.send_to("probe").expect(200)["items"][0]["id"]);
    let (share, plain) = (server.share("a", &original), server.say("a", "plain"));
    assert_eq!(server.home("a").ids(), [plain.as_str(), &share]);

    server.deploy(&keeping(vec![]));
    assert_eq!(server.home("a").ids(), [plain]);
}

#[test]
fn a_failing_merge_or_rank_leaves_the_feed_newest_first() {
    let server = Server::start();
    let ids = [0, 1].map(|_| server.say_with("b", "x", json!({"merge": {"key": "k"}})));
    let scores = Scores { scores: vec![0.0, f32::NAN] };
    server.deploy(&Guest::new("probe").hook("merge", CRASH).answers("rank", "", &scores));
    let page = server.home("b").with("view", "probe").page();
    assert_eq!(strings(&page.0["items"], "/activity/id"), [ids[1].as_str(), &ids[0]]);
    assert_eq!(strings(&page.0["degraded"], "/hook"), ["merge", "rank"]);
}

#[test]
fn a_plugin_forges_no_kind_actor_or_audience() {
    let server = Server::start();
    let app =
        json!({"name": "game", "scopes": ["publish"], "prefix": "game:", "plugins": ["probe"]});
    let (_, game) = server.create_app(app);
    let send = |activity, query: &str| {
        server.deploy(&Guest::new("probe").answers("normalize", "", &publishing(activity)));
        game.post(&format!("/v1/ingest/probe{query}"), json!({}))
    };
    let own = Activity { actor: "game:news".into(), ..post("probe") };
    let forged_kind = Activity { kind: "status.update".into(), ..own.clone() };
    assert_eq!(send(forged_kind, "").json()["code"], "plugin_failed");
    assert_eq!(send(post("probe"), "").status, 403, "the app may not act for b");
    assert_eq!(server.home("b").ids(), NOTHING);

    let public = Some(Audience { to: vec!["public".into()], except: vec![] });
    let _narrowed_or_refused = send(Activity { audience: public, ..own.clone() }, "?to=user:ann");
    assert_eq!(server.activities_of("game:news").ids(), NOTHING);
    send(own, "").expect(200);
    assert_eq!(server.activities_of("game:news").ids().len(), 1);
}

#[test]
fn a_plugin_cannot_retract_or_overwrite_anothers_activity() {
    let server = Server::start();
    let id = server.say_with("b", "mine", json!({"foreign_id": "f"}));
    let name = feedloom_proto::ForeignName { actor: Some("b".into()), foreign_id: "f".into() };
    let retraction = vec![Action { action: Some(action::Action::Retract(name)) }];
    let overwrite =
        Activity { foreign_id: Some("f".into()), data: Some("{}".into()), ..post("probe") };
    for answer in [Normalized { actions: retraction, rejection: None }, publishing(overwrite)] {
        server.deploy(&Guest::new("probe").answers("normalize", "", &answer));
        assert!(server.send_to("probe").status < 500);
        assert_eq!(server.read(&id, None).unwrap()["data"]["text"], "mine");
    }
}

#[test]
fn a_template_emits_no_script_and_a_failing_one_falls_back() {
    let server = Server::start();
    let hostile = poster("probe", "{{ throw(message='no') }}")
        .template("web.html", r#"<p onclick="x()">hi<script>x()</script></p>"#);
    server.deploy(&hostile);
    server.send_to("probe").expect(200);
    assert_eq!(server.home("b").with("template", "web").items()[0]["rendered"], "<p>hi</p>");
    assert!(server.lines("b")[0].contains("probe post"));
}
