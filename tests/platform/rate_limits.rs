//! Rate limits and the daily quota.

use super::*;

const READ: &str = "/v1/counts?ids=8";

/// Asks until it is refused. A window may end on the way, so only a refusal's own headers count.
#[track_caller]
fn flood(client: &Client, policy: &str) -> Reply {
    let mut replies = (0..50).map(|_| client.get(READ));
    let refusal = replies.find(|reply| reply.status != 200).expect("no request was refused");
    let state = refusal.header("RateLimit").unwrap();
    let wait = refusal.header("Retry-After").unwrap();
    assert!(state.contains(&format!("\"{policy}\";r=0;t=")), "{state}");
    assert!((1..=60).contains(&wait.parse().unwrap()), "{wait}");
    assert_eq!(refusal.json()["code"], "rate_limited");
    refusal.with_status(429)
}

fn posts(actors: &[&str]) -> Value {
    let items = actors.iter().map(|actor| json!({"actor": actor, "kind": "post"}));
    json!({"items": Vec::from_iter(items)})
}

#[test]
fn by_default_only_a_first_party_key_is_unlimited() {
    let server = Server::start();
    let (_, own) = server.first_party_app("own");
    let policy = |client: &Client| {
        try_post(client, "chess:bot").with_status(201).header("RateLimit-Policy").map(str::to_owned)
    };
    let daily = r#""daily";q=1000;w=86400"#;
    let chess = third_party(&server, "chess", json!({}));
    assert_eq!(policy(&chess), Some(format!(r#""app";q=6000;w=60, {daily}"#)));
    assert_eq!(
        policy(&own.signed_in("chess:bot")),
        Some(format!(r#""token";q=1200;w=60, {daily}"#))
    );
    assert_eq!([policy(&own), policy(&server)], [None, None]);
}

#[test]
fn each_app_has_its_own_limit_which_its_settings_override() {
    let server = Server::builder().set("app-rate-limit", 3).start();
    let [chess, go] = ["chess", "go"].map(|name| third_party(&server, name, json!({})));
    let first = chess.get(READ).with_status(200);
    assert!(first.header("RateLimit").unwrap().starts_with(r#""app";r=2;t="#));
    flood(&chess, "app").problem(429, "3 requests a minute");
    try_post(&chess, "chess:bot").problem(429, "rate limit");
    chess.listing("chess:bot", "stream").reply().problem(429, "rate limit");
    assert_eq!(server.home("chess:bot").ids(), NOTHING);
    go.say("go:bot", "unharmed");
    assert_eq!(server.metric(r#"feedloom_limited_total{policy="app""#), 3.0);

    server.patch("/v1/apps/chess", json!({"rate_limit": 0})).expect(200);
    assert_eq!(chess.get(READ).with_status(200).header("RateLimit"), None);
    let own = third_party(&server, "own", json!({"first_party": true, "rate_limit": 5}));
    flood(&own, "app").problem(429, "5 requests");
}

#[test]
fn a_users_tokens_share_a_limit_and_spend_no_more_of_their_apps() {
    let server = Server::builder().set("token-rate-limit", 2).start();
    let chess = third_party(&server, "chess", json!({"rate_limit": 9}));
    let [ann, ann_again, bob] =
        ["chess:ann", "chess:ann", "chess:bob"].map(|it| chess.signed_in(it));
    for _ in 0..10 {
        flood(&ann, "token").problem(429, "2 requests");
    }
    ann_again.get(READ).problem(429, "token");
    let reply = bob.get(READ).with_status(200);
    assert!(reply.header("RateLimit").unwrap().contains(r#""app";r=3;"#), "{:?}", reply.headers);
    flood(&chess, "app").problem(429, "app");
    bob.get(READ).problem(429, "app");
}

#[test]
fn the_daily_quota_holds_for_each_app_and_actor_by_every_route() {
    let server = Server::builder().set("daily-quota", 5).start();
    let chess = third_party(&server, "chess", json!({"plugins": ["status"]}));
    let statuses = in_parallel(12, |_| try_post(&chess, "chess:a").status);
    assert_eq!(statuses.iter().filter(|status| **status == 201).count(), 5, "{statuses:?}");

    let refusal = try_post(&chess, "chess:a");
    assert!(refusal.header("Retry-After").unwrap().parse::<u32>().unwrap() > 80_000);
    assert!(refusal.header("RateLimit").unwrap().contains(r#""daily";r=0;"#));
    assert_eq!(refusal.problem(429, "chess:a")["code"], "quota_exceeded");
    chess.post("/v1/activities/batch", posts(&["chess:0", "chess:a"])).problem(429, "quota");
    chess.post("/v1/import/activities", posts(&["chess:a"])).problem(429, "quota");
    chess.post("/v1/ingest/status", json!({"actor": "chess:a", "text": "x"})).problem(429, "quota");
    try_post(&chess.signed_in("chess:a"), "chess:a").problem(429, "quota");
    assert_eq!(server.home("chess:a").ids().len(), 5);

    chess.post("/v1/activities/batch", posts(&["chess:0"; 6])).problem(422, "daily quota");
    chess.post("/v1/activities/batch", posts(&["chess:0"; 5])).expect(200);
    third_party(&server, "go", json!({"prefix": "chess:"})).say("chess:a", "another app's");
    server.patch("/v1/apps/chess", json!({"daily_quota": 6})).expect(200);
    chess.say("chess:a", "one more");
    try_post(&chess, "chess:a").problem(429, "quota of 6");
}

#[test]
fn only_new_activities_use_the_quota() {
    let server = Server::builder().set("daily-quota", 3).start();
    let chess = third_party(&server, "chess", json!({}));
    let send = |name: &str| {
        chess
            .post("/v1/activities", json!({"actor": "chess:a", "kind": "game", "foreign_id": name}))
    };
    let retry = || {
        let request = chess.request("POST", "/v1/activities").header("Idempotency-Key", "k");
        request.json(json!({"actor": "chess:a", "kind": "post"})).send().expect(201)
    };
    send("kept").expect(201);
    chess.retract(&string(&send("deleted").expect(201)["id"]));
    send("deleted").problem(410, "");
    let last = retry();
    send("new").problem(429, "quota");
    send("kept").expect(200);
    assert_eq!(retry(), last);
    chess.edit(&string(&last["id"]), json!({"data": {"text": "edited"}}));
}

#[test]
fn a_cluster_counts_together_and_each_node_goes_on_without_redis() {
    let mut server = Server::builder().cluster(2).set("daily-quota", 4).start();
    let chess = third_party(&server, "chess", json!({}));
    let nodes = chess.each_node();
    let in_turn = |actor, count| {
        Vec::from_iter(nodes.iter().cycle().take(count).map(|node| try_post(node, actor).status))
    };
    assert_eq!(in_turn("chess:a", 6), [201, 201, 201, 201, 429, 429]);
    let go = third_party(&server, "go", json!({"rate_limit": 3}));
    flood(&go.on_node(0), "app").problem(429, "");
    go.on_node(1).get(READ).problem(429, "rate limit");

    server.redis.as_mut().unwrap().process.kill();
    assert_eq!(in_turn("chess:a", 2), [429, 429], "the nodes remember the count");
    assert_eq!(in_turn("chess:b", 10), [&[201; 8][..], &[429; 2]].concat());
}

#[test]
fn one_apps_flood_neither_refuses_nor_delays_another() {
    let server = Server::builder().set("max-lag", 400).start();
    let flooder = third_party(&server, "spam", json!({"daily_quota": 0})).unsynced();
    let chess = third_party(&server, "chess", json!({})).unsynced();
    server.follow("a", "spam:bot");
    server.follow("a", "chess:bot");
    assert_eq!(server.home("a").ids(), NOTHING);
    // With fan-out held, whatever had to wait behind the flood would never show.
    server.pause_fanout();
    let batch = posts(&["spam:bot"; 250]);
    let statuses = in_parallel(12, |_| flooder.post("/v1/activities/batch", batch.clone()).status);
    assert_eq!(sorted(statuses), [&["200"; 2][..], &["429"; 10]].concat(), "batches take turns");
    for _ in 0..3 {
        try_post(&flooder, "spam:bot").problem(429, "fan-out");
        let id = chess.say("chess:bot", "e4");
        let page = server.unsynced().home("a").with("limit", 1).reply().expect(200);
        assert_eq!(strings(&page["items"], "/activity/id"), [id]);
    }
    assert_eq!(server.metric("feedloom_fanout_lag"), 503.0);
}
