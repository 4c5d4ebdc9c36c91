//! Following `next` and `newer`: nothing repeated, nothing missed.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::harness::*;

fn sizes(pages: &[Page]) -> Vec<usize> {
    pages.iter().map(|page| page.items().len()).collect()
}

#[test]
fn an_empty_feed_has_an_end_and_a_way_to_what_comes() {
    let server = Server::start();
    let page = server.home("a").page();
    assert_eq!((&page.0["items"], &page.0["users"], page.next()), (&json!([]), &json!({}), None));
    server.say("a", "first");
    assert_eq!(server.home("a").at(&page.newer()).texts(), ["first"]);
}

#[test]
fn pages_are_full_until_the_feed_ends() {
    let server = Server::start();
    server.follow("a", "b");
    let ids = server.say_many("b", 450);
    for view in ["latest", "top"] {
        let home = server.home("a").with("view", view);
        assert_eq!(sizes(&home.pages()), [30; 15], "{view}");
        assert_eq!(sizes(&home.with("limit", 100).pages()), [100, 100, 100, 100, 50], "{view}");
        assert_eq!(sorted(home.with("limit", 70).ids()), sorted(&ids), "{view}");
    }
    assert_eq!(server.home("a").ids(), ids);
    assert_eq!(server.activities_of("b").ids(), ids);
}

#[test]
fn equal_times_page_once_each_with_the_later_arrival_first() {
    let server = Server::builder().set("timeline-depth", 3).start();
    server.follow("a", "b");
    server.follow("a", "c");
    let time = json!({"time": ago(60)});
    let ids =
        ["b", "c", "b", "b", "c", "c", "b"].map(|actor| server.say_with(actor, "x", time.clone()));
    for tier in ["warm", "cold", "warm"] {
        assert_eq!(server.home("a").with("limit", 1).ids(), reversed(&ids));
        server.drop_caches(tier);
    }
}

#[test]
fn newer_catches_up_without_a_gap() {
    let server = Server::builder().set("timeline-depth", 25).start();
    server.follow("a", "b");
    server.say("b", "already read");
    let home = server.home("a").with("limit", 20);
    let newer = home.page().newer();
    let arrivals = reversed(server.say_many("b", 70));

    let pages = home.at(&newer).pages();
    let expected: Vec<_> = arrivals.chunks(20).map(reversed).collect();
    assert_eq!(pages.iter().map(Page::ids).collect::<Vec<_>>(), expected);
    assert!(pages[..3].iter().all(|page| page.next() == Some(page.newer())));

    let caught_up = home.at(&pages[3].newer());
    assert_eq!(caught_up.ids(), NOTHING);
    server.say_with("b", "back-dated", json!({"time": ago(86_400)}));
    assert_eq!(caught_up.texts(), ["back-dated"]);
}

#[test]
fn newer_leaves_no_gap_after_a_flood_a_trimmed_log_and_a_restart() {
    let mut server = Server::builder().set("log-retention", 10).start();
    server.follow("a", "b");
    let views =
        ["latest", "top"].map(|view| server.home("a").with("view", view).with("limit", 100));
    let cursors = views.each_ref().map(|home| home.page().newer());
    let ids = server.say_many("b", 1200);
    server.flush();
    server.restart();
    for (home, cursor) in views.iter().zip(cursors) {
        assert_eq!(sorted(home.at(&cursor).ids()), sorted(&ids));
    }
}

#[test]
fn next_and_newer_divide_the_feed_between_them() {
    let server = Server::start();
    server.follow("a", "b");
    let old = [300, 200, 100].map(|age| server.say_with("b", "old", json!({"time": ago(age)})));
    let home = server.home("a").with("limit", 1);
    let first = home.page();
    let late = [server.say_with("b", "late", json!({"time": ago(250)})), server.say("b", "late")];

    let rest = home.at(&first.next().unwrap()).pages();
    assert_eq!(rest.iter().flat_map(Page::ids).collect::<Vec<_>>(), reversed(&old[..2]));
    // A client may keep the `newer` of whichever page it read last.
    for page in [&first, &rest[1]] {
        assert_eq!(home.at(&page.newer()).ids(), late);
    }
}

#[test]
fn an_edit_is_not_an_arrival() {
    let server = Server::start();
    let id = server.say("b", "first");
    let newer = server.home("b").page().newer();
    server.edit(&id, json!({"data": {"text": "edited"}}));
    server.react("a", "like", &id);
    assert_eq!(server.home("b").at(&newer).ids(), NOTHING);
}

#[test]
fn an_old_cursor_gives_the_same_items_after_more_posts_and_a_restart() {
    let mut server = Server::builder().set("timeline-depth", 50).start();
    server.follow("a", "b");
    server.say_many("b", 45);
    let rests = ["latest", "top"].map(|view| {
        let home = server.home("a").with("view", view).with("limit", 10);
        home.at(&home.page().next().unwrap())
    });
    let before = rests.each_ref().map(Feed::ids);
    server.say_many("b", 300);
    server.kill_and_restart();
    assert_eq!(rests.each_ref().map(Feed::ids), before);
    assert_eq!(before[0].len(), 35);
}

