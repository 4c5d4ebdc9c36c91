//! A write that lands while SQL is being read must not be lost to what that read installs.
//!
//! The reader follows thousands, so that a load takes many times as long as a write.

use crate::harness::*;

const ROUNDS: usize = 6;

fn reader_of_thousands() -> Server {
    let server = Server::start();
    let items: Vec<_> = (0..8000).map(|n| json!({"user": "a", "target": n})).collect();
    server.post("/v1/follows/batch", json!({"items": items})).expect(200);
    server
}

#[test]
fn posts_made_while_a_timeline_is_built_are_in_it() {
    let server = reader_of_thousands();
    for _ in 0..ROUNDS {
        server.drop_caches("cold");
        let mut ids = Vec::new();
        std::thread::scope(|scope| {
            let read = scope.spawn(|| server.unsynced().home("a").page());
            while ids.is_empty() || !read.is_finished() && ids.len() < 100 {
                ids.push(server.say("0", "racing"));
            }
        });
        assert_eq!(server.home("a").with("limit", ids.len()).page().ids(), reversed(ids));
    }
}

#[test]
fn a_block_made_while_relations_are_loaded_holds() {
    let server = reader_of_thousands();
    let mut ids: Vec<_> = (0..ROUNDS).map(|actor| server.say(&actor.to_string(), "x")).collect();
    while ids.pop().is_some() {
        server.drop_caches("warm");
        std::thread::scope(|scope| {
            scope.spawn(|| server.unsynced().home("a").page());
            // A round trip, which lets the read get ahead.
            server.unsynced().listing("a", "mutes").page();
            server.relate(&ids.len().to_string(), "blocks", "a");
        });
        assert_eq!(server.home("a").ids(), reversed(&ids));
    }
}
