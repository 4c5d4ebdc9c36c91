//! `feedloom serve` as an operator meets it: settings, the admin key, the folder and shutdown.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::harness::*;

/// `serve` in `folder`, with no admin key and no `--data`.
fn serve(folder: &Path) -> Cli {
    let command = feedloom(&["serve", "--listen", "127.0.0.1:0", "--code-cache"]);
    command.arg(code_cache()).current_dir(folder)
}

fn started(command: Cli) -> (Process, String) {
    let mut process = command.spawn();
    let url = process.wait_for_line("Feedloom is listening on ");
    (process, url)
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("feedloom.toml"), "data = \"by-file\"\n").unwrap();
    let by_file = || serve(folder.path()).args(["--config", "feedloom.toml"]);
    let by_variable = || by_file().env("FEEDLOOM_DATA", "by-variable");
    for (command, data) in [
        (by_variable().args(["--data", "by-flag"]), "by-flag"),
        (by_variable(), "by-variable"),
        (by_file(), "by-file"),
    ] {
        assert!(!folder.path().join(data).exists(), "{data} was used too early");
        started(command);
        assert!(folder.path().join(data).join("feedloom.db").exists(), "{data} was not used");
    }
}

#[test]
fn a_bad_setting_stops_the_start_and_is_named() {
    let folder = TempDir::new().unwrap();
    let serve = || serve(folder.path());
    serve().args(["--memory", "lots"]).run().failed("memory");
    serve().args(["--timeline-depth", "0"]).run().failed("depth");
    serve().env("FEEDLOOM_RETENTION", "forever").run().failed("retention");
    serve().env("FEEDLOOM_ADMIN_KEY", "").run().failed("key");
    serve().args(["--config", "missing.toml"]).run().failed("missing.toml");
    for (text, cause) in [("retension = \"90d\"", "retension"), ("listen = ", "bad.toml")] {
        fs::write(folder.path().join("bad.toml"), text).unwrap();
        serve().args(["--config", "bad.toml"]).run().failed(cause);
    }
}

#[test]
fn a_taken_port_is_named() {
    let server = Server::start();
    let folder = TempDir::new().unwrap();
    let address = server.url().replace("http://", "");
    let command = feedloom(&["serve", "--listen", &address, "--code-cache"]).arg(code_cache());
    command.current_dir(&folder).run().failed(&address);
}

#[test]
fn without_an_admin_key_one_is_made_kept_private_and_reused() {
    let folder = TempDir::new().unwrap();
    let start = || started(serve(folder.path()).args(["--data", "data"]));
    let file = folder.path().join("data/admin.key");

    let (first, url) = start();
    let key = fs::read_to_string(&file).unwrap().trim().to_owned();
    assert!(key.len() >= 32, "{key}");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let output = first.stdout() + &first.stderr();
    assert!(output.contains("admin.key") && !output.contains(&key), "{output}");
    Client::at(&url, &key).without_key().home("b").reply().problem(401, "");
    Client::at(&url, &key).say("b", "hello");
    drop(first);

    let (second, url) = start();
    assert_eq!(Client::at(&url, &key).home("b").texts(), ["hello"]);
    drop(second);

    let chosen = "an-admin-key-chosen-by-the-operator";
    let command = serve(folder.path()).args(["--data", "data"]).env("FEEDLOOM_ADMIN_KEY", chosen);
    let (_third, url) = started(command);
    assert_eq!(Client::at(&url, chosen).home("b").texts(), ["hello"]);
    Client::at(&url, &key).home("b").reply().problem(401, "");
}

#[test]
fn a_second_server_on_the_same_folder_is_refused() {
    let server = Server::start();
    server.say("b", "before");
    let folder = server.data().to_str().unwrap();
    serve(server.data()).args(["--data", folder]).run().failed(folder);
    server.say("b", "after");
    assert_eq!(server.home("b").texts(), ["after", "before"]);
}

#[test]
fn shutdown_finishes_a_request_under_way() {
    let mut server = Server::start();
    let address = server.url().replace("http://", "");
    let body = json!({"actor": "b", "kind": "post", "data": {"text": "last words"}}).to_string();
    let head = format!(
        "POST /v1/activities HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {}\r\n\
         Expect: 100-continue\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n",
        server.key(),
        body.len(),
    );
    let _idle = TcpStream::connect(&address).unwrap();
    let mut socket = TcpStream::connect(&address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(head.as_bytes()).unwrap();
    let mut go_on = *b"HTTP/1.1 100 Continue\r\n\r\n";
    socket.read_exact(&mut go_on).unwrap();

    server.process(0).signal("TERM");
    wait_until("the server stops listening", || TcpStream::connect(&address).is_err());
    socket.write_all(body.as_bytes()).unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");

    server.restart();
    assert_eq!(server.home("b").texts(), ["last words"]);
}

#[test]
fn shutdown_does_not_wait_for_held_fanout() {
    let mut server = Server::start();
    server.follow("a", "b");
    server.home("a").page();
    server.pause_fanout();
    server.say("b", "queued");
    server.restart();
    assert_eq!(server.home("a").texts(), ["queued"]);
}

#[test]
fn metrics_report_what_happened_and_name_no_user() {
    let server = Server::start();
    server.follow("private-name", "b");
    server.home("private-name").page();
    server.say_many("b", 5);
    server.home("private-name").with("template", "web").page();
    server.home("private-name").with("template", "web").page();
    server.flush();

    for (series, at_least) in [
        ("feedloom_request_seconds_count", 5.0),
        ("feedloom_timeline_inserts_total", 5.0),
        ("feedloom_timeline_inserts_persisted_total", 5.0),
        ("feedloom_timeline_entries", 5.0),
        ("feedloom_timeline_bytes", 1.0),
        (r#"feedloom_readers{tier="hot""#, 1.0),
        (r#"feedloom_home_reads_total{tier="cold""#, 1.0),
        (r#"feedloom_home_reads_total{tier="hot""#, 2.0),
        (r#"feedloom_cache_requests_total{cache="fragment",tier="source""#, 5.0),
        (r#"feedloom_cache_requests_total{cache="fragment",tier="memory""#, 5.0),
        ("feedloom_memory_bytes", 1.0),
        ("feedloom_stored_content_bytes_total", 1.0),
    ] {
        assert!(server.metric(series) >= at_least, "{series}: {}", server.get("/metrics").text());
    }
    let reply = server.get("/metrics");
    assert!(reply.header("Content-Type").unwrap().starts_with("text/plain"));
    assert!(!reply.text().contains("private-name"));
    let (_, reader) = server.create_app(json!({"name": "reader", "scopes": ["read"]}));
    reader.get("/metrics").problem(403, "admin");
}

#[test]
fn retention_removes_old_activities_only_when_it_is_on() {
    let mut server = Server::start();
    server.follow("a", "b");
    let dated = |days: i64| json!({"actor": "b", "kind": "post", "time": ago(days * 86_400)});
    let old = server.publish_all((100..1300).map(dated));
    let share = server.share("b", &old[0]);
    let recent = server.publish(dated(89));
    server.restart();
    assert_eq!(server.home("a").with("limit", 100).ids().len(), 1202);

    server.reconfigure(|settings| settings.set("retention", "90d"));
    server.restart();
    wait_until("the old ones are gone", || server.profile("b")["counts"]["activities"] == 2);
    assert_eq!(server.home("a").ids(), [recent.as_str()]);
    assert_eq!(server.read(&share, None), None);

    server.reconfigure(|settings| settings.set("retention", "36500d"));
    server.restart();
    assert_eq!(server.home("a").ids(), [recent]);
}
