//! Notifications: groups, marks, and a badge that agrees with the list.

use feedloom_proto::Kept;

use crate::harness::*;
use crate::plugins::guest::Guest;

fn inbox(server: &Server) -> Feed {
    server.listing("a", "inbox")
}

/// Each item as `KIND ACTORS`, once the counts are seen to agree with the list.
#[track_caller]
fn lines(feed: &Feed) -> Vec<String> {
    let (items, page) = (feed.items(), feed.page());
    let lacking = |mark| items.iter().filter(|item| item[mark] == false).count();
    assert_eq!(
        (&page.0["unread"], &page.0["unseen"]),
        (&lacking("read").into(), &lacking("seen").into())
    );
    let line = |item: &Value| {
        format!("{} {}", string(&item["kind"]), strings(&item["actors"], "").join(","))
    };
    items.iter().map(line).collect()
}

#[track_caller]
fn badge(feed: &Feed) -> Value {
    lines(feed);
    let page = feed.page().0;
    json!([page["unread"], page["unseen"]])
}

#[track_caller]
fn mark(server: &Server, marks: Value) {
    server.post("/v1/users/a/inbox/marks", marks).expect(204);
}

#[test]
fn every_kind_arrives_grouped_and_newest_first() {
    let mut server = Server::start();
    server.set_profile("b", json!({"name": "Bea"}));
    server.set_profile("a", json!({"protected": true}));
    server.follow("b", "a");
    server.follow("c", "a");
    server.signed_in("d").put_empty("/v1/users/d/following/a").expect(202);
    let id = server.say("a", "post");
    server.react("b", "like", &id);
    server.react("a", "like", &id);
    server.comment("b", &id, "one");
    server.comment("b", &id, "two");
    let share = server.share("b", &id);
    server.share("c", &share);
    server.say_to("c", "user:a", "hello");
    server.react("c", "like", &id);
    server.kill_and_restart();

    let feed = inbox(&server).with("template", "text");
    let expected =
        ["reaction c,b", "mention c", "share c,b", "comment b", "request d", "follow c,b"];
    assert_eq!(lines(&feed.with("limit", 2)), expected);
    let page = feed.page();
    let [likes, mention, _, comments, ..] = page.items() else { panic!("{page:?}") };
    assert_eq!(likes["id"], format!("reaction:{id}:like"));
    assert_eq!((&likes["reaction"], &likes["count"]), (&json!("like"), &json!(2)));
    assert_eq!(likes["item"]["activity"]["id"], id);
    assert!(string(&mention["item"]["rendered"]).contains("hello"));
    assert_eq!([&comments["count"], &comments["actor_count"]], [2, 1]);
    assert_eq!(comments["comment"]["text"], "two");
    assert_eq!(page.0["users"]["b"]["name"], "Bea");

    server.relate("a", "followers", "d");
    assert_eq!(lines(&inbox(&server).with("kind", "follow,request")), ["follow d,c,b"]);
}

#[test]
fn what_is_undone_takes_its_notification_away() {
    let server = Server::start();
    let (id, feed) = (server.say("a", "post"), inbox(&server));
    server.react("b", "up", &id);
    server.react("c", "up", &id);
    let comment = server.comment("b", &id, "hi");
    let share = server.share("b", &id);
    let mention = server.say_to("b", "user:a", "hello");
    server.follow("b", "a");
    server.react("c", "down", &id);

    server.unreact("c", "down", &id);
    server.delete(&format!("/v1/activities/{id}/comments/{comment}")).expect(204);
    server.edit(&share, json!({"audience": {"except": ["user:a"]}}));
    server.edit(&mention, json!({"audience": {"to": ["public"]}}));
    server.unfollow("b", "a");
    assert_eq!(lines(&feed), ["reaction b"]);
    server.edit(&share, json!({"audience": null}));
    assert_eq!(lines(&feed), ["share b", "reaction b"]);
    server.retract(&id);
    assert_eq!(lines(&feed), NOTHING);
}

