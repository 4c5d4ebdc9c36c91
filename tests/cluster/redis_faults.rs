//! Redis dies, empties, freezes, fails over and is resharded, and no request fails.

use super::engines::{PASSWORD, RedisNode};
use super::load::Load;
use super::*;

/// Waits until what one node loads from SQL reaches another through Redis.
#[track_caller]
pub fn assert_shared_through_redis(server: &Server) {
    let id = server.say("probe", "shared");
    wait_until("content comes from Redis", || {
        let before =
            metric_of(server, 1, r#"feedloom_cache_requests_total{cache="content",tier="redis"}"#);
        for node in [0, 1].map(|node| server.on_node(node)) {
            node.request("POST", "/v1/admin/caches/drop").send().expect(204);
            assert!(node.read(&id, None).is_some());
        }
        metric_of(server, 1, r#"feedloom_cache_requests_total{cache="content",tier="redis"}"#)
            > before
    });
}

fn wait_until_missed(server: &Server) {
    wait_until("the nodes do without Redis", || server.metric("feedloom_redis_up") == 0.0);
}

#[test]
fn redis_is_flushed_frozen_and_killed() {
    needs_engines!();
    let mut redis = RedisNode::start("");
    let url = format!("redis://{}", redis.address());
    let server = Server::builder().set("redis", url).cluster(2).start();
    let load = Load::start(&server);

    redis.ask("FLUSHALL");
    load.goes_on();
    assert_shared_through_redis(&server);

    redis.process.signal("STOP");
    wait_until_missed(&server);
    load.goes_on();
    redis.process.signal("CONT");
    assert_shared_through_redis(&server);

    redis.process.kill();
    wait_until_missed(&server);
    load.goes_on();
    redis.start_again();
    assert_shared_through_redis(&server);
    assert_eq!(load.finish(), 0);
}

#[test]
fn without_redis_a_crowd_loads_each_activity_from_sql_once() {
    needs_engines!();
    let mut server = Server::builder().cluster(1).start();
    let ids = server.say_many("b", 30);
    (0..16).for_each(|reader| server.follow(&format!("r{reader}"), "b"));
    server.drop_caches("cold");
    server.redis.as_mut().unwrap().process.signal("STOP");
    in_parallel(16, |reader| assert_eq!(server.home(&format!("r{reader}")).page().ids(), ids));
    assert_eq!(content_loads(&server, "source"), 30.0);
}

#[test]
fn nodes_start_without_redis_and_find_it_later() {
    needs_engines!();
    let mut redis = RedisNode::start("");
    redis.process.kill();
    let server =
        Server::builder().set("redis", format!("redis://{}", redis.address())).cluster(2).start();
    server.say("b", "hello");
    redis.start_again();
    assert_shared_through_redis(&server);
}

#[test]
fn nodes_follow_a_sentinel_failover() {
    needs_engines!();
    let login =
        format!("requirepass {PASSWORD}\nmasterauth {PASSWORD}\nrepl-diskless-sync-delay 0");
    let mut primary = RedisNode::start(&login);
    let replica = RedisNode::start(&format!("{login}\nreplicaof 127.0.0.1 {}", primary.port));
    wait_until("the replica is in step", || replica.ask("INFO").contains("master_link_status:up"));
    let sentinel = RedisNode::start(&format!(
        "requirepass {PASSWORD}\nsentinel monitor main 127.0.0.1 {} 1\n\
         sentinel auth-pass main {PASSWORD}\nsentinel down-after-milliseconds main 1000\n\
         sentinel failover-timeout main 3000",
        primary.port
    ));
    let mut gone = RedisNode::start("");
    gone.process.kill();
    let sentinels = [gone.address(), sentinel.address()].join(",");
    let url = format!("redis+sentinel://:{PASSWORD}@{sentinels}/main?sentinel_password={PASSWORD}");
    let server = Server::builder().set("redis", url).cluster(2).start();
    let load = Load::start(&server);
    assert_shared_through_redis(&server);

    primary.process.kill();
    wait_until("the replica is promoted", || replica.ask("ROLE").starts_with("master"));
    assert_shared_through_redis(&server);
    assert_eq!(load.finish(), 0);
}

#[test]
fn a_redis_cluster_gains_and_loses_a_shard() {
    needs_engines!();
    let settings = format!("requirepass {PASSWORD}\ncluster-enabled yes\ncluster-port $SPARE");
    let mut shards = [(); 3].map(|()| RedisNode::start(&settings));
    let [first, second, third] = &shards;
    let join = |shard: &RedisNode, members: &[&RedisNode]| {
        let bus = first.ask("CONFIG GET cluster-port").replace("cluster-port\n", "");
        shard.ask(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", first.port));
        wait_until("the shards agree", || {
            let infos: Vec<_> = members.iter().map(|member| member.ask("CLUSTER INFO")).collect();
            let known = format!("cluster_known_nodes:{}", members.len());
            infos.iter().all(|info| info.contains("cluster_state:ok") && info.contains(&known))
                && !members.iter().any(|member| member.ask("CLUSTER NODES").contains("handshake"))
        });
    };
    first.ask("CLUSTER ADDSLOTSRANGE 0 8191");
    second.ask("CLUSTER ADDSLOTSRANGE 8192 16383");
    join(second, &[first, second]);
    let url = format!("redis+cluster://:{PASSWORD}@{},{}", first.address(), second.address());
    let server = Server::builder().set("redis", url).cluster(2).start();
    let load = Load::start(&server);
    assert_shared_through_redis(&server);

    let move_slots = |from: &RedisNode, to: &RedisNode| {
        let [from, to] = [from, to].map(|shard| shard.ask("CLUSTER MYID"));
        wait_until("the shards agree on the slots", || {
            [second, third].iter().all(|it| it.slots() == first.slots())
        });
        first.ask(&format!(
            "--cluster reshard {} --cluster-from {from} --cluster-to {to} --cluster-slots 500 --cluster-yes",
            first.address()
        ));
    };
    join(third, &[first, second, third]);
    move_slots(first, third);
    server.follow("wide", "prolific");
    server.say_many("prolific", 400);
    wait_until("the new shard holds content", || {
        server.drop_caches("warm");
        assert_eq!(server.home("wide").with("limit", 100).ids().len(), 400);
        third.ask("DBSIZE") != "0"
    });

    move_slots(third, first);
    first.ask(&format!("--cluster del-node {} {}", first.address(), third.ask("CLUSTER MYID")));
    shards[2].process.kill();
    load.goes_on();
    assert_shared_through_redis(&server);
    assert_eq!(load.finish(), 0);
}

impl RedisNode {
    /// Which ports serve which slots, as this shard believes.
    fn slots(&self) -> Vec<String> {
        let nodes = self.ask("CLUSTER NODES");
        let owned = nodes.lines().map(|line| {
            let words: Vec<_> = line.split(' ').collect();
            format!("{} {:?}", words[0], &words[8..])
        });
        sorted(owned)
    }
}
