//! Live updates: a client that applies the events holds what the page holds.

use feedloom_proto::Kept;

use crate::harness::*;
use crate::plugins::guest::Guest;

fn following_b(settings: ServerBuilder) -> Server {
    let server = settings.start();
    server.follow("a", "b");
    server
}

#[test]
fn an_activity_arrives_as_the_page_has_it_then_changes_and_goes() {
    let server = following_b(Server::builder().nodes_if_clustered(2));
    server.set_profile("b", json!({"name": "Bea"}));
    let mut watch = server.watch("a", &[("template", "web")]);
    server.say("c", "not followed");
    let id = server.say("b", "two\nlines\r\n\ndata: x");
    let mut page = server.home("a").with("template", "web").page().0;
    let event = watch.events.next_event();
    assert_eq!(event.name, "activity");
    assert_eq!(event.data, merged(page["items"][0].take(), json!({"users": page["users"]})));

    server.edit(&id, json!({"data": {"text": "edited"}}));
    let event = watch.events.next_event();
    assert_eq!(event.name, "update");
    assert!(string(&event.data["rendered"]).contains("edited"));
    server.retract(&id);
    assert_eq!(watch.summaries(), [format!("delete {id}")]);
}

#[test]
fn nothing_is_heard_of_what_may_not_be_seen() {
    let server = following_b(Server::builder());
    server.relate("b", "lists/close", "a");
    let mut watch = server.watch("a", &[]);
    let secret = server.say_to("b", "list:other", "secret");
    server.edit(&secret, json!({"data": {"text": "still secret"}}));
    server.retract(&secret);
    assert_eq!(watch.summaries(), NOTHING);

    let private = server.say_to("c", "user:b", "secret");
    let published = now_ms();
    wait_until("a share would be dated after it", || now_ms() > published);
    server.retract(&server.share("b", &private));
    assert_eq!(watch.summaries(), NOTHING);

    let id = server.say_to("b", "friends", "post");
    assert_eq!(watch.summaries(), NOTHING);
    server.edit(&id, json!({"audience": {"to": ["list:close"]}}));
    assert_eq!(watch.summaries(), [format!("update {id}")]);
    server.edit(&id, json!({"audience": {"to": ["friends"]}}));
    assert_eq!(watch.summaries(), [format!("delete {id}")]);
}

#[test]
fn what_a_view_or_a_selection_leaves_out_is_in_neither_stream_nor_page() {
    let server = following_b(Server::builder());
    server.deploy(&Guest::new("sieve").answers("filter", "", &Kept { indexes: vec![] }));
    let mut sieved = server.watch("a", &[("view", "sieve")]);
    let mut selected = server.watch("a", &[("topic", "jazz"), ("actor", "b"), ("kind", "post")]);
    server.say("b", "plain");
    server.say_with("a", "own", json!({"topics": ["jazz"]}));
    let jazz = server.say_with("b", "jazz", json!({"topics": ["jazz"]}));
    assert_eq!(selected.summaries(), [format!("activity {jazz}")]);
    assert_eq!(sieved.summaries(), NOTHING);
    assert_eq!(server.home("a").with("view", "sieve").ids(), NOTHING);
}

#[test]
fn a_share_goes_with_its_original() {
    let server = following_b(Server::builder());
    let (original, other) = (server.say("c", "post"), server.say("d", "post"));
    let share = server.share("b", &original);
    server.share("b", &other);
    let mut watch = server.watch("a", &[]);
    server.edit(&original, json!({"data": {"text": "edited"}}));
    assert_eq!(watch.events.next_event().data["original"]["data"]["text"], "edited");
    server.retract(&original);
    assert_eq!(watch.summaries(), [format!("delete {share}")]);
    server.set_profile("e", json!({"protected": true}));
    assert_eq!(watch.summaries(), NOTHING);
    server.set_profile("d", json!({"protected": true}));
    assert_eq!(watch.summaries(), ["reset"]);
}

#[test]
fn replacement_and_expiry_bring_their_events() {
    let server = following_b(Server::builder());
    let merge = json!({"merge": {"key": "status", "mode": "replace"}});
    let old = server.say_with("b", "old", merge.clone());
    let mut watch = server.watch("a", &[]);
    let new = server.say_with("b", "new", merge);
    assert_eq!(watch.summaries(), [format!("activity {new}"), format!("delete {old}")]);
    server.edit(&new, json!({"expires": from_now(1)}));
    while watch.events.next_event().summary() != format!("delete {new}") {}
    assert_eq!(watch.events.next_event().summary(), format!("update {old}"));
}

#[test]
fn a_change_of_relations_resets_and_the_stream_follows_the_new_sources() {
    let server = Server::start();
    // Nobody has mentioned this user yet.
    let mut watch = server.watch("a", &[]);
    server.follow("a", "b");
    assert_eq!(watch.summaries(), ["reset"]);
    let id = server.say("b", "post");
    assert_eq!(watch.summaries(), [format!("activity {id}")]);
    server.relate("a", "hidden", &id);
    assert_eq!(watch.summaries(), [format!("delete {id}")]);
    server.relate("b", "mutes", "a");
    assert_eq!(watch.summaries(), NOTHING);
    server.relate("b", "blocks", "a");
    assert_eq!(watch.summaries(), ["reset"]);
    server.say("b", "post");
    assert_eq!(watch.summaries(), NOTHING);
}