#[test]
fn badge_and_list_agree_about_mutes_blocks_and_suspension() {
    let server = Server::start();
    let (id, feed) = (server.say("a", "post"), inbox(&server));
    server.relate("a", "mutes", "b");
    for kind in ["like", "up", "wow", "heart", "sad"] {
        server.react("b", kind, &id);
    }
    assert_eq!((lines(&feed).len(), badge(&feed)), (0, json!([0, 0])));

    let (app_id, app) = server.first_party_app("second");
    app.react("c", "like", &id);
    server.react("d", "like", &id);
    assert_eq!(lines(&feed), ["reaction d,c"]);
    server.relate("d", "blocks", "a");
    assert_eq!(lines(&feed), ["reaction c"]);
    server.patch(&format!("/v1/apps/{app_id}"), json!({"suspended": true})).expect(200);
    assert_eq!(lines(&feed), NOTHING);
    server.unrelate("a", "mutes", "b");
    assert_eq!(badge(&feed), json!([5, 5]));
}

#[test]
fn groups_and_counts_obey_the_kind_filter() {
    let server = Server::start();
    let id = server.say("a", "post");
    server.react("b", "like", &id);
    server.comment("c", &id, "hi");
    server.comment("d", &id, "hi");
    server.follow("e", "a");
    let comments = inbox(&server).with("kind", "comment");
    assert_eq!(lines(&comments), ["comment d,c"]);
    assert_eq!((comments.items()[0]["count"].take(), badge(&comments)), (json!(2), json!([1, 1])));
    server.post("/v1/users/a/inbox/marks?kind=comment", json!({"read": "all"})).expect(204);
    assert_eq!((badge(&comments), badge(&inbox(&server))), (json!([0, 0]), json!([2, 2])));
    inbox(&server).with("kind", "likes").reply().problem(422, "reaction");
}

#[test]
fn marks_cover_what_had_arrived_and_no_more() {
    let server = Server::start();
    let (id, feed) = (server.say("a", "post"), inbox(&server));
    // One commit, and so one millisecond.
    let mention = |actor| json!({"actor": actor, "kind": "post", "audience": {"to": ["user:a"]}});
    server.publish_all(["b", "c", "d"].map(mention));
    mark(&server, json!({"seen": "all"}));
    assert_eq!(badge(&feed), json!([3, 0]));
    mark(&server, json!({"read": [feed.items()[1]["id"]]}));
    assert_eq!(badge(&feed), json!([2, 0]));
    mark(&server, json!({"read": "all"}));
    assert_eq!(badge(&feed), json!([0, 0]));

    server.react("b", "like", &id);
    let newest = feed.page().0["newest"].take();
    server.react("c", "like", &id);
    mark(&server, json!({"read": "all", "through": newest}));
    assert_eq!(badge(&feed), json!([1, 1]));
    server.unreact("c", "like", &id);
    assert_eq!(badge(&feed), json!([0, 0]));

    for (marks, cause) in [
        (json!({}), "read"),
        (json!({"read": "everything"}), "all"),
        (json!({"read": true}), "all"),
        (json!({"seen": ["7"]}), "id"),
        (json!({"read": "all", "through": "now"}), "through"),
    ] {
        server.post("/v1/users/a/inbox/marks", marks).problem(422, cause);
    }
}

#[test]
fn a_back_dated_flood_leaves_the_page_badge_and_stream_unchanged() {
    let server = Server::start();
    server.follow("a", "b");
    let (id, fresh) = (server.say("a", "post"), server.say_many("b", 30));
    let mut watch = server.watch("a", &[]);
    let old = json!({"actor": "b", "kind": "post", "time": ago(7_200), "refers_to": id,
        "audience": {"to": ["public", "user:a"]}});
    server.publish_all(vec![old; 1_000]);
    let follows = json!({"items": [{"user": "c", "target": "a"}], "imported": true});
    server.post("/v1/follows/batch", follows).expect(200);
    server.put("/v1/users/d/following/a", json!({"time": ago(7_200)})).expect(204);
    assert_eq!(server.home("a").page().ids(), fresh);
    assert_eq!(badge(&inbox(&server)), json!([0, 0]));
    assert_eq!(watch.summaries(), NOTHING);
}

