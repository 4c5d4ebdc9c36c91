//! Containment: each limit has a guest inside it and a guest beyond it.

mod answers;
#[path = "../../../../tests/plugins/guest.rs"]
mod guest;
mod limits;
mod packages;
mod templates;

use std::sync::Arc;

use feedloom_proto::{Candidate, Window};
use guest::Guest;

use super::*;

fn registry() -> Plugins {
    // Beside the test binary, so that later runs find the template engine compiled.
    Plugins::new(&std::env::current_exe().unwrap().with_file_name("compiled")).unwrap()
}

fn install(plugins: &Plugins, guest: &Guest) -> Result<Arc<Plugin>, PackageError> {
    let package = Package::read(guest.wasm().into(), plugins.code_cache())?;
    Ok(plugins.plugin(Arc::new(package), 1, &Settings::new()))
}

fn plugin(guest: Guest) -> Arc<Plugin> {
    install(&registry(), &guest).unwrap()
}

fn window(candidates: usize) -> Window {
    Window { candidates: vec![0; candidates * Candidate::BYTES], ..Window::default() }
}
