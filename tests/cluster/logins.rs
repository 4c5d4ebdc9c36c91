//! TLS, passwords, and what a mistake in them is answered with.

use super::engines::{Certificates, PASSWORD, Postgres, RedisNode};
use super::redis_faults::assert_shared_through_redis;
use super::*;

fn assert_refused(settings: &[&str], cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    let serve = feedloom(&["serve", "--listen", "127.0.0.1:0", "--data"]).arg(folder.path());
    let finished = serve.args(settings).run().failed(cause);
    assert!(!finished.stderr.contains("hunter2"), "{}", finished.stderr);
}

#[test]
fn both_engines_are_reached_over_tls_with_passwords() {
    needs_engines!();
    let certificates = Certificates::create();
    let [authority, certificate, key] =
        ["authority.crt", "server.crt", "server.key"].map(|file| certificates.path(file));
    let mut postgres = Postgres::create();
    postgres.write("data/server.crt", std::fs::read(&certificate).unwrap());
    postgres.write("data/server.key", std::fs::read(&key).unwrap());
    postgres.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    postgres.start(&["--ssl=on"]);
    let redis = RedisNode::start(&format!(
        "port 0\ntls-port $PORT\ntls-cert-file {certificate}\ntls-key-file {key}\n\
         tls-auth-clients no\nrequirepass {PASSWORD}"
    ));

    let verified = format!("{}?sslmode=verify-full", postgres.url());
    let server = Server::builder()
        .set("database", format!("{verified}&sslrootcert={authority}"))
        .set("redis", format!("rediss://:{PASSWORD}@{}", redis.address()))
        .env("SSL_CERT_FILE", &authority)
        .cluster(2);
    assert_shared_through_redis(&server.clone().start());

    assert_refused(&["--database", &verified], "certificate");
    assert_refused(&["--database", &postgres.url().replace(PASSWORD, "hunter2")], "password");
    let other_authority = Certificates::create();
    let distrustful = server.env("SSL_CERT_FILE", other_authority.path("authority.crt")).start();
    assert_eq!(distrustful.metric("feedloom_redis_up"), 0.0);
    assert!(distrustful.logs().contains("certificate"));
}

#[test]
fn a_wrong_url_or_redis_password_stops_the_start() {
    needs_engines!();
    let redis = RedisNode::start(&format!("requirepass {PASSWORD}"));
    assert_refused(&["--redis", &format!("redis://:hunter2@{}", redis.address())], "password");
    assert_refused(&["--redis", &format!("redis://{}", redis.address())], "password");
    assert_refused(&["--redis", &redis.address()], "redis://HOST");
    assert_refused(&["--database", "mysql://root:hunter2@127.0.0.1/feeds"], "postgres://");
}

#[test]
fn nodes_that_are_given_no_admin_key_make_the_same() {
    needs_engines!();
    let (database, folders) = (Database::create(), [(); 2].map(|()| tempfile::tempdir().unwrap()));
    let mut nodes = folders.each_ref().map(|folder| {
        let serve = feedloom(&["serve", "--listen", "127.0.0.1:0", "--database", &database.url]);
        serve.arg("--data").arg(folder.path()).arg("--code-cache").arg(code_cache()).spawn()
    });
    let urls = nodes.each_mut().map(|node| node.wait_for_line("listening on "));
    let key = std::fs::read_to_string(folders[0].path().join("admin.key")).unwrap();
    Client::at(&urls[1], key.trim()).say("b", "hello");
}