#[test]
fn a_crowd_is_counted_up_to_the_limit_and_hides_nothing_else() {
    let server = Server::start();
    let (id, feed) = (server.say("a", "post"), inbox(&server));
    server.comment("b", &id, "early");
    let shares =
        |actor: &str, count| vec![json!({"actor": actor, "kind": "share", "refers_to": id}); count];
    server.publish_all([shares("c", 1), shares("d", 999)].concat());
    let item = feed.items().remove(0);
    assert_eq!((&item["count"], item.get("more")), (&json!(1_000), None));
    server.relate("a", "mutes", "d");
    assert_eq!(lines(&feed), ["share c", "comment b"]);
    server.publish_all(shares("e", 1_100));
    let item = feed.items().remove(0);
    assert_eq!((&item["count"], &item["more"]), (&json!(1_000), &json!(true)));

    let mentions = |actor, count| {
        vec![json!({"actor": actor, "kind": "post", "audience": {"to": ["user:a"]}}); count]
    };
    server.publish_all([mentions("f", 250), mentions("d", 450)].concat());
    let expected = [vec!["mention f"; 200], vec!["share e", "comment b"]].concat();
    assert_eq!(lines(&feed.with("limit", 100)), expected);
}

#[test]
fn a_business_filters_its_own_in_the_inbox_and_the_stream() {
    let server = Server::start();
    let keeping = |indexes| -> Guest {
        let guest = crate::plugins::poster("probe", "x").manifest("business.filter = true");
        guest.answers("filter", "", &Kept { indexes })
    };
    server.deploy(&keeping(vec![0]));
    let id = string(&server.send_to("probe").expect(200)["items"][0]["id"]);
    server.react("c", "like", &id);
    assert_eq!(lines(&server.listing("b", "inbox")), ["reaction c"]);
    let mut watch = server.watch("b", &[]);
    server.deploy(&keeping(vec![]));
    assert_eq!(watch.summaries(), ["reset"]);
    server.send_to("probe").expect(200);
    server.react("d", "like", &id);
    assert_eq!(watch.summaries(), NOTHING);
    assert_eq!(lines(&server.listing("b", "inbox")), NOTHING);
}

#[test]
fn an_inbox_is_its_owner_s_alone() {
    let server = Server::start();
    let (own, other) = (server.signed_in("a"), server.signed_in("b"));
    assert_eq!(own.listing("a", "inbox").page().0["unread"], 0);
    other.listing("a", "inbox").reply().problem(403, "token");
    other.post("/v1/users/a/inbox/marks", json!({"read": "all"})).problem(403, "token");
    own.get("/v1/notifications").problem(403, "first-party");
    let (_, app) = server.create_app(json!({"name": "third", "scopes": ["read"]}));
    app.get("/v1/notifications").problem(403, "first-party");
    app.listing("a", "inbox").reply().problem(403, "granted");
}

#[test]
fn a_push_service_reads_everyone_s_notifications_once_and_in_order() {
    let server = Server::start();
    let (of_a, of_b) = (server.say("a", "post"), server.say("b", "post"));
    server.relate("a", "mutes", "m");
    server.react("c", "like", &of_a);
    for kind in ["like", "up", "wow"] {
        server.react("m", kind, &of_a);
    }
    server.comment("a", &of_b, "hi");
    server.follow("d", "a");

    let (feed, mut after) =
        (Feed::new(&server, "/v1/notifications").with("limit", 2), "0".to_owned());
    let mut read_on = || {
        let mut lines = Vec::new();
        loop {
            let page = feed.with("after", &after).page();
            let line = |item: &Value| {
                ["user", "kind", "actor"].map(|field| string(&item[field])).join(" ")
            };
            lines.extend(page.items().iter().map(line));
            after = page.next().unwrap();
            if page.0["more"] == false {
                return lines;
            }
        }
    };
    assert_eq!(read_on(), ["a reaction c", "b comment a", "a follow d"]);
    assert_eq!(read_on(), NOTHING);
    server.react("d", "like", &of_a);
    assert_eq!(read_on(), ["a reaction d"]);
    feed.with("after", "x").reply().problem(400, "after");
    feed.with("after", "0-1").reply().problem(410, "restored");
}
