//! Plugins written in WebAssembly text, which can misbehave in ways that the SDK cannot.
#![allow(dead_code, reason = "the library's tests and the black-box tests each use a part")]

/// Where the input is put, clear of the constant answers.
pub const INPUT: u32 = 0x10000;
pub const LOOP: &str = "(loop (br 0)) unreachable";
pub const CRASH: &str = "unreachable";

/// A module under construction. Its kind is `NAME.post`, and its view is `NAME`.
#[derive(Clone)]
pub struct Guest {
    name: String,
    abi: String,
    manifest: String,
    view: String,
    imports: String,
    items: String,
    next_data: usize,
}

impl Guest {
    pub fn new(name: &str) -> Self {
        let (manifest, view, imports, items) = Default::default();
        Self { name: name.into(), abi: "1".into(), manifest, view, imports, items, next_data: 1024 }
    }

    pub fn abi(mut self, version: &str) -> Self {
        self.abi = version.into();
        self
    }

    /// Adds lines to the manifest.
    pub fn manifest(mut self, toml: &str) -> Self {
        self.manifest += &format!("{toml}\n");
        self
    }

    pub fn import(mut self, module: &str, name: &str) -> Self {
        self.imports += &format!("(import {module:?} {name:?} (func))");
        self
    }

    /// Adds functions, globals or data.
    pub fn item(mut self, text: &str) -> Self {
        self.items += text;
        self
    }

    /// A hook with this body, which may use `$ptr`, `$len`, `$i` and `$log`.
    pub fn hook(mut self, hook: &str, body: &str) -> Self {
        if hook != "normalize" {
            self.view += &format!("{hook} = true\n");
        }
        self.item(&format!(
            r#"(func (export "feedloom_{hook}") (param $ptr i32) (param $len i32) (result i64)
                 (local $i i32) {body})"#
        ))
    }

    /// A hook that runs `first` and then always gives this answer.
    pub fn answers(mut self, hook: &str, first: &str, answer: &impl prost::Message) -> Self {
        let (at, bytes) = (self.next_data, answer.encode_to_vec());
        self.next_data += bytes.len();
        let body = format!("{first} (i64.const {})", at << 32 | bytes.len());
        self.item(&format!("(data (i32.const {at}) {})", quoted(&bytes))).hook(hook, &body)
    }

    pub fn template(self, file: &str, source: &str) -> Self {
        self.item(&format!(r#"(@custom "feedloom.template.{file}" {})"#, quoted(source.as_bytes())))
    }

    pub fn wasm(&self) -> Vec<u8> {
        let Self { name, abi, manifest, view, imports, items, .. } = self;
        let view = if view.is_empty() { String::new() } else { format!("[views.{name}]\n{view}") };
        let manifest =
            format!("name = {name:?}\nversion = '1'\nkinds = ['post']\n{manifest}{view}");
        let manifest = quoted(manifest.as_bytes());
        let module = format!(
            r#"(module
                 (import "feedloom" "log" (func $log (param i32 i32 i32))) {imports}
                 (@custom "feedloom.abi" "{abi}") (@custom "feedloom.manifest" {manifest})
                 (memory (export "memory") 2)
                 (func (export "feedloom_alloc") (param i32) (result i32)
                   (drop (memory.grow (i32.shr_u (local.get 0) (i32.const 16))))
                   (i32.const {INPUT}))
                 {items})"#
        );
        wat::parse_str(module).unwrap()
    }
}

/// Instructions that run `body` this many times.
pub fn repeat(times: u32, body: &str) -> String {
    format!(
        "(loop {body} (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1)))
           (i32.const {times}))))"
    )
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>())
}
