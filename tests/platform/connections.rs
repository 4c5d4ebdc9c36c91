//! Slow clients, the cap on connections, and CORS.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use super::*;

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nHost: feedloom\r\n\r\n";

fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url().replace("http://", "")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

#[track_caller]
fn read_health(stream: &mut TcpStream) {
    let (mut answer, mut byte) = (Vec::new(), [0]);
    while !answer.ends_with(b"\r\n\r\nok\n") {
        stream.read_exact(&mut byte).unwrap();
        answer.extend(byte);
    }
}

#[track_caller]
fn read_until_cut(mut stream: TcpStream) -> String {
    let mut answer = Vec::new();
    if let Err(cause) = stream.read_to_end(&mut answer) {
        assert_eq!(cause.kind(), ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn a_client_that_stops_sending_is_cut_off() {
    let server = Server::builder().set("client-timeout", "2s").start();
    let post = format!(
        "POST /v1/activities HTTP/1.1\r\nHost: feedloom\r\nAuthorization: Bearer {}\r\n\
         Content-Length: 99\r\n\r\n{{",
        server.key()
    );
    let streams = ["", &HEALTH[..30], HEALTH, &post].map(|sent| connect(&server, sent));
    let [silent, in_headers, idle, in_body] = streams.map(read_until_cut);
    assert_eq!([silent, in_headers], ["", ""]);
    assert!(idle.starts_with("HTTP/1.1 200"), "{idle}");
    assert!(in_body.starts_with("HTTP/1.1 408") && in_body.contains("timed_out"), "{in_body}");
}

#[test]
fn a_client_that_stops_reading_loses_its_place() {
    const ASKED: usize = 500;
    let server = Server::builder().set("client-timeout", "2s").set("max-connections", 1).start();
    let stalled = connect(&server, &HEALTH.replace("healthz", "openapi.json").repeat(ASKED));
    read_health(&mut connect(&server, HEALTH));
    assert!(read_until_cut(stalled).matches("HTTP/1.1 200").count() < ASKED);
}

#[test]
fn past_the_cap_a_connection_waits_for_a_place() {
    let server = Server::builder().set("max-connections", 2).start();
    let [mut first, mut second, mut third] = [(); 3].map(|()| connect(&server, HEALTH));
    read_health(&mut first);
    for _ in 0..50 {
        read_health(&mut second);
        second.write_all(HEALTH.as_bytes()).unwrap();
    }
    third.set_nonblocking(true).unwrap();
    assert_eq!(third.peek(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    third.set_nonblocking(false).unwrap();
    drop(first);
    read_health(&mut third);
}

#[test]
fn the_soft_limit_on_files_is_raised_and_some_are_kept_for_the_stores() {
    let limited = ["sh", "-c", r#"ulimit -Sn 256 && ulimit -Hn 1000 && exec "$0" "$@""#];
    let server = Server::builder().wrapped_in(&limited).start();
    assert_eq!(server.metric("feedloom_connections_limit"), 500.0);
}

#[test]
fn only_listed_origins_get_cors_headers() {
    const ALLOW: &str = "Access-Control-Allow-Origin";
    let preflight = |server: &Server, origin| {
        let client = server.without_key();
        let request = client.request("OPTIONS", "/v1/activities/8").header("Origin", origin);
        let request = request.header("Access-Control-Request-Method", "PATCH");
        request.header("Access-Control-Request-Headers", "authorization").send()
    };
    let mut server = Server::start();
    assert_eq!(preflight(&server, "https://a.example").header(ALLOW), None);
    server.reconfigure(|it| it.set("cors-origins", "https://a.example,https://B.example:443/"));
    server.restart();

    for origin in ["https://a.example", "https://b.example"] {
        let reply = preflight(&server, origin).with_status(200);
        assert_eq!(reply.header(ALLOW), Some(origin));
        assert_eq!(reply.header("Access-Control-Allow-Headers"), Some("authorization"));
        assert!(reply.header("Access-Control-Allow-Methods").unwrap().contains("PATCH"));
        assert_eq!(reply.header("Access-Control-Allow-Credentials"), None);
    }
    for origin in ["http://a.example", "https://a.example.org", "null"] {
        assert_eq!(preflight(&server, origin).header(ALLOW), None);
    }
    let problem = server.request("GET", "/v1/activities/8").header("Origin", "https://a.example");
    let problem = problem.send().with_status(404);
    assert_eq!(problem.header(ALLOW), Some("https://a.example"));
    assert!(problem.header("Access-Control-Expose-Headers").unwrap().contains("feedloom-position"));
    feedloom(&["serve", "--cors-origins", "*"]).run().failed("scheme and a host");
}
