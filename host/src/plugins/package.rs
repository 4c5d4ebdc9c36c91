//! A plugin's `.wasm` file, inspected without running or compiling it.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use feedloom_proto::ABI_VERSION;

use super::{Format, Hook, Manifest, manifest::check_name, render::STANDARD_TEMPLATES};
use crate::model::{BUILT_IN, Error, Version};
use crate::sandbox::{self, Code, CodeCache, MIB, Outline};

const MAX_MANIFEST_BYTES: usize = 64 * 1024;
const MAX_TEMPLATES_BYTES: usize = 256 * 1024;

/// One immutable build of a plugin.
pub struct Package {
    pub manifest: Manifest,
    /// Sources by file name. Those that start with `_` only serve the others.
    pub(super) files: BTreeMap<String, String>,
    pub(super) templates: BTreeMap<String, Format>,
    hooks: Vec<Hook>,
    pub(super) code: Arc<Code>,
}

/// Why a file is not a plugin that this host can run. Each names the fix.
#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("this is not a WebAssembly module: {0}")]
    Malformed(String),
    #[error(
        "the module has no `{0}` section; call `feedloom_sdk::plugin!` in the crate and build \
         it with `feedloom plugin build`"
    )]
    MissingSection(&'static str),
    #[error(
        "the plugin was built for ABI version {0}, and this server runs version {ABI_VERSION}; \
         rebuild it with the SDK that this server's `feedloom plugin new` writes"
    )]
    Abi(String),
    #[error("the module imports `{name}`, and a plugin may import only `feedloom.log`; {fix}")]
    Import { name: String, fix: &'static str },
    #[error("the module does not export `{0}`; export it, or switch that hook off in the manifest")]
    MissingExport(&'static str),
    #[error("the manifest is invalid: {0}")]
    Manifest(String),
    #[error("a template is invalid: {0}")]
    Template(String),
    #[error("the module cannot be compiled: {0}")]
    Compile(String),
}

impl From<PackageError> for Error {
    fn from(error: PackageError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl Package {
    /// Checks everything that can be known without compiling.
    pub fn read(wasm: Bytes, cache: &CodeCache) -> Result<Self, PackageError> {
        let outline = sandbox::inspect(&wasm).map_err(PackageError::Malformed)?;
        let abi = String::from_utf8_lossy(section(&outline, "feedloom.abi")?);
        if abi.trim() != ABI_VERSION.to_string() {
            return Err(PackageError::Abi(abi.trim().chars().take(20).collect()));
        }
        check_imports(&outline)?;
        let manifest = read_manifest(&outline)?;
        let hooks = read_hooks(&outline, &manifest)?;
        let (mut files, mut templates) = (BTreeMap::new(), BTreeMap::new());
        read_templates(&outline, &mut files, &mut templates).map_err(PackageError::Template)?;
        Ok(Self { manifest, files, templates, hooks, code: Code::new(wasm, cache) })
    }

    pub fn wasm(&self) -> &Bytes {
        self.code.wasm()
    }

    /// The file's SHA-256, in hexadecimal.
    pub fn digest(&self) -> &str {
        self.code.digest()
    }

    /// The hooks that the module exports.
    pub fn hooks(&self) -> &[Hook] {
        &self.hooks
    }

    /// How a plugin's history describes this package, until it gives it a number and a time.
    pub(super) fn version(&self) -> Version {
        let Manifest { name, version, description, kinds, views, .. } = &self.manifest;
        Version {
            number: BUILT_IN,
            version: version.clone(),
            description: description.clone(),
            digest: self.digest().to_owned(),
            deployed: None,
            kinds: kinds.iter().map(|verb| format!("{name}.{verb}")).collect(),
            views: views.keys().cloned().collect(),
            templates: self.templates.clone(),
            withdrawn: None,
        }
    }
}

fn section<'a>(outline: &Outline<'a>, name: &'static str) -> Result<&'a [u8], PackageError> {
    let found = outline.sections.iter().find(|(section, _)| *section == name);
    found.map(|(_, data)| *data).ok_or(PackageError::MissingSection(name))
}

fn check_imports(outline: &Outline) -> Result<(), PackageError> {
    let Some((module, name)) = outline.imports.iter().find(|i| **i != ("feedloom", "log")) else {
        return Ok(());
    };
    let fix = if module.starts_with("wasi") {
        "build for wasm32-unknown-unknown, and take the time and settings from the hook's input"
    } else if module.contains("wbindgen") || module.contains("wbg") {
        "remove the dependency or feature that uses JavaScript, which \
         `cargo tree --target wasm32-unknown-unknown -i wasm-bindgen` names"
    } else {
        "remove the code or dependency that calls it"
    };
    Err(PackageError::Import { name: format!("{module:.100}.{name:.100}"), fix })
}

fn read_manifest(outline: &Outline) -> Result<Manifest, PackageError> {
    let invalid = PackageError::Manifest;
    let bytes = section(outline, "feedloom.manifest")?;
    if bytes.len() > MAX_MANIFEST_BYTES {
        return Err(invalid(format!("it is longer than {MAX_MANIFEST_BYTES} bytes")));
    }
    let text = str::from_utf8(bytes).map_err(|_| invalid("save it as UTF-8".into()))?;
    let manifest = Manifest::parse(text).map_err(invalid)?;
    let needed_mib = outline.initial_memory_bytes.div_ceil(MIB as u64);
    if needed_mib > manifest.memory_mib as u64 {
        return Err(invalid(format!(
            "the module starts with {needed_mib} MiB of memory, and `memory_mib` allows {}",
            manifest.memory_mib
        )));
    }
    Ok(manifest)
}

fn read_hooks(outline: &Outline, manifest: &Manifest) -> Result<Vec<Hook>, PackageError> {
    let exported = |hook: &Hook| outline.exports.contains(&hook.export().name());
    let hooks = [Hook::Normalize, Hook::Filter, Hook::Merge, Hook::Rank];
    match hooks.iter().find(|hook| manifest.uses(**hook) && !exported(hook)) {
        Some(missing) => Err(PackageError::MissingExport(missing.export().name())),
        None => Ok(hooks.into_iter().filter(exported).collect()),
    }
}

fn read_templates(
    outline: &Outline,
    files: &mut BTreeMap<String, String>,
    templates: &mut BTreeMap<String, Format>,
) -> Result<(), String> {
    let mut total_bytes = 0;
    for (section, source) in &outline.sections {
        let Some(file) = section.strip_prefix("feedloom.template.") else { continue };
        total_bytes += file.len() + source.len();
        if total_bytes > MAX_TEMPLATES_BYTES {
            return Err(format!("together they are longer than {MAX_TEMPLATES_BYTES} bytes"));
        }
        let (name, format) = file
            .rsplit_once('.')
            .and_then(|(name, extension)| Some((name, Format::from_extension(extension)?)))
            .ok_or_else(|| format!("`{file:.60}` must end in .html, .json or .txt"))?;
        check_name("template", name.strip_prefix('_').unwrap_or(name))?;
        // Readers put `web` into a page, so it must be the format that is cleaned.
        if let Some((_, expected)) = STANDARD_TEMPLATES.iter().find(|(known, _)| *known == name)
            && *expected != format
        {
            return Err(format!("rename `{file}` to `{name}.{}`", expected.extension()));
        }
        if !name.starts_with('_') && templates.insert(name.to_owned(), format).is_some() {
            return Err(format!("two files are named `{name}`; keep one"));
        }
        let source = str::from_utf8(source).map_err(|_| format!("save `{file}` as UTF-8"))?;
        files.insert(file.to_owned(), source.trim_start_matches('\u{feff}').to_owned());
    }
    Ok(())
}
