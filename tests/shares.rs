//! Shares: what they refer to, how they group, and when they go.

use crate::harness::*;

/// `a` follows `b`, who shares a post of `c`. Returns the post and the share.
fn shared_post(server: &Server) -> (String, String) {
    server.follow("a", "b");
    let original = server.say("c", "worth sharing");
    let share = server.share("b", &original);
    assert_eq!(server.home("a").ids(), [share.as_str()]);
    (original, share)
}

#[test]
fn a_share_comes_with_its_original_as_it_is_now() {
    let server = Server::start();
    let (original, _) = shared_post(&server);
    server.edit(&original, json!({"data": {"text": "edited"}}));
    let item = &server.home("a").items()[0];
    assert_eq!(item["activity"]["refers_to"], original);
    assert_eq!(item["original"], server.read(&original, Some("a")).unwrap());
    assert_eq!(item["original"]["data"]["text"], "edited");
    assert_eq!(item.get("group"), None);
}

#[test]
fn a_share_of_a_share_refers_to_the_original() {
    let server = Server::start();
    let (original, share) = shared_post(&server);
    let second = server.share("d", &share);
    server.retract(&share);
    assert_eq!(server.read(&second, None).unwrap()["refers_to"], original);
}

#[test]
fn a_share_may_name_its_original_by_foreign_id_even_in_the_same_batch() {
    let server = Server::start();
    let name = json!({"actor": "c", "foreign_id": "post-1"});
    let share = json!({"actor": "b", "kind": "share", "refers_to": name});
    server.post("/v1/activities", share.clone()).problem(422, "refers_to");
    let ids = server.publish_all([merged(name, json!({"kind": "post"})), share]);
    assert_eq!(server.read(&ids[1], None).unwrap()["refers_to"], ids[0]);
}

#[test]
fn what_cannot_be_seen_cannot_be_shared_or_told_from_what_does_not_exist() {
    let server = Server::start();
    let private = server.say_to("c", "followers", "private");
    let deleted = server.say("c", "deleted");
    server.retract(&deleted);
    let by_blocker = server.say("blocker", "public");
    server.relate("blocker", "blocks", "b");

    let refusal = |id: &str| {
        let share = json!({"actor": "b", "kind": "share", "refers_to": id});
        let problem = server.post("/v1/activities", share).problem(422, "refers_to");
        problem.to_string().replace(id, "ID")
    };
    for id in [private, deleted, by_blocker] {
        assert_eq!(refusal(&id), refusal("123456789"));
    }
    assert_eq!(server.home("b").ids(), NOTHING);
}

#[test]
fn shares_group_with_each_other_and_their_original() {
    let server = Server::start();
    let (original, by_b) = shared_post(&server);
    server.follow("a", "d");
    let between = server.say("d", "between");
    let by_d = server.share("d", &original);

    let items = server.home("a").items();
    assert_eq!(strings(&items.clone().into(), "/activity/id"), [by_d.as_str(), &between]);
    assert_eq!(items[0]["group"], json!({"count": 2, "actors": ["d", "b"], "ids": [by_d, by_b]}));

    server.follow("a", "c");
    let all = json!({"count": 3, "actors": ["d", "b", "c"], "ids": [by_d, by_b, original]});
    assert_eq!(server.home("a").items()[0]["group"], all);
}

#[test]
fn deleting_the_original_takes_its_shares_away() {
    let server = Server::start();
    let (original, share) = shared_post(&server);
    server.say("b", "unrelated");
    server.retract(&original);
    assert_eq!(server.home("a").texts(), ["unrelated"]);
    assert_eq!(server.home("b").texts(), ["unrelated"]);
    assert_eq!(server.read(&share, Some("b")), None);
}

#[test]
fn a_share_never_widens_its_originals_audience() {
    let server = Server::start();
    let (original, share) = shared_post(&server);
    server.follow("b", "c");
    server.edit(&original, json!({"audience": {"to": ["followers"]}}));
    assert_eq!(server.home("a").ids(), NOTHING);
    assert_eq!(server.activities_of("b").ids(), NOTHING);
    assert_eq!(server.read(&share, Some("a")), None);

    server.follow("a", "c");
    assert_eq!(server.home("a").ids(), [share, original]);
}

#[test]
fn muting_or_blocking_the_originals_actor_hides_the_share() {
    let server = Server::start();
    let (_, share) = shared_post(&server);
    for (user, relation, target) in
        [("a", "mutes", "c"), ("a", "blocks", "c"), ("c", "blocks", "a")]
    {
        server.relate(user, relation, target);
        assert_eq!(server.home("a").ids(), NOTHING, "{user} {relation} {target}");
        assert_eq!(server.read(&share, Some("a")).is_some(), relation == "mutes");
        server.unrelate(user, relation, target);
        assert_eq!(server.home("a").ids(), [share.as_str()]);
    }
}

#[test]
fn an_undone_share_leaves_the_item_credited_to_the_other_sharer() {
    let server = Server::start();
    server.follow("a", "b");
    server.follow("a", "c");
    let original = server.say("author", "news");
    let by_c = server.share("c", &original);
    let by_b = server.share("b", &original);
    assert_eq!(server.home("a").items()[0]["activity"]["actor"], "b");

    server.retract(&by_b);
    let items = server.home("a").items();
    assert_eq!(items.len(), 1);
    assert_eq!(member_ids(&items[0]), [by_c]);
    assert_eq!(items[0]["original"]["id"], original);
}

#[test]
fn a_group_leaves_out_members_that_the_reader_may_not_see() {
    let server = Server::start();
    let (original, _) = shared_post(&server);
    server.follow("a", "secretive");
    let audience = json!({"to": ["friends"]});
    server.say_with("secretive", "psst", json!({"refers_to": original, "audience": audience}));
    let page = server.home("a").with("template", "web").reply().with_status(200).text();
    assert!(!page.contains("secretive") && !page.contains("psst"), "{page}");
}
