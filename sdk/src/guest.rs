//! The Wasm side of the ABI. Only `plugin!` calls it.

use std::cell::RefCell;

use prost::Message;

use crate::{Normalize, ReadHook, Result, log, plugin};

// Unlike the standard library's copy, this one starts in the module's initial
// memory, so a small call never pays to grow it.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

thread_local! {
    /// Lives until the next `feedloom_alloc`.
    static INPUT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    /// Lives until the next hook call.
    static ANSWER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub fn alloc(length: u32) -> u32 {
    INPUT.with_borrow_mut(|input| {
        input.resize(length as usize, 0);
        input.as_mut_ptr() as u32
    })
}

pub fn normalize(hook: Normalize, pointer: u32, length: u32) -> u64 {
    call(pointer, length, |input| plugin::normalize(hook, input))
}

pub fn read<T: Message>(hook: ReadHook<T>, pointer: u32, length: u32) -> u64 {
    call(pointer, length, |input| plugin::read(hook, input))
}

fn call<T: Message>(pointer: u32, length: u32, hook: impl FnOnce(&[u8]) -> Result<T>) -> u64 {
    std::panic::set_hook(Box::new(|panic| log::error(&panic.to_string())));
    let answer = INPUT.with_borrow(|input| {
        let start = (pointer as usize).wrapping_sub(input.as_ptr() as usize);
        hook(&input[start..][..length as usize])
    });
    let answer = answer.unwrap_or_else(|error| {
        log::error(&error.to_string());
        std::process::abort()
    });
    let bytes = answer.encode_to_vec();
    let place = (bytes.as_ptr() as u64) << 32 | bytes.len() as u64;
    ANSWER.set(bytes);
    place
}
