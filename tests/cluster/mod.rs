//! Several nodes on PostgreSQL and Redis, and what befalls them.

/// Ends a test, and says so, unless `tests/run` has provided PostgreSQL, Redis and nginx.
macro_rules! needs_engines {
    () => {
        if std::env::var_os("FEEDLOOM_TEST_POSTGRES").is_none() {
            // Unlike `eprintln!`, this is shown for a test that passes.
            let notice = concat!("skipped: ", module_path!(), " needs `tests/run`\n");
            return std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
        }
    };
}

mod database_faults;
mod engines;
mod example;
mod load;
mod logins;
mod node_faults;
mod partitions;
mod redis_faults;
mod relay;
mod restores;
mod sharing;

use crate::harness::*;

/// Requests that the content cache passed on to `tier`, over all of a client's nodes.
fn content_loads(client: &Client, tier: &str) -> f64 {
    client.metric(&format!(r#"feedloom_cache_requests_total{{cache="content",tier="{tier}"}}"#))
}

/// One node's part of [`Client::metric`].
fn metric_of(server: &Server, node: usize, prefix: &str) -> f64 {
    Client::at(&server.on_node(node).url(), server.key()).metric(prefix)
}

fn is_ready(node: &Client) -> bool {
    node.unsynced().request("GET", "/readyz").try_send().is_ok_and(|reply| reply.status == 200)
}

/// A node that was frozen or cut off within a write holds up all others for a while.
fn wait_for_writes(client: &Client) {
    wait_until("writes succeed", || client.put_empty("/v1/users/one/mutes/other").status == 204);
}

/// Waits until each node has rebuilt, and its connections from before are closed.
fn wait_for_rebuilds(server: &Server, nodes: &[usize]) {
    for node in nodes {
        wait_until("the node has rebuilt", || {
            let metrics = server.on_node(*node).unsynced().request("GET", "/metrics").try_send();
            metrics.is_ok_and(|reply| reply.text().contains("\nfeedloom_rebuilds_total"))
        });
        wait_until("the node is ready", || is_ready(&server.on_node(*node)));
    }
}
