//! What holds across the nodes of a cluster, and what each keeps to itself.

use std::process::Command;

use super::engines::run;
use super::*;

#[test]
fn nodes_start_at_once_on_an_empty_database_and_agree() {
    needs_engines!();
    let server = Server::builder().cluster(4).start();
    server.follow("a", "b");
    let written = in_parallel(4, |node| server.on_node(node).say_many("b", 5)).concat();
    let feed = |page: usize| server.on_node(page % 4).home("a").with("limit", 3);
    let mut pages = vec![feed(0).page()];
    while let Some(next) = pages.last().unwrap().next() {
        pages.push(feed(pages.len()).at(&next).page());
    }
    assert_eq!(sorted(pages.iter().flat_map(Page::ids)), sorted(written));
    assert_eq!(server.metric("feedloom_rebuilds_total"), 0.0);

    let latest = server.on_node(1).say("b", "latest");
    assert_eq!(feed(2).at(&pages[0].newer()).ids(), [latest]);
}

#[test]
fn a_cursor_skips_nothing_on_a_node_that_is_behind() {
    needs_engines!();
    let mut server = Server::builder().cluster(2).start();
    server.follow("a", "b");
    let [ahead, behind] = [0, 1].map(|node| server.on_node(node).unsynced());
    server.on_node(1).home("a").page();
    server.process(1).signal("STOP");
    wait_for_writes(&ahead);
    let ids = reversed((0..150).map(|_| ahead.say("b", "one commit each")).collect::<Vec<_>>());
    let next = ahead.home("a").with("limit", 1).page().next().unwrap();
    server.process(1).signal("CONT");
    let rest = behind.home("a").with("limit", 100).at(&next);
    let page = wait_for("the node answers", || Some(rest.reply()).filter(|it| it.status != 503));
    assert_eq!(Page(page.expect(200)).ids(), ids[1..101]);
}

#[test]
fn a_node_shows_its_own_writes_at_once_while_others_write() {
    needs_engines!();
    let server = Server::builder().cluster(3).start();
    in_parallel(3, |node| {
        let (client, actor) = (server.on_node(node).unsynced(), format!("writer-{node}"));
        for _ in 0..15 {
            let id = client.say(&actor, "mine");
            assert_eq!(client.home(&actor).ids(), [&*id]);
            client.retract(&id);
            assert_eq!(client.home(&actor).ids(), NOTHING);
        }
    });
}

#[test]
fn a_stream_hears_other_nodes_and_resumes_on_them() {
    needs_engines!();
    let mut server = Server::builder().cluster(2).start();
    server.follow("a", "b");
    let mut watch = server.on_node(0).watch("a", &[]);
    let first = server.on_node(1).say("b", "first");
    let heard = watch.events.next_event();
    assert_eq!(heard.summary(), format!("activity {first}"));

    server.kill_node(0);
    let second = server.say("b", "second");
    server.retract(&first);
    let mut watch = server.watch("a", &[]);
    watch.resume_from(&heard.id);
    assert_eq!(watch.summaries(), [format!("activity {second}"), format!("delete {first}")]);
}

#[test]
fn keys_tokens_and_idempotency_are_cluster_wide() {
    needs_engines!();
    let server = Server::builder().cluster(3).start();
    let (id, app) = server.on_node(0).first_party_app("shop");
    let token = app.on_node(1).signed_in("a");
    token.on_node(2).home("a").page();

    let ids = in_parallel(3, |node| {
        let node = app.on_node(node);
        let write = node.request("POST", "/v1/activities").header("Idempotency-Key", "once");
        string(&write.json(json!({"actor": "b", "kind": "post"})).send().expect(201)["id"])
    });
    assert_eq!(ids, [&*ids[0]; 3]);
    assert_eq!(server.activities_of("b").ids(), ids[..1]);

    let key = string(&server.get(&format!("/v1/apps/{id}")).expect(200)["keys"][0]["id"]);
    server.on_node(0).delete(&format!("/v1/apps/{id}/keys/{key}")).expect(204);
    for revoked in [app.each_node(), token.each_node()].concat() {
        let home = revoked.unsynced().home("a");
        wait_until("the key is refused", || home.reply().status == 401);
    }
}

#[test]
fn content_and_fragments_come_from_redis_only_while_they_are_current() {
    needs_engines!();
    let server = Server::builder().cluster(2).start();
    let redis = |words: &[&str]| {
        run(Command::new("redis-cli").args(["-u", &server.redis.as_ref().unwrap().url]).args(words))
    };
    let fragments_from_redis = r#"feedloom_cache_requests_total{cache="fragment",tier="redis"}"#;
    let rendered = |node| {
        let page = server.on_node(node).home("b").with("template", "text").page();
        string(&page.items()[0]["rendered"])
    };
    let id = server.say("b", "first");
    wait_until("another node's work is reused", || {
        server.drop_caches("warm");
        assert!(rendered(0).contains("first") && rendered(1).contains("first"));
        content_loads(&server, "redis") > 0.0 && server.metric(fragments_from_redis) > 0.0
    });
    for key in redis(&["KEYS", "*"]).lines() {
        assert!((0..=300).contains(&redis(&["TTL", key]).parse::<i64>().unwrap()), "{key}");
        redis(&["SETRANGE", key, "3", "damage"]);
    }
    server.drop_caches("warm");
    assert!(rendered(1).contains("first"));

    server.edit(&id, json!({"data": {"text": "second"}}));
    server.set_profile("b", json!({"name": "Bea"}));
    for text in [0, 1].map(rendered) {
        assert!(text.contains("second") && text.contains("Bea"), "{text}");
    }
    server.retract(&id);
    wait_until("the content has left Redis", || redis(&["KEYS", "*:content:*"]).is_empty());
}

#[test]
fn two_databases_can_share_a_redis() {
    needs_engines!();
    let one = Server::builder().cluster(1).start();
    let other = Server::builder().set("redis", &one.redis.as_ref().unwrap().url).cluster(1).start();
    for (server, text) in [(&one, "one"), (&other, "other")] {
        server.say("b", text);
        server.drop_caches("cold");
        assert_eq!(server.home("b").texts(), [text]);
    }
}
