//! `feedloom plugin …`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::{guest::LOOP, *};

/// A folder with a built plugin and one payload.
fn project(guest: &Guest) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("built.wasm"), guest.wasm()).unwrap();
    fs::create_dir(folder.path().join("fixtures")).unwrap();
    fs::write(folder.path().join("fixtures/one.json"), "{}").unwrap();
    folder
}

fn tool(folder: &Path, args: &[&str]) -> Cli {
    feedloom(&["plugin"]).args(args).current_dir(folder).env("FEEDLOOM_CODE_CACHE", code_cache())
}

#[test]
fn the_tutorial_ends_with_a_rendered_item_from_a_live_server() {
    let server = Server::start();
    let page = fs::read_to_string(repository().join("docs/plugins.md")).unwrap();
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (installed, empty) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::copy(env!("CARGO_BIN_EXE_feedloom"), installed.path().join("feedloom")).unwrap();
    let run = |script: &str| {
        let output = Command::new("bash")
            .args(["-euc", script])
            .current_dir(&empty)
            .env("PATH", format!("{}:{}", installed.path().display(), env::var("PATH").unwrap()))
            .envs([("FEEDLOOM_URL", server.url().as_str()), ("FEEDLOOM_KEY", server.key())])
            // Caches, so that later runs compile only the plugin itself.
            .env("FEEDLOOM_CODE_CACHE", code_cache())
            .env("CARGO_TARGET_DIR", code_cache().with_file_name("tutorial"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let output = run(&blocks.collect::<String>());
    let page: Value =
        serde_json::from_str(&output[output.rfind(r#"{"items":"#).unwrap()..]).unwrap();
    assert!(string(&page["items"][0]["rendered"]).contains("ran a marathon"), "{page}");

    let logs = run(r#"cd running
        sed -i.old 's/reject!("`km`.*/panic!("backwards");/' src/lib.rs
        feedloom plugin deploy
        curl -s "$FEEDLOOM_URL/v1/ingest/running" -H "Authorization: Bearer $FEEDLOOM_KEY" \
          -H 'Content-Type: application/json' -d '{"runner": "ann", "km": -1}' > /dev/null
        feedloom plugin logs running"#);
    assert!(logs.contains("src/lib.rs:16") && logs.contains("backwards"), "{logs}");
}

#[test]
fn new_refuses_a_bad_name_and_overwrites_nothing() {
    let folder = project(&Guest::new("probe"));
    tool(folder.path(), &["new", "../Up"]).run().failed("must start with a-z");
    tool(folder.path(), &["new", "fixtures"]).run().failed("already exists");
    tool(folder.path(), &["build"]).run().failed("feedloom plugin new");
}

#[test]
fn build_says_how_to_get_the_wasm_target() {
    let folder = tempfile::tempdir().unwrap();
    tool(folder.path(), &["new", "notes"]).run().succeeded();
    // A toolchain that names a library folder which is not there.
    let rustc = folder.path().join("rustc");
    std::os::unix::fs::symlink("/bin/echo", rustc).unwrap();
    let build = tool(&folder.path().join("notes"), &["build"]).env("PATH", folder.path());
    build.run().failed("rustup target add wasm32-unknown-unknown");
}

#[test]
fn test_compares_with_snapshots_under_the_servers_limits() {
    let folder = project(&poster("notes", "old"));
    let test = |guest: Guest, more: &[&str]| {
        fs::write(folder.path().join("built.wasm"), guest.wasm()).unwrap();
        tool(folder.path(), &["test", "--wasm", "built.wasm"]).args(more).run()
    };
    assert!(test(poster("notes", "old"), &[]).succeeded().stdout.contains("saved"));
    let passed = test(poster("notes", "old"), &[]).succeeded().stdout;
    assert!(
        passed.contains("ok ") && passed.contains(" of 50,0") && passed.contains("32.00 MiB"),
        "{passed}"
    );
    let changed = test(poster("notes", "new"), &[]).failed("1 of 1").stdout;
    assert!(changed.lines().any(|line| line.starts_with('+') && line.contains("new")), "{changed}");
    test(poster("notes", "new"), &["--update"]).succeeded();
    test(poster("notes", "new"), &[]).succeeded();
    assert!(
        test(poster_after("notes", LOOP), &["--update"]).failed("1 of 1").stdout.contains("fuel")
    );
    test(Guest::new("notes").import("env", "now"), &[]).failed("env.now");
}

#[test]
fn test_gives_a_window_to_the_read_hooks() {
    let folder = tempfile::tempdir().unwrap();
    let page = fs::read_to_string(repository().join("docs/plugins.md")).unwrap();
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let older = "[[candidates]]\nactor = 'cy'\nkind = 'post'\nminutes_old = 5000";
    fs::write(folder.path().join("top.window.toml"), format!("{example}{older}")).unwrap();
    let test = tool(folder.path(), &["test", "--fixtures", ".", "--wasm"]);
    test.arg(repository().join("host/wasm/timeline.wasm")).run().succeeded();
    let snapshot = fs::read_to_string(folder.path().join("top.window.toml.snap")).unwrap();
    let scores = &serde_json::from_str::<Value>(&snapshot).unwrap()["scores"];
    assert!(scores[0].as_f64().unwrap() > scores[1].as_f64().unwrap(), "{snapshot}");
}

#[test]
fn the_remote_commands_take_a_version_from_canary_to_rollback() {
    let server = Server::start();
    let folder = project(&poster("notes", "new"));
    let plugin = |args: &[&str]| server.cli(&["plugin"]).args(args).current_dir(&folder).run();
    server.deploy(&poster("notes", "old"));
    server.send_to("notes").expect(200);

    let replayed = plugin(&["replay", "built.wasm"]).succeeded().stdout;
    assert!(replayed.contains("1 of 1") && replayed.contains(r#""text": "new""#), "{replayed}");
    plugin(&["deploy", "built.wasm", "--canary", "10"]).succeeded();
    let listed = plugin(&["list"]).succeeded().stdout;
    assert!(
        listed.lines().any(|line| line.starts_with("notes") && line.contains("10%")),
        "{listed}"
    );
    plugin(&["promote", "notes"]).succeeded();
    assert_eq!(server.lines("b"), ["new"]);
    plugin(&["rollback", "notes"]).succeeded();
    assert_eq!(server.lines("b"), ["old"]);
    plugin(&["rollback", "notes"]).failed("no earlier version");
    plugin(&["deploy", "fixtures/one.json"]).failed("not a WebAssembly module");
}