#[test]
fn notifications_arrive_with_the_badge() {
    let server = Server::start();
    server.relate("a", "mutes", "m");
    let id = server.say("a", "post");
    let mut watch = server.watch("a", &[]);
    server.react("m", "like", &id);
    assert_eq!(watch.summaries(), NOTHING);
    server.react("b", "like", &id);
    let (event, mut page) = (watch.events.next_event(), server.listing("a", "inbox").page().0);
    assert_eq!(event.name, "notification");
    let counts = json!({"users": {}, "unread": 1, "unseen": 1});
    assert_eq!(event.data, merged(page["items"][0].take(), counts));

    server.post("/v1/users/a/inbox/marks", json!({"seen": "all"})).expect(204);
    assert_eq!(watch.events.next_event().data, json!({"unread": 1, "unseen": 0}));
    server.unreact("b", "like", &id);
    let event = watch.events.next_event();
    assert_eq!((&*event.name, event.data), ("badge", json!({"unread": 0, "unseen": 0})));
}

#[test]
fn nothing_is_lost_on_reconnecting_even_across_a_restart() {
    let mut server = following_b(Server::builder().nodes_if_clustered(2));
    let (old, own) = (server.say("b", "old"), server.say("a", "own"));
    let mut watch = server.watch("a", &[]);
    let start = watch.events.last_id.clone();
    let new = server.say("b", "new");
    server.retract(&old);
    server.react("b", "like", &own);
    let expected = [
        format!("activity {new}"),
        format!("delete {old}"),
        format!("notification reaction:{own}:like"),
    ];

    watch.resume_from(&start);
    let events = watch.so_far();
    assert_eq!(Vec::from_iter(events.iter().map(Event::summary)), expected);
    server.restart();
    assert!(watch.events.try_next().is_none(), "stopping ends a stream");
    assert!(!server.logs().contains("still under way"));
    watch.resume_from(&start);
    assert_eq!(watch.summaries(), expected);
    watch.events = Events::open(watch.feed.with("last_event_id", &events[0].id).request());
    assert_eq!(watch.summaries(), expected[1..]);
}

#[test]
fn an_id_that_cannot_be_gone_on_from_brings_a_reset() {
    let mut server = following_b(Server::builder().set("log-retention", 1));
    let mut watch = server.watch("a", &[]);
    let start = watch.events.last_id.clone();
    for id in ["nonsense", "0-1"] {
        watch.resume_from(id);
        assert_eq!(watch.events.next_event().name, "reset");
    }
    (0..4).for_each(|_| drop(server.say("b", "post")));
    server.restart();
    wait_until("the log is trimmed", || {
        watch.resume_from(&start);
        watch.events.next_event().name == "reset"
    });
    let id = server.say("b", "post");
    assert_eq!(watch.summaries(), [format!("activity {id}")]);
}

#[test]
fn the_query_takes_a_token_and_never_a_key() {
    let server = following_b(Server::builder());
    let (stream, token) = (server.without_key().listing("a", "stream"), server.signed_in("a"));
    stream.reply().problem(401, "token");
    stream.with("token", server.key()).reply().problem(401, "token");
    stream.with("token", server.signed_in("b").key()).reply().problem(403, "another user");
    let stream = stream.with("token", token.key());
    stream.with("view", "nope").reply().problem(422, "view");
    stream.with("veiw", "top").reply().problem(422, "veiw");
    let mut open: Vec<_> = (0..100).map(|_| Events::open(stream.request())).collect();
    if server.node_count() == 1 {
        stream.reply().problem(429, "streams");
    }
    let id = server.say("b", "post");
    assert!(open.iter_mut().all(|it| it.next_event().summary() == format!("activity {id}")));
    drop(open);
    wait_until("closed streams are let go", || server.metric("feedloom_streams ") == 0.0);
}

#[test]
fn a_stream_ends_with_its_credential() {
    let server = Server::start();
    let minted = server.post("/v1/users/a/tokens", json!({"expires_in": 3})).expect(201);
    let mut expiring = server.with_key(&string(&minted["token"])).watch("a", &[]);
    let (app_id, app) = server.create_app(json!({"name": "third", "scopes": ["read"]}));
    for user in ["b", "c"] {
        let grant = format!("/v1/users/{user}/grants/third");
        server.put(&grant, json!({"scopes": ["read"]})).expect(204);
    }
    let (mut ungranted, mut revoked) = (app.watch("b", &[]), app.signed_in("c").watch("c", &[]));

    server.unrelate("b", "grants", "third");
    assert!(ungranted.events.try_next().is_none());
    let key = string(&server.get(&format!("/v1/apps/{app_id}")).expect(200)["keys"][0]["id"]);
    server.delete(&format!("/v1/apps/{app_id}/keys/{key}")).expect(204);
    assert!(revoked.events.try_next().is_none());
    assert!(expiring.events.try_next().is_none());
    wait_until("the server has let them go", || server.metric("feedloom_streams ") == 0.0);
    expiring.feed.reply().problem(401, "expired");
}

#[test]
fn a_client_that_stops_reading_is_dropped_and_harms_nobody() {
    let server = following_b(Server::builder());
    let (mut stalled, mut reading) = (server.watch("a", &[]), server.watch("a", &[]));
    let post = json!({"actor": "b", "kind": "post", "data": {"text": "x".repeat(60_000)}});
    let mut ids = Vec::new();
    // More than the buffers of a connection hold.
    for _ in 0..6 {
        ids.extend(server.publish_all(vec![post.clone(); 50]));
        assert_eq!(reading.so_far().len(), 50);
    }
    wait_until("it is dropped", || server.metric("feedloom_streams_dropped_total") == 1.0);
    let mut received = Vec::from_iter(std::iter::from_fn(|| stalled.events.try_next()));
    assert!(received.len() < ids.len());
    stalled.resume_from(&received.last().unwrap().id);
    received.extend(stalled.so_far());
    received.retain(|event| event.name == "activity");
    assert_eq!(strings(&received.into_iter().map(|it| it.data).collect(), "/activity/id"), ids);
}
