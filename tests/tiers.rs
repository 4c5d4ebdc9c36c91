//! Hot, warm and cold readers, pushed and pulled sources: none of it changes an answer.

use crate::harness::*;

fn reads(server: &Server, tier: &str) -> f64 {
    server.metric(&format!(r#"feedloom_home_reads_total{{tier="{tier}""#))
}

#[test]
fn hot_warm_and_cold_readers_get_identical_pages() {
    let server = Server::start();
    for (user, target) in [("a", "b"), ("a", "c"), ("a", "group"), ("b", "a")] {
        server.follow(user, target);
    }
    server.set_profile("b", json!({"name": "Bea"}));
    server.home("a").page();
    let original = server.say("author", "news");
    server.share("b", &original);
    server.share("c", &original);
    server.react("a", "like", &server.say_to("b", "friends", "for a friend"));
    server.say_to("c", "friends", "not for a");
    server.say_to("d", "feed:group", "for members");
    server.say_with("b", "back-dated", json!({"time": ago(86_400), "topics": ["old"]}));
    server.retract(&server.say("b", "deleted"));

    let read = || {
        let page = server.home("a").with("template", "web").page().0;
        (page["items"].clone(), page["users"].clone())
    };
    let hot = read();
    assert_eq!((hot.0.as_array().unwrap().len(), reads(&server, "hot")), (4, 1.0));
    for tier in ["warm", "cold"] {
        server.drop_caches(tier);
        let before = reads(&server, tier);
        assert_eq!(read(), hot, "{tier}");
        assert_eq!(reads(&server, tier), before + 1.0, "{tier}");
    }
}

#[test]
fn paging_goes_on_below_the_timeline_to_the_very_first() {
    let server = Server::start();
    server.follow("a", "b");
    server.home("a").page();
    let ids = server.say_many("b", 1050);
    for tier in ["warm", "cold", "warm"] {
        assert_eq!(server.home("a").with("limit", 100).ids(), ids);
        server.drop_caches(tier);
    }
}

#[test]
fn a_timeline_emptied_by_deletes_still_leads_to_what_is_below() {
    let server = Server::builder().set("timeline-depth", 5).start();
    server.follow("a", "b");
    server.home("a").page();
    let ids = server.say_many("b", 40);
    server.home("a").page();
    ids[..30].iter().for_each(|id| server.retract(id));
    assert_eq!(server.home("a").page().ids(), ids[30..]);
}

#[test]
fn a_reader_who_was_away_misses_nothing() {
    for tier in ["cold", "warm"] {
        let server = Server::start();
        server.follow("a", "b");
        server.home("a").page();
        let first = server.say_many("b", 5);
        server.drop_caches(tier);
        let second = server.say_many("b", 5);
        assert_eq!(server.home("a").ids().len(), 10);
        let third = server.say_many("b", 5);
        assert_eq!(server.home("a").ids(), [third, second, first].concat());
    }
}

#[test]
fn follows_made_while_warm_are_there_on_return() {
    let server = Server::start();
    server.follow("a", "b");
    server.say("b", "b's");
    server.say("c", "c's history");
    server.home("a").page();
    server.drop_caches("warm");
    server.follow("a", "c");
    server.unfollow("a", "b");
    server.say("c", "c's news");
    assert_eq!(server.home("a").texts(), ["c's news", "c's history"]);
}

#[test]
fn a_follow_or_a_post_during_a_first_read_is_on_the_next_page() {
    let server = Server::start();
    let mut expected = [server.say_many("b", 20), server.say_many("c", 1)].concat();
    for round in 0..20 {
        let reader = format!("reader-{round}");
        server.follow(&reader, "b");
        if round % 4 == 0 {
            server.drop_caches("cold");
        }
        std::thread::scope(|scope| {
            scope.spawn(|| server.unsynced().home(&reader).page());
            scope.spawn(|| server.follow(&reader, "c"));
            expected.push(server.say("b", "racing"));
        });
        assert_eq!(sorted(server.home(&reader).with("limit", 100).ids()), sorted(&expected));
    }
}

#[test]
fn a_source_past_the_push_limit_costs_no_inserts_and_is_still_read() {
    let server = Server::builder().set("push-limit", 3).start();
    let fans: Vec<_> = (0..6).map(|n| format!("fan-{n}")).collect();
    for fan in &fans {
        server.follow(fan, "star");
        server.home(fan).page();
    }
    let inserts = server.metric("feedloom_timeline_inserts_total");
    let ids = server.say_many("star", 10);
    for fan in &fans {
        assert_eq!(server.home(fan).ids(), ids);
    }
    assert_eq!(server.metric("feedloom_timeline_inserts_total"), inserts);
}

#[test]
fn a_source_may_change_between_push_and_pull_while_a_reader_pages() {
    let mut server = Server::builder().set("push-limit", 3).set("timeline-depth", 20).start();
    server.follow("a", "star");
    server.follow("a", "b");
    let home = server.home("a").with("limit", 4);
    let mut all = home.ids();
    for round in 0..5 {
        let before = all.clone();
        let first = home.page();
        for fan in (0..5).map(|n| format!("fan-{n}")) {
            if round % 2 == 0 {
                server.follow(&fan, "star")
            } else {
                server.unfollow(&fan, "star")
            }
            server.home(&fan).page();
        }
        let new = reversed([server.say_many("star", 6), server.say_many("b", 2)]).concat();
        all = [new.clone(), all].concat();
        if round == 3 {
            server.flush();
            server.kill_and_restart();
        }

        let rest = first.next().map(|next| home.at(&next).ids()).unwrap_or_default();
        assert_eq!([first.ids(), rest].concat(), before, "round {round}");
        assert_eq!(sorted(home.at(&first.newer()).ids()), sorted(new), "round {round}");
        assert_eq!(home.ids(), all, "round {round}");
    }
}

#[test]
fn readers_beyond_the_hot_limit_turn_warm_and_keep_receiving() {
    let server = Server::builder().set("hot-readers", 2).start();
    let readers: Vec<_> = (0..8).map(|n| format!("reader-{n}")).collect();
    readers.iter().for_each(|reader| server.follow(reader, "b"));
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.insert(0, server.say("b", "news"));
        readers.iter().for_each(|reader| assert_eq!(server.home(reader).ids(), ids));
        server.flush();
    }
    wait_until("six readers are warm", || server.metric(r#"feedloom_readers{tier="warm""#) >= 6.0);
    assert!(server.metric(r#"feedloom_readers{tier="hot""#) <= 2.0);
    assert_eq!(reads(&server, "cold"), 8.0);
}

#[test]
fn a_restart_with_other_settings_changes_no_answer() {
    let mut server = Server::builder().set("timeline-depth", 5).set("push-limit", 0).start();
    server.follow("a", "b");
    let mut ids = server.home("a").ids();
    for (depth, push_limit) in [(50, 100), (3, 0), (1000, 100)] {
        ids = [server.say_many("b", 12), ids].concat();
        server.reconfigure(|builder| {
            builder.set("timeline-depth", depth).set("push-limit", push_limit)
        });
        server.restart();
        assert_eq!(server.home("a").with("limit", 7).ids(), ids);
    }
}

#[test]
fn caches_stay_within_the_memory_budget() {
    let server = Server::builder().set("memory", "2MiB").start();
    server.follow("a", "b");
    let large = json!({"actor": "b", "kind": "post", "data": {"text": "x".repeat(5000)}});
    let ids = reversed(server.publish_all(vec![large; 600]));
    assert_eq!(server.home("a").with("limit", 100).ids(), ids);
    let held = server.metric("feedloom_memory_bytes");
    assert!((100_000.0..2_097_152.0).contains(&held), "{}", server.get("/metrics").text());
}