#[test]
fn deletes_between_pages_skip_nothing_else() {
    let server = Server::start();
    for view in ["latest", "top"] {
        let ids = server.say_many(view, 12);
        let home = server.home(view).with("view", view).with("limit", 4);
        let first = home.page();
        let unread: Vec<_> = ids.iter().filter(|id| !first.ids().contains(id)).collect();
        first.ids().iter().chain([unread[0]]).for_each(|id| server.retract(id));
        assert_eq!(sorted(home.at(&first.next().unwrap()).ids()), sorted(&unread[1..]), "{view}");
    }
}

#[test]
fn ranked_paging_yields_each_candidate_once_while_likes_reorder_them() {
    let server = Server::start();
    server.follow("a", "b");
    let ids = server.say_many("b", 40);
    let top = server.home("a").with("view", "top").with("limit", 10);
    let first = top.page();
    for id in &ids[35..] {
        (0..6).for_each(|fan| server.react(&format!("fan-{fan}"), "like", id));
    }
    server.edit(&first.ids()[0], json!({"weight": 0}));
    assert_ne!(top.page().ids(), first.ids(), "the ranking should have changed");

    let rest = top.at(&first.next().unwrap()).ids();
    assert_eq!(sorted([first.ids(), rest].concat()), sorted(ids));
}

#[test]
fn paging_is_exact_while_others_publish_and_react() {
    let server = Server::builder().set("timeline-depth", 40).start();
    server.follow("a", "b");
    let history = server.say_many("b", 230);
    let done = AtomicBool::new(false);
    in_parallel(2, |role| {
        if role == 0 {
            for (round, id) in history.iter().enumerate().take(120) {
                server.say_with("b", "noise", json!({"time": ago(round as i64 % 3)}));
                server.react("fan", "like", id);
            }
            return done.store(true, Ordering::SeqCst);
        }
        for view in ["latest", "top"].into_iter().cycle().take(20) {
            let finished = done.load(Ordering::SeqCst);
            let mut ids = sorted(server.home("a").with("view", view).with("limit", 47).ids());
            assert!(ids.windows(2).all(|pair| pair[0] != pair[1]), "{view} repeated an activity");
            ids.retain(|id| history.contains(id));
            assert_eq!(ids.len(), history.len(), "{view}");
            if finished && view == "top" {
                break;
            }
        }
    });
}

#[test]
fn polling_newer_without_waiting_for_fanout_misses_nothing() {
    let server = Server::start();
    (0..3).for_each(|writer| server.follow("a", &format!("writer-{writer}")));
    let mut newer = server.home("a").page().newer();
    let home = server.unsynced().home("a").with("limit", 7);
    let mut seen = Vec::new();
    let write =
        |writer| Vec::from_iter((0..40).map(|_| server.say(&format!("writer-{writer}"), "x")));
    let published = std::thread::scope(|scope| {
        let writers = scope.spawn(|| in_parallel(3, write).concat());
        wait_until("the writers finish", || {
            let page = home.at(&newer).page();
            seen.extend(page.ids());
            newer = page.newer();
            writers.is_finished()
        });
        writers.join().unwrap()
    });
    seen.extend(server.home("a").with("limit", 7).at(&newer).ids());
    assert_eq!(sorted(seen), sorted(published));
}

#[test]
fn a_flood_of_old_activities_sits_at_its_dates() {
    let server = Server::start();
    server.follow("a", "b");
    let recent = server.say_many("b", 30);
    let first = server.home("a").page();
    let day = |n: i64| json!({"actor": "b", "kind": "post", "time": ago(86_400 * n)});
    let old = server.publish_all((1..=1000).map(day));
    assert_eq!(server.home("a").page().items(), first.items());
    assert_eq!(server.home("a").with("limit", 100).ids(), [recent, old].concat());
}

#[test]
fn a_cursor_grants_nothing_to_another_reader() {
    let server = Server::start();
    server.follow("a", "b");
    (0..3).for_each(|_| drop(server.say_to("b", "followers", "private")));
    let cursor = server.home("a").with("limit", 1).page().next().unwrap();
    for feed in [server.home("stranger"), server.activities_of("b")] {
        let reply = feed.at(&cursor).reply();
        assert!(reply.status < 500 && !reply.text().contains("private"), "{reply:?}");
    }
}

#[test]
fn a_damaged_cursor_is_refused_or_harmless() {
    let server = Server::start();
    server.say_many("b", 5);
    let home = server.home("b").with("view", "top").with("limit", 2);
    home.at("not a cursor").reply().problem(400, "cursor");
    let cursor = home.page().next().unwrap();
    for at in 0..cursor.len() {
        let (head, tail) = (&cursor[..at], &cursor[at + 1..]);
        for damaged in [head.to_owned(), format!("{head}_{tail}"), format!("{head}A{tail}")] {
            let reply = home.at(&damaged).reply();
            assert!(matches!(reply.status, 200 | 400 | 410), "{reply:?}");
        }
    }
}

#[test]
fn a_cursor_from_another_database_is_gone() {
    let (one, other) = (Server::start(), Server::start());
    one.say_many("b", 3);
    other.say_many("b", 3);
    let page = one.home("b").with("limit", 1).page();
    for cursor in [page.next().unwrap(), page.newer()] {
        other.home("b").at(&cursor).reply().problem(410, "cursor");
    }
}
