//! What scenarios share: the options, the world, and servers and figures that are slow to get.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use crate::options::Options;
use crate::peer::schema::Layout;
use crate::process::{field, run};
use crate::report::count;
use crate::servers::feedloom::{Feedloom, Store};
use crate::servers::peer::Peer;
use crate::servers::site::Site;
use crate::traffic::visit;
use crate::world::World;

/// At scale 1.
pub const USERS: usize = 100_000;

pub struct Stage {
    pub options: Options,
    pub site: Site,
    world: OnceCell<World>,
    feedloom: RefCell<Option<Rc<Feedloom>>>,
    peers: RefCell<HashMap<Layout, Rc<Peer>>>,
    figures: RefCell<HashMap<String, Box<dyn Any>>>,
}

impl Stage {
    pub fn new(options: Options, folder: &Path) -> Result<Self> {
        let binary = match &options.binary {
            Some(binary) => repository().join(binary),
            None => build_release(folder)?,
        };
        ensure!(binary.is_file(), "there is no feedloom at {}", binary.display());
        Ok(Self {
            site: Site::new(folder, binary, options.settings.clone())?,
            options,
            world: OnceCell::new(),
            feedloom: RefCell::default(),
            peers: RefCell::default(),
            figures: RefCell::default(),
        })
    }

    pub fn world(&self) -> &World {
        self.world.get_or_init(|| World::generate(self.options.count(USERS)))
    }

    /// The shared Feedloom on the shared world, with every reader hot at its start.
    pub async fn feedloom(&self) -> Result<Rc<Feedloom>> {
        if let Some(feedloom) = self.feedloom.borrow().clone() {
            return Ok(feedloom);
        }
        let feedloom = Rc::new(self.hot_feedloom(self.world(), Store::Embedded, &[]).await?);
        self.feedloom.replace(Some(Rc::clone(&feedloom)));
        Ok(feedloom)
    }

    /// The shared Feedloom, for a scenario that leaves it unfit for others.
    pub async fn take_feedloom(&self) -> Result<Feedloom> {
        self.feedloom().await?;
        self.feedloom.take().and_then(Rc::into_inner).context("the shared server is in use")
    }

    /// A Feedloom of the caller's own, whose readers are all warm.
    pub async fn warm_feedloom(
        &self,
        world: &World,
        store: Store,
        settings: &[&str],
    ) -> Result<Feedloom> {
        Feedloom::on_world(&self.site, world, self.options.rebuild, store, settings).await
    }

    /// A Feedloom of the caller's own, whose readers have all just read.
    pub async fn hot_feedloom(
        &self,
        world: &World,
        store: Store,
        settings: &[&str],
    ) -> Result<Feedloom> {
        let feedloom = self.warm_feedloom(world, store, settings).await?;
        visit(&feedloom.client, &world.readers).await?;
        Ok(feedloom)
    }

    /// The shared peer on the shared world.
    pub async fn peer(&self, layout: Layout) -> Result<Rc<Peer>> {
        if let Some(peer) = self.peers.borrow().get(&layout) {
            return Ok(Rc::clone(peer));
        }
        let peer = Rc::new(Peer::start(&self.site, self.world(), layout).await?);
        self.peers.borrow_mut().insert(layout, Rc::clone(&peer));
        Ok(peer)
    }

    /// Measures the figure called `name`, unless this run already has.
    pub async fn once<T: Any + Copy>(
        &self,
        name: String,
        measure: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if let Some(figure) = self.figures.borrow().get(&name).and_then(|any| any.downcast_ref()) {
            return Ok(*figure);
        }
        let figure = measure.await?;
        self.figures.borrow_mut().insert(name, Box::new(figure));
        Ok(figure)
    }

    /// Ends the shared servers, whose state is unknown after a failure.
    pub fn end_servers(&self) {
        self.feedloom.take();
        self.peers.take();
    }

    /// One sentence on the machine and the options, to stand above the figures.
    pub fn description(&self) -> String {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let processors = read("/proc/cpuinfo");
        let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
        let cores = std::thread::available_parallelism().map_or(0, usize::from);
        let memory = field(&read("/proc/meminfo"), "MemTotal:").unwrap_or_default() / 1048576.0;
        let redis = run(Command::new("redis-server").arg("--version")).unwrap_or_default();
        let redis = redis.split(' ').find_map(|word| word.strip_prefix("v="));
        let Options { scale, seconds, settings, .. } = &self.options;
        let settings =
            if settings.is_empty() { "default settings".into() } else { settings.join(", ") };
        format!(
            "{cores} cores of {}, {memory:.0} GiB, Redis {}. Scale {scale} ({} users), periods of {seconds} s, {settings}.",
            model.unwrap_or("an unknown processor"),
            redis.unwrap_or("not installed"),
            count(self.world().users()),
        )
    }
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// A file or folder of the public data sets, which sit beside the repository.
pub fn shared_data(path: &str) -> Result<PathBuf> {
    let found = repository().join("../shared/data").join(path);
    ensure!(found.exists(), "this needs the public data set ../shared/data/{path}");
    Ok(found)
}

fn build_release(folder: &Path) -> Result<PathBuf> {
    let target = folder.parent().context("the benchmark's folder is not in a target folder")?;
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--release", "--package", "feedloom", "--target-dir"]).arg(target);
    // Cargo set these for this package. Build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        let name_bytes = name.as_encoded_bytes();
        if name_bytes.starts_with(b"CARGO_PKG_") || name_bytes.starts_with(b"CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let built = cargo.current_dir(repository()).stdout(Stdio::null()).status()?;
    ensure!(built.success(), "feedloom did not build");
    Ok(target.join("release/feedloom"))
}
