//! Tera and the HTML cleaner, as a WebAssembly guest of the host.
//!
//! A hostile template can hang or abort whatever parses it, and hostile HTML
//! takes quadratic time to clean, so both happen under fuel and memory limits.
//!
//! Calls follow the plugin ABI. An answer is a status byte (0 for success) and
//! then text: the output, or what went wrong.
#![allow(unsafe_code, reason = "exports need `no_mangle`")]

mod engine;
mod filters;
mod html;

use std::cell::RefCell;

use engine::Engine;

#[derive(Default)]
struct Guest {
    engine: Engine,
    /// Holds each call's input, and then its answer.
    buffer: Vec<u8>,
}

thread_local! {
    static GUEST: RefCell<Guest> = RefCell::default();
}

/// Makes room for the next call's input.
#[unsafe(no_mangle)]
pub extern "C" fn feedloom_alloc(len: u32) -> u32 {
    GUEST.with_borrow_mut(|guest| {
        guest.buffer.resize(len as usize, 0);
        guest.buffer.as_mut_ptr() as u32
    })
}

/// Parses one plugin's templates: `{"templates": {FILE: SOURCE}, "settings": {}}`.
#[unsafe(no_mangle)]
pub extern "C" fn feedloom_load(_ptr: u32, _len: u32) -> u64 {
    answer(|engine, input| {
        *engine = Engine::load(input)?;
        Ok(String::new())
    })
}

/// Renders one item: a template's file name, a line feed, and the context as JSON.
#[unsafe(no_mangle)]
pub extern "C" fn feedloom_render(_ptr: u32, _len: u32) -> u64 {
    answer(|engine, input| {
        let (file, context) = input.split_once('\n').ok_or("no template is named")?;
        engine.render(file, context)
    })
}

fn answer(call: impl FnOnce(&mut Engine, &str) -> Result<String, String>) -> u64 {
    GUEST.with_borrow_mut(|Guest { engine, buffer }| {
        let input = str::from_utf8(buffer).map_err(|error| error.to_string());
        let result = input.and_then(|input| call(engine, input));
        buffer.clear();
        buffer.push(u8::from(result.is_err()));
        let (Ok(text) | Err(text)) = result;
        buffer.extend_from_slice(text.as_bytes());
        (buffer.as_ptr() as u64) << 32 | buffer.len() as u64
    })
}
