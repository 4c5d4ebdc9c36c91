//! Compiles the schema with `protox`, so that no `protoc` is needed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=schema");
    let files = protox::compile(["activity.proto", "abi.proto"], ["schema"])?;
    // Ordered maps encode alike every time and need no random seed in Wasm.
    prost_build::Config::new().btree_map(["."]).compile_fds(files)?;
    Ok(())
}
