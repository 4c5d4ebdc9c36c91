//! Decodes a document and hands it to its format's reader.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use feedloom_sdk::{Error, Result, reject};
use quick_xml::{Reader, events::Event};

use crate::feed::{Feed, check_count};
use crate::{atom, json_feed, rss};

/// The feed parsers recurse into extensions.
const MAX_DEPTH: usize = 64;
/// Put before decoded text, so that the parsers ignore its own declaration.
const DECODED: &[u8] = br#"<?xml version="1.0" encoding="UTF-8"?>"#;

pub fn read(body: &[u8]) -> Result<Feed> {
    let text = decode(body)?;
    match text.trim_start().chars().next() {
        Some('{') => json_feed::read(&text),
        Some('<') => match root_of(&text)?.as_str() {
            "rss" | "rdf:RDF" => rss::read(DECODED.chain(text.as_bytes())),
            "feed" => atom::read(DECODED.chain(text.as_bytes())),
            root => reject!(
                "the document is a <{root:.40}>, where a feed is <rss>, <rdf:RDF> or <feed>"
            ),
        },
        Some(_) => reject!("the body is neither XML nor a JSON object: send the feed itself"),
        None => reject!("the body is empty: send the feed itself, as Feedloom fetches no URL"),
    }
}

/// XML's own rule: the byte order mark, or else the declaration, or else UTF-8.
fn decode(body: &[u8]) -> Result<Cow<'_, str>> {
    let (encoding, start) = match Encoding::for_bom(body) {
        Some(marked) => marked,
        None => (declared_encoding(body)?, 0),
    };
    encoding.decode_without_bom_handling_and_without_replacement(&body[start..]).ok_or_else(|| {
        Error::Rejected(format!(
            "the document is not valid {}: name its real encoding in the XML declaration, or send UTF-8",
            encoding.name()
        ))
    })
}

fn declared_encoding(body: &[u8]) -> Result<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(body.trim_ascii_start()).read_event()
    else {
        return Ok(UTF_8);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(UTF_8) };
    match Encoding::for_label_no_replacement(&label) {
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        Some(encoding) => Ok(encoding.output_encoding()),
        None => {
            reject!("the encoding `{:.40}` is unknown: send UTF-8", String::from_utf8_lossy(&label))
        }
    }
}

/// The name of the root element, once the document is known to be whole, shallow and not too long.
fn root_of(text: &str) -> Result<String> {
    let mut reader = Reader::from_str(text);
    let (mut root, mut depth, mut entries) = (None, 0, 0);
    let fault = loop {
        match reader.read_event() {
            Ok(Event::Start(_)) if depth == MAX_DEPTH => {
                reject!("elements are nested over the limit of {MAX_DEPTH} deep")
            }
            Ok(Event::Start(element)) => {
                let name = element.name().into_inner();
                let root = root.get_or_insert_with(|| String::from_utf8_lossy(name).into_owned());
                // A web page is seldom well-formed, which is the lesser fault.
                if root.eq_ignore_ascii_case("html") {
                    reject!("the document is a web page: send the site's RSS, Atom or JSON feed");
                }
                entries += usize::from(matches!(name, b"item" | b"entry"));
                check_count(entries)?;
                depth += 1;
            }
            Ok(Event::End(_)) if depth <= 1 => return Ok(root.unwrap_or_default()),
            Ok(Event::End(_)) => depth -= 1,
            Ok(Event::Eof) => break "it ends early".to_owned(),
            Ok(_) => {}
            Err(error) => break error.to_string(),
        }
    };
    let read = text.bytes().take(reader.buffer_position() as usize);
    let line = 1 + read.filter(|byte| *byte == b'\n').count();
    reject!("the XML is not well-formed at line {line}: {fault:.200}")
}
