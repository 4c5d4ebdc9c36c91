//! `plugin new`: a crate that builds, tests and deploys as it is.

use std::{fs, path::Path};

use anyhow::{Context, Result, anyhow, ensure};

use crate::plugins::check_name;

/// `crate/` is the plugin. `vendor/` is the SDK, which is on no registry.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scaffold.rs"));

pub fn create(name: &str) -> Result<()> {
    check_name("the plugin name", name).map_err(|reason| anyhow!(reason))?;
    let folder = Path::new(name);
    let is_taken = fs::read_dir(folder).map_or(folder.exists(), |mut files| files.next().is_some());
    ensure!(!is_taken, "{name} already exists; choose another name, or remove it");

    for (source, text) in FILES {
        let source = Path::new(source.trim_end_matches(".in"));
        let (file, text) = match source.strip_prefix("crate") {
            Ok(file) => (file, text.replace("{{name}}", name)),
            Err(_) if source == Path::new("vendor/Cargo.toml") => (source, sdk_workspace(text)?),
            Err(_) => (source, text.to_string()),
        };
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!("Created {name}/. Its rules are in src/lib.rs. Next:\n");
    println!("  cd {name}\n  feedloom plugin test\n  feedloom plugin deploy");
    Ok(())
}

/// Feedloom's own workspace, whose settings the SDK inherits, cut down to the SDK.
fn sdk_workspace(manifest: &str) -> Result<String> {
    let mut manifest: toml::Table = manifest.parse()?;
    manifest.retain(|key, _| key == "workspace");
    let workspace = manifest.get_mut("workspace").and_then(toml::Value::as_table_mut);
    let workspace = workspace.context("the embedded workspace is damaged")?;
    workspace.remove("default-members");
    workspace.insert("members".into(), vec!["proto", "sdk"].into());
    Ok(manifest.to_string())
}
