use crate::harness::*;

fn hot(client: &Client) -> Feed {
    Feed::new(client, "/v1/hot")
}

fn liked(server: &Server, actor: &str, likes: usize, fields: Value) -> String {
    let id = server.say_with(actor, actor, fields);
    (0..likes).for_each(|fan| server.react(&format!("fan{fan}"), "like", &id));
    id
}

#[test]
fn each_period_ranks_its_own_activities_by_engagement() {
    let server = Server::start();
    liked(&server, "month", 9, json!({"time": ago(8 * 86_400)}));
    liked(&server, "week", 9, json!({"time": ago(86_400 + 60)}));
    liked(&server, "day", 3, json!({"time": ago(3_660)}));
    liked(&server, "hour", 1, json!({"time": ago(3_000)}));
    let quiet = liked(&server, "quiet", 0, json!({}));
    assert_eq!(hot(&server).with("period", "hour").texts(), ["hour", "quiet"]);
    assert_eq!(hot(&server).texts(), ["day", "hour", "quiet"]);
    let week = hot(&server).with("period", "week").with("limit", 1);
    assert_eq!(week.texts(), ["week", "day", "hour", "quiet"]);

    (0..9).for_each(|fan| server.react(&format!("fan{fan}"), "like", &quiet));
    assert_eq!(hot(&server).texts()[0], "quiet");
    hot(&server).with("period", "year").reply().problem(422, "period");
    hot(&server.without_key()).reply().problem(401, "key");
}

#[test]
fn only_what_is_public_now_is_hot_even_for_a_follower() {
    let server = Server::builder().embedded().start();
    server.follow("a", "circle");
    server.say_to("circle", "followers", "circle");
    let ids =
        ["open", "narrowed", "deleted", "shy", "blocked", "muted"].map(|it| server.say(it, it));
    server.follow("a", "narrowed");
    server.follow("a", "shy");
    assert_eq!(hot(&server).with("viewer", "a").ids().len(), ids.len());

    server.edit(&ids[1], json!({"audience": {"to": ["followers"]}}));
    server.retract(&ids[2]);
    server.set_profile("shy", json!({"protected": true}));
    server.relate("blocked", "blocks", "a");
    server.relate("a", "mutes", "muted");
    let hot = hot(&server.unsynced());
    assert_eq!(hot.with("viewer", "a").texts(), ["open"]);
    assert_eq!(sorted(hot.texts()), ["blocked", "muted", "open"]);
}

#[test]
fn an_engaging_activity_is_found_behind_thousands_of_newer_ones() {
    let server = Server::start();
    let classic = liked(&server, "classic", 2, json!({"time": ago(20 * 3_600)}));
    server.say_many("chatty", 2_500);
    assert_eq!(hot(&server).page().ids()[0], classic);
}
