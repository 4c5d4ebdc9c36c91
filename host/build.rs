//! Lists the files that the binary embeds.

use std::{env, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=wasm");
    let mut files = Vec::new();
    for entry in fs::read_dir("wasm")? {
        let path = std::path::absolute(entry?.path())?;
        if path.extension().is_some_and(|end| end == "wasm") && !path.ends_with("templates.wasm") {
            files.push(path);
        }
    }
    files.sort();
    let mut list = String::from("&[");
    for file in files {
        write!(list, "include_bytes!({file:?}),")?;
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("standard_plugins.rs"), list + "]")?;
    Ok(())
}
