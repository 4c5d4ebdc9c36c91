//! `examples/cluster`: three nodes behind nginx.

use std::process::Command;

use super::*;

const READERS: usize = 240;
const POSTS: usize = 4;

/// Lets the script stop what it started, even when the test fails.
struct Script(Process);

impl Drop for Script {
    fn drop(&mut self) {
        self.0.signal("TERM");
        self.0.wait();
    }
}

#[test]
fn behind_nginx_each_of_three_nodes_holds_about_a_third() {
    needs_engines!();
    let key = format!("example-{:032x}", rand::random::<u128>());
    let mut script = Script(Process::spawn(
        Command::new(repository().join("examples/cluster/run"))
            .arg(free_port().to_string())
            .env("FEEDLOOM", env!("CARGO_BIN_EXE_feedloom"))
            .env("FEEDLOOM_ADMIN_KEY", &key)
            .env("FEEDLOOM_CODE_CACHE", code_cache()),
    ));
    let balancer = Client::at(&script.0.wait_for_line("The cluster is listening on "), &key);
    let announced =
        [1, 2, 3].map(|node| script.0.wait_for_line(&format!("Node {node} is process ")));
    let nodes = announced.each_ref().map(|line| line.split_once(" on ").unwrap());

    let follows = (0..READERS).map(|reader| json!({"user": format!("r{reader}"), "target": "b"}));
    balancer.post("/v1/follows/batch", json!({"items": Vec::from_iter(follows)})).expect(200);
    let home = |reader: usize| balancer.home(&format!("r{reader}")).page().ids();
    (0..READERS).for_each(|reader| assert_eq!(home(reader), NOTHING));
    let ids = balancer.say_many("b", POSTS);
    (0..READERS).for_each(|reader| assert_eq!(home(reader), ids));

    let held = |metric| nodes.map(|(_, url)| Client::at(url, &key).metric(metric) as usize);
    let readers = held(r#"feedloom_readers{tier="hot"}"#);
    assert_eq!(readers.iter().sum::<usize>(), READERS, "each reader is on one node");
    assert!(readers.iter().all(|held| (READERS / 6..READERS / 2).contains(held)), "{readers:?}");
    assert_eq!(held("feedloom_timeline_entries"), readers.map(|held| held * POSTS));
    assert_eq!(held("feedloom_timeline_inserts_total"), readers.map(|held| held * POSTS));
    println!("readers per node: {readers:?}");

    engines::run(Command::new("sh").args(["-c", &format!("kill -9 {}", nodes[0].0)]));
    (0..READERS / 5).for_each(|reader| assert_eq!(home(reader), ids));
}
