//! The Wasm side of the ABI. Only `plugin!` calls it.

use std::cell::RefCell;

use prost::Message;
use prost::encoding::{self, WireType};

use crate::{Normalize, ReadHook, Result, Scores, log, plugin};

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
    call(pointer, length, |input| Ok(plugin::normalize(hook, input)?.encode_to_vec()))
}

pub fn read<T: Message>(hook: ReadHook<T>, pointer: u32, length: u32) -> u64 {
    call(pointer, length, |input| Ok(plugin::read(hook, input)?.encode_to_vec()))
}

/// Writes `Scores` in one pass: the generated encoder takes a call for each float.
pub fn rank(hook: ReadHook<Scores>, pointer: u32, length: u32) -> u64 {
    call(pointer, length, |input| {
        let scores: Vec<[u8; 4]> =
            plugin::read(hook, input)?.scores.into_iter().map(f32::to_le_bytes).collect();
        let packed = scores.as_flattened();
        let mut answer = Vec::with_capacity(packed.len() + 8);
        encoding::encode_key(1, WireType::LengthDelimited, &mut answer);
        encoding::encode_varint(packed.len() as u64, &mut answer);
        answer.extend_from_slice(packed);
        Ok(answer)
    })
}

fn call(pointer: u32, length: u32, hook: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> u64 {
    std::panic::set_hook(Box::new(|panic| log::error(&panic.to_string())));
    let answer = INPUT.with_borrow(|input| {
        let start = (pointer as usize).wrapping_sub(input.as_ptr() as usize);
        hook(&input[start..][..length as usize])
    });
    let bytes = answer.unwrap_or_else(|error| {
        log::error(&error.to_string());
        std::process::abort()
    });
    let place = (bytes.as_ptr() as u64) << 32 | bytes.len() as u64;
    ANSWER.set(bytes);
    place
}
