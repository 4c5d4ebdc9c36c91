//! Lists the files that the binary embeds: the standard plugins, and the crate
//! that `feedloom plugin new` writes.
//!
//! `scaffold/` reaches the SDK's source through links, which `cargo package`
//! follows. Its manifests end in `.in`, or their folders would be left out.

use std::path::{Path, PathBuf, absolute};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let mut plugins = String::new();
    for file in files_under(Path::new("wasm"))? {
        if file.extension().is_some_and(|end| end == "wasm") && !file.ends_with("templates.wasm") {
            plugins += &format!("include_bytes!({:?}),", absolute(file)?);
        }
    }
    fs::write(out.join("standard_plugins.rs"), format!("&[{plugins}]"))?;

    let mut scaffold = String::new();
    for file in files_under(Path::new("scaffold"))? {
        let name = file.strip_prefix("scaffold")?;
        scaffold += &format!("({name:?}, include_str!({:?})),", absolute(&file)?);
    }
    fs::write(out.join("scaffold.rs"), format!("&[{scaffold}]"))?;
    Ok(())
}

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_under(&path)?);
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
