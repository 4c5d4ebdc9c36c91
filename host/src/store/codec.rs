//! How content and details are laid out at rest: protobuf, compressed with a fixed dictionary.

use std::sync::LazyLock;

use feedloom_proto as proto;
use prost::Message;

use crate::model::{Audience, Content, Details, Error, Result, Term, Time};

/// Written by hand, never trained on users' content, which would outlive its erasure.
/// Stored data depends on every byte: a better dictionary needs a new format number.
const DICTIONARY_1: &[u8] = include_bytes!("dictionary_1.txt");
const PLAIN: u8 = 0;
const LZ4_DICTIONARY_1: u8 = 1;

static STORED_BYTES: LazyLock<metrics::Counter> =
    LazyLock::new(|| metrics::counter!("feedloom_stored_content_bytes_total"));

pub fn encode_content(content: &Content) -> Vec<u8> {
    let message = proto::Activity {
        actor: content.actor.clone(),
        foreign_id: content.foreign_id.clone(),
        data: Some(content.data.clone()),
        ..Default::default()
    };
    let plain = message.encode_to_vec();
    let compressed = lz4_flex::block::compress_with_dict(&plain, DICTIONARY_1);
    let mut stored = vec![LZ4_DICTIONARY_1];
    prost::encoding::encode_varint(plain.len() as u64, &mut stored);
    stored.extend_from_slice(&compressed);
    if stored.len() > plain.len() {
        stored = [&[PLAIN], &plain[..]].concat();
    }
    STORED_BYTES.increment(stored.len() as u64);
    stored
}

pub fn decode_content(stored: &[u8]) -> Result<Content> {
    let message = match stored {
        [PLAIN, plain @ ..] => proto::Activity::decode(plain),
        [LZ4_DICTIONARY_1, rest @ ..] => {
            let mut rest = rest;
            let length = prost::decode_length_delimiter(&mut rest).map_err(Error::internal)?;
            let plain = lz4_flex::block::decompress_with_dict(rest, length, DICTIONARY_1);
            proto::Activity::decode(&plain.map_err(Error::internal)?[..])
        }
        _ => return Err(Error::internal("stored content has an unknown format")),
    };
    let proto::Activity { actor, foreign_id, data, .. } = message.map_err(Error::internal)?;
    Ok(Content { actor, foreign_id, data: data.unwrap_or_default() })
}

/// Empty for the default details. The audience names users by number, so erasure need not edit it.
pub fn encode_details(details: &Details) -> Vec<u8> {
    let audience = Some(&details.audience).filter(|audience| !audience.is_open());
    let message = proto::Activity {
        audience: audience.map(|audience| audience.spelt(|user| Some(*user))),
        weight: Some(details.weight).filter(|weight| *weight != 1.0),
        ..details.to_proto()
    };
    STORED_BYTES.increment(message.encoded_len() as u64);
    message.encode_to_vec()
}

pub fn decode_details(stored: &[u8]) -> Result<Details> {
    let message = proto::Activity::decode(stored).map_err(Error::internal)?;
    let audience = match message.audience {
        Some(proto::Audience { to, except }) => {
            Audience { to: Term::parse_all(&to)?, except: Term::parse_all(&except)? }
        }
        None => Audience::default(),
    };
    Ok(Details {
        audience,
        original: message.refers_to.as_deref().map(str::parse).transpose()?,
        merge: message.merge.map(Into::into),
        weight: message.weight.unwrap_or(1.0),
        topics: message.topics,
        expires: message.expires.map(Time),
        kind: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dictionary_never_changes() {
        assert_eq!(xxhash_rust::xxh3::xxh3_64(DICTIONARY_1), 2_668_878_729_656_743_207);
    }

    #[test]
    fn content_reads_back_whether_or_not_it_compresses() {
        for text in ["", "q7", "one of the things that we would like to know about the new release"]
        {
            let data = format!(r#"{{"text":"{text}"}}"#);
            let content = Content { actor: "ann".into(), foreign_id: None, data };
            assert_eq!(decode_content(&encode_content(&content)).unwrap(), content);
        }
    }
}
