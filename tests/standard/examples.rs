//! Each example is built as its README says, deployed and used.

use super::*;

fn deploy(server: &Server, name: &str) {
    let folder = repository().join("examples/plugins").join(name);
    let (tool, arguments) = match folder.join("Makefile").exists() {
        true => ("make", &[][..]),
        false => (env!("CARGO_BIN_EXE_feedloom"), &["plugin", "build"][..]),
    };
    // Not through the harness, whose patience a first build of the SDK can outlast.
    let build = Command::new(tool).args(arguments).current_dir(&folder).output().unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    server
        .cli(&["plugin", "deploy", &format!("{name}.wasm")])
        .current_dir(&folder)
        .run()
        .succeeded();
}

#[test]
fn the_game_shows_invitations_only_to_those_who_installed_it() {
    let server = Server::start();
    deploy(&server, "game");
    let (app, _) = server.create_app(json!({"name": "game", "scopes": ["publish"]}));
    let grant =
        server.put(&format!("/v1/users/player/grants/{app}"), json!({"scopes": ["publish"]}));
    assert!(grant.status < 300, "{grant:?}");
    server.follow("player", "ann");
    server.follow("other", "ann");
    ingested(&server, "game", json!({"event": "win", "player": "ann", "score": 9}));
    ingested(&server, "game", json!({"event": "invite", "player": "ann", "table": "table 4"}));

    let both =
        ["ann is looking for players: There is a seat at table 4.", "ann won a game: 9 points"];
    assert_eq!(rendered(&server.home("player"), "text"), both);
    assert_eq!(rendered(&server.home("ann"), "text"), both);
    assert!(rendered(&server.home("player"), "web")[0].contains("fl-game"));
    for view in ["latest", "top"] {
        assert_eq!(server.home("other").with("view", view).texts(), ["9 points"]);
    }
}

#[test]
fn the_keyword_view_drops_the_operators_and_the_readers_words() {
    let server = Server::start();
    deploy(&server, "keywords");
    server.follow("a", "b");
    for text in ["Spoiler: it sinks", "Golf today", "Tea"] {
        server.say("b", text);
    }
    let quiet = server.home("a").with("view", "quiet");
    assert_eq!(quiet.texts(), ["Tea", "Golf today"]);
    server.set_profile("a", json!({"data": {"muted_words": ["golf"]}}));
    server.put("/v1/plugins/keywords/settings", json!({"muted": ["tea"]})).expect(200);
    assert_eq!(quiet.texts(), ["Spoiler: it sinks"]);
}

#[test]
fn the_catchup_view_has_one_item_for_each_person_closest_first() {
    let server = Server::start();
    deploy(&server, "catchup");
    server.put("/v1/users/a/following/partner", json!({"closeness": 1})).expect(204);
    server.follow("a", "b");
    let close = server.say("partner", "morning");
    let chatter = server.say_many("b", 3);
    server.say("a", "my own");
    let items = server.home("a").with("view", "catchup").items();
    assert_eq!(items.iter().map(member_ids).collect::<Vec<_>>(), [vec![close], chatter]);
}

#[test]
fn the_plugin_in_c_normalizes_ranks_and_renders() {
    let server = Server::start();
    deploy(&server, "memo");
    let text = format!("{MARKUP}\n{}", "é".repeat(200));
    assert_eq!(ingested(&server, "memo?actor=a", &text)[0]["data"], json!({"text": text}));
    assert_eq!(rendered(&server.home("a"), "text"), [format!("Memo from a: {text}")]);
    ingest(&server, "memo", "x").problem(422, "?actor=ID");
    ingest(&server, "memo?actor=a", *b"caf\xe9").problem(422, "UTF-8");
    ingest(&server, "memo?actor=a", "x".repeat(1 << 20)).problem(422, "2,000 bytes");

    for weight in [3, 9, 2] {
        server.say_with("b", &weight.to_string(), json!({"weight": weight}));
    }
    assert_eq!(server.home("b").with("view", "weightiest").texts(), ["9", "3", "2"]);
}
