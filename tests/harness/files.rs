//! Where things are on disk, and ways to damage the index files.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Compiled Wasm, shared by all servers so that each plugin is compiled once.
pub fn code_cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled")
}

/// A path in the public test data beside the repository. Says so when it is absent.
pub fn shared_data(path: &str) -> Option<PathBuf> {
    let path = repository().join("../shared/data").join(path);
    if path.exists() {
        return Some(path);
    }
    say_skipped(&format!("{} is not there", path.display()));
    None
}

/// Unlike `eprintln!`, this is shown for a test that passes.
pub fn say_skipped(reason: &str) {
    std::io::stderr().write_all(format!("skipped: {reason}\n").as_bytes()).unwrap();
}

/// Every file below a folder, sorted.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect();
    files.sort();
    files
}

/// What can befall the index files of a stopped node.
#[derive(Clone, Copy, Debug)]
pub enum IndexDamage {
    DeleteAll,
    TruncateAll,
    ScrambleAll,
    /// The number picks a file, modulo how many there are.
    DeleteOne(usize),
    TruncateOne(usize),
    ScrambleOne(usize),
}

impl IndexDamage {
    pub fn inflict(self, data: &Path) {
        let index = data.join("index");
        let mut files = files_under(&index);
        files.retain(|file| file.metadata().unwrap().len() > 0);
        assert!(!files.is_empty(), "{} holds nothing to damage", index.display());
        let pick = |number: usize| &files[number % files.len()];
        match self {
            Self::DeleteAll => fs::remove_dir_all(index).unwrap(),
            Self::TruncateAll => files.iter().for_each(|file| truncate(file)),
            Self::ScrambleAll => files.iter().for_each(|file| scramble(file)),
            Self::DeleteOne(number) => fs::remove_file(pick(number)).unwrap(),
            Self::TruncateOne(number) => truncate(pick(number)),
            Self::ScrambleOne(number) => scramble(pick(number)),
        }
    }
}

/// A file's bytes without the zeros that preallocation leaves, so that damage hits real data.
fn written_bytes(file: &Path) -> Vec<u8> {
    const BLOCK: [u8; 4096] = [0; 4096];
    let mut bytes = fs::read(file).unwrap();
    while bytes.ends_with(&BLOCK) {
        bytes.truncate(bytes.len() - BLOCK.len());
    }
    bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
    bytes
}

fn truncate(file: &Path) {
    let bytes = written_bytes(file);
    fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
}

fn scramble(file: &Path) {
    let mut bytes = written_bytes(file);
    let middle = bytes.len() / 2;
    bytes.iter_mut().skip(middle).take(16).for_each(|byte| *byte ^= 0x5a);
    fs::write(file, bytes).unwrap();
}
