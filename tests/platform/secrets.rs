//! No secret reaches a log, at any level.

use std::process::Command;

use tempfile::TempDir;

use super::webhooks::{status, status_sender};
use super::*;

/// The compiler's traces are huge, and it is given no secret.
const EVERYTHING: &str = "trace,cranelift=warn,regalloc=warn,wasmtime=warn";
const PASSWORD: &str = "never-in-a-log";

#[track_caller]
fn assert_hidden(secrets: &[impl AsRef<str>], text: &str) {
    for secret in secrets.iter().map(AsRef::as_ref) {
        let line = text.lines().find(|line| line.contains(secret));
        assert_eq!(line, None, "this holds the secret {secret}");
    }
}

/// Uses and misuses every kind of credential, and gives them.
fn use_credentials(server: &Server) -> Vec<String> {
    let sender = status_sender(server, json!({}));
    sender.standard("1", 0, &status("chess:a")).send().expect(204);
    sender.standard("2", 3_600, &status("chess:a")).send().problem(401, "");
    let (_, app) = server.first_party_app("own");
    let token = app.signed_in("ann");
    drop(server.without_key().watch("ann", &[("token", token.key())]));
    for client in [&**server, &app, &token] {
        client.say("ann", "hello");
        let (key, anonymous) = (client.key(), server.without_key());
        server.with_key(&format!("{key}x")).get("/v1/users/ann").problem(401, "");
        anonymous.get(&format!("/v1/users/ann/stream?token={key}x")).problem(401, "");
        anonymous.get(&format!("/v1/nothing?key={key}")).problem(404, "");
    }
    vec![server.key().into(), app.key().into(), token.key().into(), sender.secret]
}

fn redis_with_password() -> (Redis, String) {
    let redis = Redis::start();
    let set = ["-u", &redis.url, "CONFIG", "SET", "requirepass", PASSWORD];
    assert_eq!(Command::new("redis-cli").args(set).output().unwrap().stdout, b"OK\n");
    let url = redis.url.replace("//", &format!("//:{PASSWORD}@"));
    (redis, url)
}

fn password_of(url: &str) -> Option<&str> {
    Some(url.split_once("//")?.1.split_once('@')?.0.split_once(':')?.1)
}

#[test]
fn keys_tokens_and_webhook_secrets_stay_out_of_logs_and_metrics() {
    let mut server = Server::builder().embedded().env("FEEDLOOM_LOG", EVERYTHING).start();
    let secrets = use_credentials(&server);
    assert_hidden(&secrets, &server.get("/metrics").text());
    server.stop();
    assert!(server.logs().contains("DEBUG"), "the log level was not raised");
    assert_hidden(&secrets, &server.logs());
}

#[test]
fn a_clusters_passwords_stay_out_of_logs_when_its_stores_work_or_fail() {
    let (mut redis, url) = redis_with_password();
    let builder = Server::builder().cluster(1).set("redis", url);
    let mut server = builder.env("FEEDLOOM_LOG", EVERYTHING).start();
    let mut secrets = use_credentials(&server);
    secrets.push(PASSWORD.into());
    secrets.extend(password_of(&server.database.as_ref().unwrap().url).map(str::to_owned));
    redis.process.kill();
    wait_until("Redis is missed", || server.logs().contains("Redis is unavailable"));
    drop(server.database.take());
    wait_until("the database is missed", || try_post(&server, "ann").status == 503);
    server.kill();
    assert_hidden(&secrets, &server.logs());
}

#[test]
fn a_failed_start_quotes_no_secret() {
    let (folder, database) = (TempDir::new().unwrap(), Database::create());
    let (_redis, redis_url) = redis_with_password();
    let own = format!(":{}@", password_of(&database.url).unwrap_or_default());
    let database_url = database.url.replace(&own, &format!(":{PASSWORD}@")) + "_missing";
    std::fs::write(folder.path().join("bad.toml"), format!("admin-key = {PASSWORD}")).unwrap();
    // The second of each pair has a `/` in its password, which a URL must spell as %2F.
    for (flag, value) in [
        ("--redis", redis_url.replace('@', "x@")),
        ("--redis", redis_url.replace('@', "/x@")),
        ("--database", database_url.clone()),
        ("--database", database_url.replace('@', "/x@")),
        ("--config", "bad.toml".into()),
    ] {
        let serve = feedloom(&["serve", "--listen", "127.0.0.1:0", flag, &value]);
        let finished =
            serve.env("FEEDLOOM_LOG", EVERYTHING).current_dir(&folder).run().failed("error");
        assert_hidden(&[PASSWORD], &(finished.stdout + &finished.stderr));
    }
    let help = ["FEEDLOOM_ADMIN_KEY", "FEEDLOOM_DATABASE", "FEEDLOOM_REDIS"]
        .iter()
        .fold(feedloom(&["serve", "--help"]), |help, name| help.env(name, PASSWORD));
    assert_hidden(&[PASSWORD], &help.run().succeeded().stdout);
}
