//! Reads what a module imports, exports and carries, without compiling it.

use wasmparser::{Encoding, Parser, Payload};

const PAGE_BYTES: u64 = 64 * 1024;

/// A module's surface.
#[derive(Debug, Default)]
pub struct Outline<'a> {
    /// Each as its module and name.
    pub imports: Vec<(&'a str, &'a str)>,
    pub exports: Vec<&'a str>,
    /// The custom sections, by name, in order.
    pub sections: Vec<(&'a str, &'a [u8])>,
    pub initial_memory_bytes: u64,
}

/// The outline of a core module, or why these bytes are not one.
pub fn inspect(wasm: &[u8]) -> Result<Outline<'_>, String> {
    if !wasm.starts_with(b"\0asm") {
        return Err("it does not begin as a .wasm file does".into());
    }
    let malformed = |error: wasmparser::BinaryReaderError| error.to_string();
    let mut outline = Outline::default();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload.map_err(malformed)? {
            Payload::Version { encoding: Encoding::Component, .. } => {
                return Err("it is a component; build for wasm32-unknown-unknown".into());
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import.map_err(malformed)?;
                    outline.imports.push((import.module, import.name));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    outline.exports.push(export.map_err(malformed)?.name);
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    let pages = memory.map_err(malformed)?.initial;
                    outline.initial_memory_bytes = pages.saturating_mul(PAGE_BYTES);
                }
            }
            Payload::CustomSection(section) => {
                outline.sections.push((section.name(), section.data()));
            }
            _ => {}
        }
    }
    Ok(outline)
}
