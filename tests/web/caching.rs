use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use super::*;

type Removal<'a> = &'a dyn Fn(&str);

const REBUILDS: &str = r#"feedloom_cache_requests_total{cache="page",tier="source"}"#;
const FRESH_SECONDS: u64 = 5;
const LEASE_SECONDS: u64 = 3;

#[test]
fn a_page_has_a_tag_that_outlasts_rebuilds_and_suits_a_shared_cache() {
    let server = public_server();
    let id = server.say_many("ann", 31).remove(0);
    let first = visit(&server, "/u/ann").with_status(200);
    assert_eq!(first.header("Cache-Control"), Some("public, max-age=0, s-maxage=5"));
    assert_eq!(first.header("Set-Cookie"), None);
    let tag = first.header("ETag").unwrap();
    let again = |tags: &str| server.request("GET", "/u/ann").header("If-None-Match", tags).send();

    server.react("ben", "like", &id);
    server.drop_caches("warm");
    let unchanged = again(&format!(r#""other", W/{tag}"#)).with_status(304);
    assert_eq!((unchanged.header("ETag"), unchanged.body.len()), (Some(tag), 0));
    assert_eq!(server.signed_in("ann").get("/u/ann?utm_source=mail").body, first.body);
    server.edit(&id, json!({"data": {"text": "edited"}}));
    assert!(again(tag).with_status(200).text().contains("edited"));
}

#[test]
fn every_kind_of_removal_holds_at_once_on_every_cached_page() {
    let server = Server::builder().switch("public-pages").nodes_if_clustered(2).start();
    let (app_id, app) = server.first_party_app("site");
    let group = json!({"audience": {"to": ["public", "feed:group"]}});
    server.say("group", "welcome");
    let removals: [(&str, Removal); 7] = [
        ("deleted", &|id| server.retract(id)),
        ("narrowed", &|id| drop(server.edit(id, json!({"audience": {"to": ["followers"]}})))),
        ("excepted", &|id| drop(server.edit(id, json!({"audience": {"except": ["user:b"]}})))),
        ("reworded", &|id| drop(server.edit(id, json!({"data": {"text": "other"}})))),
        ("protected", &|_| server.set_profile("protected", json!({"protected": true}))),
        ("erased", &|_| drop(server.delete("/v1/users/erased"))),
        ("suspended", &|_| {
            server.patch(&format!("/v1/apps/{app_id}"), json!({"suspended": true})).expect(200);
        }),
    ];
    for (actor, remove) in removals {
        let text = format!("words-of-the-{actor}");
        let id = app.say_with(actor, &text, group.clone());
        let share = server.share("sharer", &id);
        server.get("/v1/hot").expect(200);
        server.drop_caches("warm");
        let own = ["", "/feed.atom", "/feed.json"].map(|file| format!("/u/{actor}{file}"));
        let others = ["/".into(), "/u/group".into(), format!("/a/{id}"), format!("/a/{share}")];
        let assert_shown = |expected: bool| {
            for node in server.each_node() {
                for path in own.iter().chain(&others) {
                    let is_shown = || visit(&node, path).text().contains(&text);
                    if expected {
                        wait_until(&format!("{path} shows {text}"), is_shown);
                    } else {
                        assert!(!is_shown(), "{path} still shows {text}");
                    }
                }
            }
        };
        assert_shown(true);
        remove(&id);
        assert_shown(false);
    }
}

#[test]
fn a_detached_post_and_a_former_name_leave_a_cached_page() {
    let server = public_server();
    server.set_profile("group", json!({"name": "Former"}));
    server.say("group", "welcome");
    let id = server.say_with("ann", "spam", json!({"audience": {"to": ["public", "feed:group"]}}));
    let page = || visit(&server, "/u/group").with_status(200).text();
    assert!(page().contains("spam"));
    server.delete(&format!("/v1/users/group/activities/{id}")).expect(204);
    assert!(!page().contains("spam"));
    server.set_profile("group", json!({"name": "Present"}));
    assert!(!page().contains("Former"));
}

#[test]
fn an_activity_leaves_a_cached_page_the_moment_that_it_expires() {
    let server = public_server();
    server.say("ann", "lasting");
    let id = server.say("ann", "fleeting");
    assert!(visit(&server, "/u/ann").text().contains("fleeting"));
    server.edit(&id, json!({"expires": from_now(2)}));
    let _ = visit(&server, "/u/ann").with_status(200);
    wait_until("it expires", || server.read(&id, None).is_none());
    assert!(!visit(&server, "/u/ann").with_status(200).text().contains("fleeting"));
}

/// Sends 1,000 requests while the nodes are frozen, so that all of them arrive at once.
/// Returns the pages, having checked that they took one rebuild.
fn stampede(server: &mut Server, path: &str) -> Vec<String> {
    let (before, nodes) = (server.metric(REBUILDS), server.each_node());
    nodes.iter().for_each(|node| drop(node.get("/v1/counts?ids=1").expect(200)));
    (0..nodes.len()).for_each(|node| server.process(node).signal("STOP"));
    let send = |node: &Client| {
        let mut stream = TcpStream::connect(node.url().trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        stream
    };
    let streams: Vec<_> = nodes.iter().cycle().take(1_000).map(send).collect();
    let started = Instant::now();
    (0..nodes.len()).for_each(|node| server.process(node).signal("CONT"));
    let receive = |mut stream: TcpStream| {
        let mut page = String::new();
        stream.read_to_string(&mut page).unwrap();
        assert!(page.starts_with("HTTP/1.0 200"), "{page:.300}");
        page
    };
    let pages = streams.into_iter().map(receive).collect();
    // On a slow machine the page may grow old again or its lease run out, and a node whose call
    // to Redis timed out builds its own copy.
    let patience_seconds = if clustered() { LEASE_SECONDS } else { FRESH_SECONDS };
    let allowed = 1 + started.elapsed().as_secs() / patience_seconds;
    let cut_off = nodes.iter().filter(|node| node.metric("feedloom_redis_errors_total") > 0.0);
    let allowed = allowed + cut_off.count() as u64;
    let rebuilds = (server.metric(REBUILDS) - before) as u64;
    assert!((1..=allowed).contains(&rebuilds), "{rebuilds} rebuilds");
    pages
}

#[test]
fn a_thousand_requests_cause_one_rebuild_while_the_rest_get_the_old_copy() {
    let mut server = Server::builder().switch("public-pages").nodes_if_clustered(3).start();
    let first = server.say("ann", "first");
    server.say("clock", "tick");
    let _ = visit(&server, &format!("/a/{first}")).with_status(200);
    assert!(stampede(&mut server, "/u/ann").iter().all(|page| page.contains("first")));

    // A page that was built later tells when this one has grown old.
    let one_node = server.on_node(0);
    let _ = visit(&one_node, "/u/clock").with_status(200);
    server.say_many("ann", 20);
    server.say("ann", "latest");
    server.say("clock", "tock");
    wait_until("pages grow old", || visit(&one_node, "/u/clock").text().contains("tock"));
    let pages = stampede(&mut server, "/u/ann");
    let new = pages.iter().filter(|page| page.contains("latest")).count();
    assert!((1..1_000).contains(&new), "{new} requests got the new copy");
}
