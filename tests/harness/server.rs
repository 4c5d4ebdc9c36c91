//! A running Feedloom: one node on the embedded stores, or several on PostgreSQL and Redis.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Once;

use tempfile::TempDir;

use super::{Cli, Client, Database, Process, Redis, clustered, code_cache, feedloom};

const LISTENING: &str = "Feedloom is listening on ";

#[derive(Clone, Default)]
#[must_use]
pub struct ServerBuilder {
    /// By flag name, without the dashes. A switch has no value.
    flags: BTreeMap<String, Option<String>>,
    variables: Vec<(String, String)>,
    wrapper: Vec<String>,
    parent_folder: Option<PathBuf>,
    /// `None` for the embedded stores.
    cluster_nodes: Option<usize>,
}

impl ServerBuilder {
    /// Passes `--name value`.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.flags.insert(name.into(), Some(value.to_string()));
        self
    }

    /// Passes `--name`.
    pub fn switch(mut self, name: &str) -> Self {
        self.flags.insert(name.into(), None);
        self
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    /// Starts each node through another command, which must `exec` it.
    pub fn wrapped_in(mut self, command: &[&str]) -> Self {
        self.wrapper = command.iter().map(|word| word.to_string()).collect();
        self
    }

    /// Puts the data folders below `folder`.
    pub fn stored_in(mut self, folder: &Path) -> Self {
        self.parent_folder = Some(folder.into());
        self
    }

    /// The embedded stores, whatever `FEEDLOOM_TEST_BACKEND` says.
    pub fn embedded(mut self) -> Self {
        self.cluster_nodes = None;
        self
    }

    /// A cluster, whatever `FEEDLOOM_TEST_BACKEND` says. Each request goes to a random node.
    /// Unless `database` or `redis` is set, the cluster gets its own.
    pub fn cluster(mut self, nodes: usize) -> Self {
        self.cluster_nodes = Some(nodes);
        self
    }

    /// How many nodes to start when the suite runs against a cluster; one by default.
    pub fn nodes_if_clustered(mut self, nodes: usize) -> Self {
        self.cluster_nodes = self.cluster_nodes.map(|_| nodes);
        self
    }

    #[track_caller]
    pub fn start(self) -> Server {
        // One server fills the code cache before the others can race to do the same work.
        static CODE_CACHE_FILLED: Once = Once::new();
        CODE_CACHE_FILLED.call_once_force(|_| drop(Server::builder().embedded().start_now()));
        self.start_now()
    }

    #[track_caller]
    fn start_now(mut self) -> Server {
        let lacks = |flag| self.cluster_nodes.is_some() && !self.flags.contains_key(flag);
        let database = lacks("database").then(Database::create);
        let redis = lacks("redis").then(Redis::start);
        if let Some(database) = &database {
            self = self.set("database", &database.url);
        }
        if let Some(redis) = &redis {
            self = self.set("redis", &redis.url);
        }
        // A key of its own, so that a late request to a reused port harms no other test.
        let key = format!("test-admin-key-{:032x}", rand::random::<u128>());
        let nodes = self.cluster_nodes.unwrap_or(1);
        let client = Client::new(&key);
        let mut server = Server { nodes: Vec::new(), client, settings: self, database, redis };
        (0..nodes).for_each(|_| server.add_stopped_node());
        server.start_again();
        server
    }

    fn serve(&self, data: &Path, key: &str) -> Process {
        let mut command = Cli::wrapped(&self.wrapper).args(["serve", "--data"]).arg(data);
        command = command.env("FEEDLOOM_ADMIN_KEY", key);
        for (name, value) in &self.flags {
            command = command.arg(format!("--{name}")).args(value);
        }
        self.variables
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value))
            .spawn()
    }
}

struct Node {
    process: Option<Process>,
    /// What its earlier processes logged.
    past_logs: String,
    folder: TempDir,
}

/// Dereferences to a client with the admin key. Clients survive restarts.
/// Dropping it kills its nodes, and fails the test if one of them panicked.
pub struct Server {
    nodes: Vec<Node>,
    client: Client,
    settings: ServerBuilder,
    pub database: Option<Database>,
    pub redis: Option<Redis>,
}

impl Server {
    /// A server with default settings.
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> ServerBuilder {
        ServerBuilder { cluster_nodes: clustered().then_some(1), ..Default::default() }
            .set("listen", "127.0.0.1:0")
            .set("code-cache", code_cache().display())
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The first node's data folder.
    pub fn data(&self) -> &Path {
        self.data_of(0)
    }

    pub fn data_of(&self, node: usize) -> &Path {
        self.nodes[node].folder.path()
    }

    pub fn process(&mut self, node: usize) -> &mut Process {
        self.nodes[node].process.as_mut().expect("the node is not running")
    }

    /// All that any node has logged, across restarts.
    pub fn logs(&self) -> String {
        let current = |node: &Node| node.process.as_ref().map(Process::stderr).unwrap_or_default();
        self.nodes.iter().map(|node| node.past_logs.clone() + &current(node)).collect()
    }

    /// A client command, aimed at this server with the admin key.
    pub fn cli(&self, args: &[&str]) -> Cli {
        feedloom(args).env("FEEDLOOM_URL", self.url()).env("FEEDLOOM_KEY", self.key())
    }

    /// Changes settings for nodes that start from now on.
    pub fn reconfigure(&mut self, change: impl FnOnce(ServerBuilder) -> ServerBuilder) {
        self.settings = change(self.settings.clone());
    }

    /// SIGTERM to every node; each must exit cleanly.
    #[track_caller]
    pub fn stop(&mut self) {
        for node in 0..self.nodes.len() {
            self.stop_node(node);
        }
    }

    /// `kill -9` to every node.
    pub fn kill(&mut self) {
        (0..self.nodes.len()).for_each(|node| self.kill_node(node));
    }

    /// Starts every stopped node, all at once, and waits until they listen.
    #[track_caller]
    pub fn start_again(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| node.process.is_none()) {
            node.process = Some(self.settings.serve(node.folder.path(), self.client.key()));
        }
        for node in 0..self.nodes.len() {
            let url = self.process(node).wait_for_line(LISTENING);
            self.client.route(node, Some(url));
        }
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.start_again();
    }

    #[track_caller]
    pub fn kill_and_restart(&mut self) {
        self.kill();
        self.start_again();
    }

    /// Adds a node with an empty folder; `start_again` starts it.
    pub fn add_stopped_node(&mut self) {
        let parent = self.settings.parent_folder.clone().unwrap_or_else(std::env::temp_dir);
        let folder = TempDir::with_prefix_in("feedloom-test-", parent).unwrap();
        self.nodes.push(Node { process: None, past_logs: String::new(), folder });
    }

    #[track_caller]
    pub fn stop_node(&mut self, node: usize) {
        self.process(node).signal("TERM");
        let status = self.process(node).wait();
        assert!(status.success(), "after SIGTERM the server ended with {status}");
        self.kill_node(node);
    }

    pub fn kill_node(&mut self, node: usize) {
        if let Some(mut process) = self.nodes[node].process.take() {
            process.kill();
            self.nodes[node].past_logs += &process.stderr();
        }
        self.client.route(node, None);
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let logs = self.logs();
            assert!(!logs.contains("panicked at"), "a node panicked:\n{logs}");
        }
    }
}
