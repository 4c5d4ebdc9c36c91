//! `plugin build`: from a crate to the `.wasm` that is deployed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use crate::plugins::Manifest;

const TARGET: &str = "wasm32-unknown-unknown";
/// A small stack and room for a usual call: such an instance is quick to make and never grows.
const LINK: [&str; 2] = ["-Clink-arg=-zstack-size=262144", "-Clink-arg=--initial-heap=524288"];

/// One line of Cargo's report.
#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

/// Builds the plugin in `folder`, and returns the path of its `NAME.wasm`.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let path = folder.join("plugin.toml");
    let manifest = fs::read_to_string(&path).with_context(|| {
        let path = path.display();
        format!("cannot read {path}; run this in a folder made by `feedloom plugin new`")
    })?;
    let manifest = Manifest::parse(&manifest).map_err(|reason| anyhow!("plugin.toml: {reason}"))?;
    require_target(folder)?;

    let cargo = Command::new("cargo")
        .args(["rustc", "--lib", "--release", "--crate-type=cdylib", "--target", TARGET])
        .args(["--message-format=json-render-diagnostics", "--"])
        .args(LINK)
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(cargo.status.success(), "the plugin does not compile");
    let messages = serde_json::Deserializer::from_slice(&cargo.stdout).into_iter::<Message>();
    let files = messages.map_while(Result::ok).flat_map(|message| message.filenames);
    let built = files.filter(|file| file.extension().is_some_and(|end| end == "wasm")).last();

    let wasm = folder.join(format!("{}.wasm", manifest.name));
    fs::copy(built.context("cargo built no .wasm file")?, &wasm)
        .with_context(|| format!("cannot write {}", wasm.display()))?;
    Ok(wasm)
}

fn require_target(folder: &Path) -> Result<()> {
    let rustc = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", TARGET])
        .current_dir(folder)
        .output()
        .context("cannot run rustc; install Rust from https://rustup.rs")?;
    ensure!(
        Path::new(String::from_utf8_lossy(&rustc.stdout).trim()).is_dir(),
        "Rust's WebAssembly target is not installed. Add it with:\n\n  rustup target add {TARGET}"
    );
    Ok(())
}
