//! `plugin run` and `plugin test`: the server's own sandbox, without a server.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use clap::Args;
use serde_json::Value;

use super::{
    build::build,
    fixture::{NOW, REQUEST_SUFFIX, Request, WINDOW_SUFFIX, WindowFixture},
    show,
};
use crate::model::{Time, limits};
use crate::plugins::{Package, Plugin, Plugins, Preview, Settings, Trace};
use crate::sandbox::Compiler;

const SNAPSHOT_SUFFIX: &str = ".snap";

/// Which plugin a command is about.
#[derive(Args)]
pub struct Source {
    /// A built plugin, in place of building the one in this folder
    #[arg(long, value_name = "FILE")]
    wasm: Option<PathBuf>,
    /// Where compiled code is kept
    #[arg(long, env = "FEEDLOOM_CODE_CACHE", default_value = "target/feedloom")]
    code_cache: PathBuf,
}

#[derive(Args)]
pub struct Run {
    /// The request's body, or `-` for standard input
    payload: PathBuf,
    /// A request header
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = pair::<':'>)]
    headers: Vec<(String, String)>,
    /// A query parameter
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair::<'='>)]
    query: Vec<(String, String)>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: Source,
}

#[derive(Args)]
pub struct Test {
    /// Accept what the plugin does now as the new snapshots
    #[arg(long)]
    update: bool,
    /// The folder of payloads and snapshots
    #[arg(long, default_value = "fixtures")]
    fixtures: PathBuf,
    #[command(flatten)]
    source: Source,
}

fn pair<const SEPARATOR: char>(text: &str) -> Result<(String, String)> {
    let (name, value) =
        text.split_once(SEPARATOR).with_context(|| format!("write NAME{SEPARATOR}VALUE"))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// The given file, or else the plugin in this folder, freshly built.
pub fn read_wasm(file: Option<&Path>) -> Result<(PathBuf, Vec<u8>)> {
    let path = file.map_or_else(|| build(Path::new(".")), |file| Ok(file.to_owned()))?;
    let wasm = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok((path, wasm))
}

/// One plugin that has passed the checks of a deployment, beside the standard ones.
struct Bench {
    path: PathBuf,
    package: Arc<Package>,
    plugins: Plugins,
}

impl Bench {
    async fn load(source: &Source) -> Result<Self> {
        let (path, wasm) = read_wasm(source.wasm.as_deref())?;
        let compiler = Compiler::this_program(limits::COMPILE_SECONDS)?;
        let plugins = Plugins::new(&source.code_cache)?.with_compiler(compiler);
        let package = plugins.admit(wasm.into()).await.context(path.display().to_string())?;
        Ok(Self { path, package, plugins })
    }

    fn plugin(&self, settings: &Settings) -> Result<Arc<Plugin>> {
        self.package.manifest.check_settings(settings).map_err(anyhow::Error::msg)?;
        Ok(self.plugins.trial(self.package.clone(), settings))
    }

    async fn preview(&self, request: Request, body: Vec<u8>, now: i64) -> Result<Preview> {
        let plugin = self.plugin(&request.settings)?;
        Ok(Preview::run(&self.plugins.live(), &plugin, request.with_body(body, now)).await)
    }

    async fn fixture(&self, path: &Path) -> Result<(Value, Trace)> {
        if path.to_string_lossy().ends_with(WINDOW_SUFFIX) {
            let (window, mut trace) = (WindowFixture::read(path)?, Trace::default());
            return Ok((window.run(&self.plugin(&window.settings)?, &mut trace).await?, trace));
        }
        let preview = self.preview(Request::beside(path)?, fs::read(path)?, NOW).await?;
        Ok((preview.result(), preview.trace))
    }
}

impl Source {
    pub async fn build(self) -> Result<()> {
        let Bench { path, package, .. } = Bench::load(&self).await?;
        println!("Built {} ({})", path.display(), ByteSize(package.wasm().len() as u64));
        Ok(())
    }
}

impl Run {
    pub async fn run(self) -> Result<()> {
        let mut body = Vec::new();
        match self.payload.to_str() {
            Some("-") => io::copy(&mut io::stdin(), &mut body),
            _ => fs::File::open(&self.payload).and_then(|mut file| io::copy(&mut file, &mut body)),
        }
        .with_context(|| format!("cannot read {}", self.payload.display()))?;
        let mut request = Request::beside(&self.payload)?;
        request.headers.extend(self.headers);
        request.query.extend(self.query);

        let preview =
            Bench::load(&self.source).await?.preview(request, body, Time::now().0).await?;
        if self.json {
            println!("{:#}", serde_json::to_value(&preview)?);
        } else {
            show::preview(&preview);
        }
        if let Some(reason) = preview.rejection {
            bail!("the payload is rejected: {reason}");
        }
        ensure!(preview.trace.failures.is_empty(), "{}", preview.trace.failures.join("\n"));
        Ok(())
    }
}

impl Test {
    pub async fn run(self) -> Result<()> {
        let bench = Bench::load(&self.source).await?;
        let (fixtures, mut failed) = (self.list()?, 0);
        for path in &fixtures {
            let (result, trace) = bench.fixture(path).await.context(path.display().to_string())?;
            failed += usize::from(!self.judge(path, &result, &trace)?);
        }
        ensure!(failed == 0, "{failed} of {} fixtures failed", fixtures.len());
        println!("{} passed", fixtures.len());
        Ok(())
    }

    fn list(&self) -> Result<Vec<PathBuf>> {
        let folder = self.fixtures.display();
        let mut fixtures = Vec::new();
        for entry in fs::read_dir(&self.fixtures).context(format!("cannot read {folder}"))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let serves_another = name.ends_with(SNAPSHOT_SUFFIX) || name.ends_with(REQUEST_SUFFIX);
            if !serves_another && !name.starts_with('.') && entry.path().is_file() {
                fixtures.push(entry.path());
            }
        }
        ensure!(!fixtures.is_empty(), "{folder} is empty; put a sample payload there");
        fixtures.sort();
        Ok(fixtures)
    }

    /// Reports one fixture, and says whether it passed. A failed call is never a snapshot.
    fn judge(&self, path: &Path, result: &Value, trace: &Trace) -> Result<bool> {
        let snapshot = path.with_added_extension(&SNAPSHOT_SUFFIX[1..]);
        let expected = snapshot.exists().then(|| -> Result<Value> {
            Ok(serde_json::from_str(&fs::read_to_string(&snapshot)?)?)
        });
        // Through text, as the snapshot went, so that numbers are rounded alike.
        let text = format!("{result:#}\n");
        let result: Value = serde_json::from_str(&text)?;
        let path = path.display();
        let passed = match expected {
            _ if !trace.failures.is_empty() => {
                println!("FAILED   {path}\n{}", trace.failures.join("\n"));
                false
            }
            Some(Ok(expected)) if expected == result => {
                println!("ok       {path}");
                true
            }
            Some(expected) if !self.update => {
                let expected = expected.context(format!("cannot read {}", snapshot.display()))?;
                println!("CHANGED  {path} (accept it with --update)");
                show::difference(&expected, &result);
                false
            }
            _ => {
                fs::write(&snapshot, text)
                    .context(format!("cannot write {}", snapshot.display()))?;
                println!("saved    {path} (review {})", snapshot.display());
                true
            }
        };
        show::trace(trace);
        Ok(passed)
    }
}
