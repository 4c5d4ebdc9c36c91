//! `feedloom import activities`.

use crate::harness::*;

fn import(server: &Server, flags: &[&str], file: impl AsRef<[u8]>) -> Finished {
    let finished = server.cli(&["import", "activities", "-"]).args(flags).stdin(file).run();
    server.catch_up();
    finished
}

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

fn named(server: &Server, actor: &str, foreign_id: &str) -> Value {
    let path = format!("/v1/activities?actor={actor}&foreign_id={foreign_id}&viewer={actor}");
    server.get(&path).expect(200)
}

#[test]
fn every_spelling_of_a_file_gives_the_same_activity() {
    let server = Server::start();
    let files = [
        r#"{"actor":"WHO","kind":"post","foreign_id":"17","time":"2020-05-01T08:00:00Z","weight":1.5,"topics":["a","b"],"audience":{"to":["followers"],"except":["user:x"]},"data":{"text":"Hé, \"you\"\nthere"}}"#,
        "\u{feff}// ours\r\n\r\n{\"id\":17,\"kind\":\"post\",\"actor\":\"WHO\",\"time\":1588320000,\"merge\":null,\"weight\":15e-1,\"topics\":[\"a\",\"b\"],\"audience\":{\"to\":[\"followers\"],\"except\":[\"user:x\"]},\"data\":{\"text\":\"H\\u00e9, \\\"you\\\"\\nthere\"}},\r\n",
        "actor,kind,foreign_id,time,weight,topics,to,except,text\nWHO,post,17,2020-05-01T08:00:00Z,1.5,\"a,b\",followers,user:x,\"Hé, \"\"you\"\"\nthere\"\n",
        "Posts\n\nData.text ;Audience Except;Audience;Topics;Weight;Created At;ID;Verb;Actor;\r\n\"Hé, \"\"you\"\"\nthere\"; user:x; followers;a|b;1,5;2020-05-01 10:00:00+02;17;post;WHO;\r\n;;;\r\nTotal;;;;1,5;;;;\r\n",
        "actor\tkind\tid\ttime\tweight\ttopics\taudience\tdata\nWHO\tpost\t17\t1588320000000\t1.5\t[\"a\",\"b\"]\t{\"to\":[\"followers\"],\"except\":[\"user:x\"]}\t{\"text\": \"Hé, \\\"you\\\"\\nthere\"}",
    ];
    for (number, file) in files.into_iter().enumerate() {
        let actor = format!("u{number}");
        let output = import(&server, &[], file.replace("WHO", &actor)).succeeded().stdout;
        assert!(output.starts_with("Imported 1 activity."), "{file}: {output}");
        let activity = named(&server, &actor, "17");
        let expected = json!({
            "id": activity["id"], "actor": actor, "kind": "post", "foreign_id": "17",
            "time": "2020-05-01T08:00:00.000Z", "weight": 1.5, "topics": ["a", "b"],
            "audience": {"to": ["followers"], "except": ["user:x"]},
            "data": {"text": "Hé, \"you\"\nthere"},
        });
        assert_eq!(activity, expected, "{file}");
    }
}

#[test]
fn a_bad_row_is_named_and_leaves_nothing_while_the_rest_go_in() {
    let server = Server::start();
    let post = |actor: &str, more| merged(json!({"actor": actor, "kind": "post"}), more);
    let bad = [
        (json!({"audiance": {"to": ["friends"]}}), "audiance"),
        (json!({"time": "2020-01-01T10:00:00"}), "ambiguous"),
        (json!({"weight": 11}), "weight"),
        (json!({"kind": "blog.post"}), "plugin"),
        (json!({"refers_to": "nowhere"}), "refers_to"),
        (json!({"data": {"text": "x".repeat(65_520)}}), "64 KiB"),
    ];
    let rows = bad.iter().map(|(more, _)| post("bad", more.clone()));
    let file = lines(rows) + "{oops\n" + &lines([post("good", json!({}))]);
    let stderr = import(&server, &[], file).failed("rejected 7").stderr;
    for (line, cause) in (1..).zip(bad.iter().map(|(_, cause)| *cause).chain(["JSON"])) {
        let start = format!("line {line}: ");
        assert!(stderr.lines().any(|l| l.starts_with(&start) && l.contains(cause)), "{stderr}");
    }
    assert_eq!(server.profile("good")["counts"]["activities"], 1);
    server.get("/v1/users/bad").problem(404, "mentioned");
}

