//! Sizes the guest's memory: Tera's parser needs a deep stack, and a heap that
//! is there from the start saves growing it in every instance.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ARCH").as_deref() == Ok("wasm32") {
        println!("cargo::rustc-link-arg=-zstack-size={}", 1 << 20);
        println!("cargo::rustc-link-arg=--initial-memory={}", 2 << 20);
    }
}
