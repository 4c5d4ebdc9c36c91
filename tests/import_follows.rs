//! `feedloom import follows`.

use std::io::Write;

use crate::harness::*;

fn import(server: &Server, file: impl AsRef<[u8]>) -> Finished {
    let finished = server.cli(&["import", "follows", "-"]).stdin(file).run();
    server.catch_up();
    finished
}

fn following(server: &Server, user: &str) -> Vec<String> {
    sorted(server.listing(user, "following").users())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_spelling_of_an_edge_list_gives_the_same_follows() {
    let server = Server::start();
    let text = |text: &str| text.as_bytes().to_vec();
    type Save = fn(&str) -> Vec<u8>;
    let utf16: Save = |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(&str, Save); 17] = [
        ("A\tB\nA\tC\n", text),
        ("A,B\r\nA,C", text),
        ("A;B\rA;C\r", text),
        ("  A   B\n\n  A \t C \n", text),
        ("\u{feff}\"A\", \"B\"\n,\nA , C,\n", text),
        ("# A made-up graph\n# FromNodeId\tToNodeId\nA\tB\n% more\nA\tC\n", text),
        ("# From users to friends, as of May\nA B\nA C\n", text),
        ("# followee follower\nB A\nC A\n", text),
        ("Our follows\n\nFollower ID,Followee ID\nA,B\nA,C\nTotal,2\n", text),
        ("Our follows in May\nA B\nA C\n", text),
        ("Exported by,Ann\ntarget,note,user\nB,\"one,\ntwo\",A\nC,,A\n", text),
        ("user_id|follower_id\nB|A\nC|A\n", text),
        ("sep=;\nuser;following\nA;B\nA;C\n", text),
        ("left,right\nA,B\nA,C\n", text),
        ("A B 1 1700000000\nA C 0.5 1700000001\n", text),
        ("A,B\nA,C\n", |text| gzip(text.as_bytes())),
        ("\u{feff}A\tB\r\nA\tC\r\n", utf16),
    ];
    for (number, (file, save)) in files.into_iter().enumerate() {
        let [a, b, c] = [1, 2, 3].map(|user| format!("{user}{number:02}"));
        let ids = |line: &str| match line.contains(['#', 'E']) {
            true => line.to_owned(),
            false => line.replace('A', &a).replace('B', &b).replace('C', &c),
        };
        let file: String = file.split_inclusive('\n').map(ids).collect();
        let output = import(&server, save(&file)).succeeded().stdout;
        assert!(output.starts_with("Imported 2 follows."), "{file:?}: {output}");
        assert_eq!(following(&server, &a), [b, c], "{file:?}");
    }
}

#[test]
fn times_and_closeness_are_kept() {
    let server = Server::start();
    let file = "closeness;since;user;target\n0,25;2020-05-01 08:00:00+08:00;a;b\n;1600000000;a;c\n";
    import(&server, file).succeeded();
    let items = server.listing("a", "following").items();
    assert_eq!(
        strings(&json!(items), "/time"),
        ["2020-09-13T12:26:40.000Z", "2020-05-01T00:00:00.000Z"]
    );
    assert_eq!(items[1]["closeness"], 0.25);
}

#[test]
fn what_is_skipped_or_rejected_is_named_by_line_and_the_rest_goes_in() {
    let server = Server::start();
    server.follow("a", "old");
    server.relate("foe", "blocks", "a");
    let long = "x".repeat(201);
    let mut file = format!(
        "user,target,time\na,a\na,old\na,foe\na\na,b,01/02/2024\n\"a,c\na,{long}\na,1.2E+17\na,\"d\"\n"
    )
    .into_bytes();
    file.extend(b"a,caf\xe9\na,e,2024-01-02 10:00\n#N/A,f\n");
    let Finished { stdout, stderr, .. } = import(&server, file).failed("rejected 8");
    assert_eq!(following(&server, "a"), ["d", "old"]);
    for skipped in ["themselves (line 2)", "already there (line 3)", "block (line 4)"] {
        assert!(stdout.contains(skipped), "{stdout}");
    }
    let causes = ["two ids", "not a time", "quote", "limit of 200", "as a number"];
    for (line, cause) in
        (5..).zip(causes).chain([(11, "UTF-8"), (12, "--utc-offset"), (13, "spreadsheet")])
    {
        let start = format!("line {line}: ");
        assert!(stderr.lines().any(|l| l.starts_with(&start) && l.contains(cause)), "{stderr}");
    }
}

#[test]
fn a_file_that_holds_no_edge_list_is_refused_with_the_cause() {
    let server = Server::start();
    import(&server, "").failed("holds no follows");
    import(&server, "one\ntwo\n").failed("two ids");
    import(&server, b"PK\x03\x04rest").failed("save it as CSV");
    import(&server, &gzip(&b"a,b\n".repeat(100))[..20]).failed("cannot read line");
    server.cli(&["import", "follows", "absent.csv"]).run().failed("absent.csv");
    let stranger = server.cli(&["import", "follows", "-"]).env("FEEDLOOM_KEY", "wrong");
    stranger.stdin("a,b\n").run().failed("401");
}

#[test]
fn a_third_party_imports_only_for_those_it_may_act_for() {
    let server = Server::start();
    let (_, app) = server.create_app(json!({"name": "x", "scopes": ["graph"], "prefix": "x:"}));
    server.set_profile("shy", json!({"protected": true}));
    let rows = [("x:1", "b"), ("a", "b"), ("x:1", "shy")];
    let items = rows.map(|(user, target)| json!({"user": user, "target": target}));
    let answer = app.post("/v1/import/follows", json!({"items": items})).expect(200);
    assert_eq!([&answer["items"][0], &answer["items"][2]], ["added", "requested"]);
    assert!(string(&answer["items"][1]["rejected"]).contains("has not granted"));
    server.signed_in("a").post("/v1/import/follows", json!({"items": []})).problem(403, "token");
}

#[test]
fn the_start_of_a_real_graph_imports_as_it_is() {
    use std::io::BufRead;
    let Some(path) = shared_data("graph/soc-Slashdot0902.txt.gz") else { return };
    let graph = flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap());
    let lines = std::io::BufReader::new(graph).split(b'\n').take(25_000);
    let lines: Vec<_> = lines.map(|line| String::from_utf8(line.unwrap()).unwrap()).collect();
    let server = Server::start();
    import(&server, lines.join("\n")).succeeded();
    let edges = lines.iter().filter_map(|line| line.trim().split_once('\t'));
    let followers = edges.filter(|(user, target)| *target == "0" && user != target).count();
    assert!(followers > 100);
    assert_eq!(server.profile("0")["counts"]["followers"], followers);
}
