//! The guides and the deployment files say what is so.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::*;

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// The shell blocks of a page, in order.
fn commands(page: &str) -> String {
    let page = read(page);
    page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let mut process = Process::spawn(command);
    assert!(process.wait().success(), "{command:?} failed");
    process.stdout()
}

#[test]
fn the_guide_for_apps_leads_from_a_new_app_to_a_friends_feed() {
    let server = Server::start();
    let printed = run(Command::new("bash")
        .args(["-euo", "pipefail", "-c", &commands("docs/apps.md")])
        .envs([("FEEDLOOM_URL", &*server.url()), ("FEEDLOOM_KEY", server.key())]));
    assert_eq!(printed.lines().next(), Some("Won in 31 moves"));
    assert!(!printed.contains("about:blank"), "a request failed: {printed}");
    assert_eq!(server.home("bob").texts(), ["Round 2 starts at noon", "Won in 30 moves"]);
    assert_eq!(server.get("/v1/users/ann/grants").expect(200)["items"], json!([]));
}

#[test]
fn the_guide_for_operators_has_every_setting_and_metric() {
    let (guide, server) = (read("docs/operations.md"), Server::start());
    let help = feedloom(&["serve", "--help"]).run().succeeded().stdout;
    let flags = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next());
    for flag in flags {
        assert!(guide.contains(&format!("| `--{flag}`")), "docs/operations.md lacks --{flag}");
    }
    server.say("a", "hello");
    assert_eq!(server.home("a").with("template", "text").ids().len(), 1);
    let metrics = server.get("/metrics").text();
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(guide.contains(&format!("`{name}")), "docs/operations.md lacks {name}");
    }
}

#[test]
fn the_units_command_serves_with_the_example_settings() {
    let folder = TempDir::new().unwrap();
    let settings = repository().join("examples/deploy/feedloom.toml");
    let unit = read("examples/deploy/feedloom.service")
        .replace("/usr/local/bin/feedloom", env!("CARGO_BIN_EXE_feedloom"))
        .replace("/etc/feedloom/feedloom.toml", settings.to_str().unwrap());
    let file = folder.path().join("feedloom.service");
    fs::write(&file, &unit).unwrap();
    let mut verify = Process::spawn(Command::new("systemd-analyze").arg("verify").arg(&file));
    assert!(verify.wait().success() && !verify.stderr().contains("feedloom.service"));

    assert!(unit.contains(&format!("feedloom serve --config {}\n", settings.display())));
    Server::builder().set("config", settings.display()).start().say("a", "hello");
}

#[test]
fn nginx_passes_tls_uploads_and_streams_and_logs_no_token() {
    let (server, folder, port) = (Server::start(), TempDir::new().unwrap(), free_port());
    let here = folder.path().to_str().unwrap();
    let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem";
    run(Command::new("openssl").args(certificate.split_whitespace()).current_dir(here));
    let site = read("examples/deploy/nginx.conf")
        .replace("127.0.0.1:8080", &server.url().replace("http://", ""))
        .replace("listen 443", &format!("listen 127.0.0.1:{port}"))
        .replace("/etc/ssl/feedloom", here)
        .replace("/var/log/nginx", here);
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let paths = paths.map(|name| format!("{name}_temp_path {here}/{name};")).concat();
    let whole = format!(
        "daemon off; master_process off; pid {here}/pid; events {{}}
         http {{ access_log off; {paths} {site} }}"
    );
    fs::write(folder.path().join("nginx.conf"), whole).unwrap();
    let arguments = ["-p", here, "-e", "stderr", "-c", "nginx.conf"];
    let _nginx = Process::spawn(Command::new("nginx").args(arguments));
    wait_until("nginx listens", || folder.path().join("pid").exists());
    let curl = |path: &str| {
        let mut curl = Command::new("curl");
        curl.args(["-sSN", "--fail-with-body", "--noproxy", "*", "--cacert", "certificate.pem"]);
        curl.arg(format!("https://127.0.0.1:{port}{path}")).current_dir(here);
        curl
    };

    let token = server.signed_in("a");
    let mut stream =
        Process::spawn(&mut curl(&format!("/v1/users/a/stream?token={}", token.key())));
    stream.wait_for_line("id: ");
    let padded = format!(r#"{{"actor": "a", "kind": "post"}}{}"#, " ".repeat(2 << 20));
    fs::write(folder.path().join("body"), padded).unwrap();
    run(curl("/v1/activities").args(["--oauth2-bearer", token.key(), "--json", "@body"]));
    stream.wait_for_line("event: activity");
    stream.kill();
    let log = wait_for("nginx logs the stream", || {
        fs::read_to_string(folder.path().join("feedloom.log"))
            .ok()
            .filter(|it| it.contains("/stream"))
    });
    assert!(!log.contains(token.key()), "{log}");
}