#[test]
fn an_unknown_column_is_neither_published_nor_dropped_unasked() {
    let server = Server::start();
    let file = "actor,kind,id,time,Mood,email\na,post,1,2020-05-01 08:00,glad,a@example.com\n";
    import(&server, &[], file).failed("Mood,email");
    import(&server, &["--keep", "mood", "--ignore", "email", "--utc-offset", "-02:00"], file)
        .succeeded();
    let activity = named(&server, "a", "1");
    assert_eq!(activity["data"], json!({"Mood": "glad"}));
    assert_eq!(activity["time"], "2020-05-01T10:00:00.000Z");
    import(&server, &[], "actor,kind,text,to\na,post,cut short\n").failed("3 cells");
    import(&server, &[], "[{\"actor\":\"a\"}]").failed("jq");
    import(&server, &[], "who,what\na,post\n").failed("`actor` and `kind`");
}

#[test]
fn importing_again_repeats_and_revives_nothing_even_without_ids() {
    let server = Server::start();
    let start = "actor,kind,text\na,post,twice\na,post,twice\na,post,regretted\n";
    import(&server, &[], start).succeeded();
    server.retract(&server.home("a").ids()[0]);
    let longer = start.replace("text\n", "text\na,post,inserted\n") + "a,post,twice\n";
    let output = import(&server, &[], longer).succeeded().stdout;
    assert!(output.contains("deleted here since (line 5)"), "{output}");
    assert_eq!(sorted(server.home("a").texts()), ["inserted", "twice", "twice", "twice"]);
}

#[test]
fn an_import_that_a_crash_cut_short_is_finished_by_running_it_again() {
    let mut server = Server::start();
    let file = lines((0..12_000).map(|n| json!({"actor": "a", "kind": "post", "data": {"n": n}})));
    let mut first = server.cli(&["import", "activities", "-"]).stdin(&file).spawn();
    wait_until("the first batch", || server.get("/v1/users/a").status == 200);
    server.kill();
    first.wait();
    server.start_again();
    import(&server, &[], file).succeeded();
    assert_eq!(server.profile("a")["counts"]["activities"], 12_000);
}

#[test]
fn an_import_waits_for_a_server_that_is_behind() {
    let server = Server::builder().set("max-lag", 1).start();
    server.pause_fanout();
    let unsynced = server.unsynced();
    unsynced.say("a", "first");
    let answered = || unsynced.metric("feedloom_request_seconds_count{kind=\"write\"");
    let before = answered();
    let file = "actor,kind,text\na,post,second\n";
    let mut import = server.cli(&["import", "activities", "-"]).stdin(file).spawn();
    wait_until("a retry", || answered() >= before + 2.0);
    server.resume_fanout();
    assert!(import.wait().success(), "{}", import.stderr());
    assert_eq!(server.home("a").texts(), ["second", "first"]);
}

#[test]
fn shares_find_originals_that_come_later_in_the_file() {
    let server = Server::start();
    import(&server, &[], "actor,kind,id\nz,post,earlier\n").succeeded();
    let file = "actor,kind,id,refers_to,refers_to.actor\n\
                d,share,4,3,\nc,share,3,2,b\nb,share,2,8,\ne,share,5,earlier,\nf,share,6,twin,\n\
                g,share,7,twin,y\na,post,8,,\nx,post,twin,,\ny,post,twin,,\n";
    import(&server, &[], file).failed("line 6: `refers_to` is ambiguous");
    let original = string(&named(&server, "a", "8")["id"]);
    for (actor, id) in [("b", "2"), ("c", "3"), ("d", "4")] {
        assert_eq!(named(&server, actor, id)["refers_to"], original);
    }
    assert_eq!(named(&server, "e", "5")["refers_to"], named(&server, "z", "earlier")["id"]);
    assert_eq!(named(&server, "g", "7")["refers_to"], named(&server, "y", "twin")["id"]);
    let counts = server.get(&format!("/v1/counts?ids={original}")).expect(200);
    assert_eq!(counts["items"][&original], json!({"share": 3}));
}
