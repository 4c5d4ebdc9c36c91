//! Turns WebAssembly into machine code, once per machine.

use std::{
    fs::{self, File},
    hash::Hash,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use wasmtime::{Engine, Module, bail};
use xxhash_rust::xxh3::Xxh3;

use super::{MIB, engine};

/// Two per module: its code and its lock.
const KEPT_FILES: usize = 1000;
const COMPILE_MEMORY_BYTES: u64 = 2048 * MIB as u64;

/// The `feedloom` program, which compiles untrusted code as a child process.
#[derive(Clone, Debug)]
pub struct Compiler {
    program: PathBuf,
    /// Of processor time, so that a busy machine refuses nothing that an idle one takes.
    seconds: u64,
}

impl Compiler {
    /// The running program, which must be `feedloom`.
    pub fn this_program(seconds: u64) -> io::Result<Self> {
        // This link still leads to the running version after an upgrade has replaced the file.
        let running = Path::new("/proc/self/exe");
        let program = if running.exists() { running.into() } else { std::env::current_exe()? };
        Ok(Self { program, seconds })
    }
}

/// A folder of compiled code. Processes may share it, and it may be deleted at any time.
#[derive(Clone, Debug)]
pub struct CodeCache {
    folder: PathBuf,
    compiler: Option<Compiler>,
}

impl CodeCache {
    /// A cache that compiles in this process, which suits only trusted code.
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), compiler: None }
    }

    /// The same folder, filled by a child process under time and memory caps.
    pub fn with_compiler(&self, compiler: Compiler) -> Self {
        Self { folder: self.folder.clone(), compiler: Some(compiler) }
    }

    /// Loads a module from the cache, or compiles it. Blocks.
    #[allow(unsafe_code, reason = "the only machine code loaded is what this module compiled")]
    pub(super) fn module(&self, wasm: &[u8], digest: &str) -> wasmtime::Result<Module> {
        let engine = engine::shared()?;
        let path = self.folder.join(format!("{digest}-{:016x}.cwasm", fingerprint(engine)));
        // SAFETY: the file is written only by `store`, whole, and never changed in place.
        let cached = || unsafe { Module::deserialize_file(engine, &path) };
        if let Ok(module) = cached() {
            return Ok(module);
        }
        // The lock only saves work, so a folder that cannot be written is no obstacle.
        let _lock = self.lock(&path);
        if let Ok(module) = cached() {
            return Ok(module);
        }
        let compiled = match &self.compiler {
            Some(compiler) => compile_in_child(compiler, wasm)?,
            None => engine.precompile_module(wasm)?,
        };
        // SAFETY: this is the output of `precompile_module`, here or in our own child.
        let module = unsafe { Module::deserialize(engine, &compiled) }?;
        if let Err(error) = self.store(&path, &compiled) {
            tracing::warn!("cannot keep compiled code in {}: {error}", self.folder.display());
        }
        Ok(module)
    }

    fn lock(&self, path: &Path) -> io::Result<File> {
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        let file = File::create(path.with_extension("lock"))?;
        file.lock()?;
        Ok(file)
    }

    fn store(&self, path: &Path, compiled: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(compiled)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        self.remove_oldest()
    }

    fn remove_oldest(&self) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|end| end == "cwasm" || end == "lock") {
                files.extend(path.metadata().and_then(|it| it.modified()).map(|time| (time, path)));
            }
        }
        files.sort();
        // Another process may be removing them too.
        files.iter().rev().skip(KEPT_FILES).for_each(|(_, path)| drop(fs::remove_file(path)));
        Ok(())
    }
}

/// Differs between engines that cannot run each other's code.
fn fingerprint(engine: &Engine) -> u64 {
    let mut hasher = Xxh3::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    hasher.digest()
}

fn compile_in_child(compiler: &Compiler, wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let Compiler { program, seconds } = compiler;
    let mut child = Command::new(program)
        .args(["plugin", "compile", "--seconds", &seconds.to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // The child reads everything before it writes; if it dies first, its status says why.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(wasm));
    let output = child.wait_with_output()?;
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(1) => bail!("{}", String::from_utf8_lossy(&output.stderr).trim()),
        _ => bail!(
            "compiling it takes more than {seconds} s or {} MiB; make the module smaller, \
             or split its largest functions",
            COMPILE_MEMORY_BYTES / MIB as u64
        ),
    }
}

/// The child's side: caps this process, then compiles standard input to standard output.
pub fn compile_for_parent(seconds: u64) -> Result<(), String> {
    let compile = || -> wasmtime::Result<()> {
        #[cfg(unix)]
        cap_this_process(seconds);
        let mut wasm = Vec::new();
        io::stdin().read_to_end(&mut wasm)?;
        let compiled = engine::unpooled()?.precompile_module(&wasm)?;
        let mut stdout = io::stdout();
        stdout.write_all(&compiled)?;
        Ok(stdout.flush()?)
    };
    compile().map_err(|error| format!("{error:#}"))
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "the standard library cannot set resource limits")]
fn cap_this_process(seconds: u64) {
    let caps = [
        (libc::RLIMIT_CPU, seconds),
        (libc::RLIMIT_DATA, COMPILE_MEMORY_BYTES),
        (libc::RLIMIT_CORE, 0),
    ];
    for (resource, cap) in caps {
        // SAFETY: the pointer is to a live value. The call fails only under a lower cap.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: cap, rlim_max: cap }) };
    }
}
