//! How keys are laid out in the index files: a tag, then each key as its distance from the last.

use prost::encoding::{decode_varint, encode_varint};

use super::timeline::Run;
use crate::model::{ActivityId, Key, Time};

const APPENDED: u8 = 0;
const WHOLE_RUN: u8 = 1;
const PARTIAL_RUN: u8 = 2;

pub enum Block {
    /// Keys to add to the run before it.
    Appended(Vec<Key>),
    /// Makes every earlier block of its timeline obsolete.
    Run(Run),
}

pub fn encode_run(run: &Run) -> Vec<u8> {
    encode(if run.whole { WHOLE_RUN } else { PARTIAL_RUN }, run.keys.iter().copied())
}

pub fn encode_appended(keys: impl ExactSizeIterator<Item = Key>) -> Vec<u8> {
    encode(APPENDED, keys)
}

fn encode(tag: u8, keys: impl ExactSizeIterator<Item = Key>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(12 + 6 * keys.len());
    bytes.push(tag);
    let mut last = [0; 2];
    for key in keys {
        for (last, value) in last.iter_mut().zip([key.time.0, key.id.0 as i64]) {
            let step = value.wrapping_sub(std::mem::replace(last, value));
            encode_varint(((step << 1) ^ (step >> 63)) as u64, &mut bytes);
        }
    }
    bytes
}

pub fn decode(bytes: &[u8]) -> Option<Block> {
    let (tag, mut rest) = bytes.split_first()?;
    let (mut keys, mut last) = (Vec::with_capacity(rest.len() / 4), [0_i64; 2]);
    while !rest.is_empty() {
        for last in &mut last {
            let step = decode_varint(&mut rest).ok()?;
            *last = last.wrapping_add((step >> 1) as i64 ^ -((step & 1) as i64));
        }
        keys.push(Key { time: Time(last[0]), id: ActivityId(last[1] as u64) });
    }
    match *tag {
        APPENDED => Some(Block::Appended(keys)),
        WHOLE_RUN | PARTIAL_RUN if keys.is_sorted() => {
            Some(Block::Run(Run { keys, whole: *tag == WHOLE_RUN }))
        }
        _ => None,
    }
}

pub fn decode_run(bytes: &[u8]) -> Option<Run> {
    match decode(bytes)? {
        Block::Run(run) => Some(run),
        Block::Appended(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_run_reads_back(keys in prop::collection::vec(any::<(i64, u64)>(), 0..20), whole: bool) {
            let mut keys: Vec<_> = keys.into_iter().map(|(time, id)| Key { time: Time(time), id: ActivityId(id) }).collect();
            keys.sort();
            let run = Run { keys, whole };
            prop_assert_eq!(decode_run(&encode_run(&run)), Some(run));
        }

        #[test]
        fn any_bytes_give_a_sorted_run_or_none(tag in 0..4_u8, rest: Vec<u8>) {
            prop_assert!(decode_run(&[vec![tag], rest].concat()).is_none_or(|run| run.keys.is_sorted()));
        }
    }
}
