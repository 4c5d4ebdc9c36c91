//! The entry point of `cargo bench -p feedloom-bench`.

use std::path::Path;
use std::process::ExitCode;

// The host's allocator, so that the peer does not lose on that account.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<ExitCode> {
    feedloom_bench::run(&Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench"))
}
