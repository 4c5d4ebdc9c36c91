use prost::Message;
use prost::encoding::{self, DecodeContext, WireType};
use serde::Deserialize;
use serde_json::Value;

use crate::error::parse_settings;
use crate::{Activity, Candidate, Kept, Members, Merged, Reader, Record, Result, Role, Scores};

/// A reader and a run of candidates that they may see, newest first: what
/// `filter`, `merge` and `rank` are given.
#[derive(Debug, Default)]
pub struct Window<'a> {
    role: i32,
    view: &'a str,
    reader: Option<Reader>,
    settings: &'a str,
    now: i64,
    pub(crate) kinds: Vec<&'a str>,
    records: &'a [[u8; Record::BYTES]],
    pub(crate) content: Vec<Activity>,
    pub(crate) groups: Vec<u32>,
}

impl<'a> Window<'a> {
    /// Whether the plugin is asked as the view, or as the business that owns the candidates.
    pub fn role(&self) -> Role {
        Role::try_from(self.role).unwrap_or_default()
    }

    /// The name of the view being read, or `inbox` for notifications.
    pub fn view(&self) -> &'a str {
        self.view
    }

    /// Who is reading, unless they are anonymous.
    pub fn reader(&self) -> Option<&Reader> {
        self.reader.as_ref()
    }

    /// The reader's profile, or null if they have none or are anonymous.
    pub fn profile(&self) -> Value {
        self.reader()
            .and_then(|reader| serde_json::from_str(&reader.profile).ok())
            .unwrap_or_default()
    }

    /// The manifest's `[settings]`, overlaid by the operator's.
    pub fn settings<T: Deserialize<'a>>(&self) -> Result<T> {
        parse_settings(self.settings)
    }

    /// When the reading began, in milliseconds since 1970: the same for each of its pages.
    #[inline]
    pub fn now(&self) -> i64 {
        self.now
    }

    /// The kinds that occur in this window.
    pub fn kinds(&self) -> &[&'a str] {
        &self.kinds
    }

    /// The candidates, newest first.
    #[inline]
    pub fn candidates(&self) -> impl ExactSizeIterator<Item = Candidate<'_>> {
        self.records.iter().enumerate().map(|(index, record)| Candidate::new(self, index, record))
    }

    /// How many scores `rank` must give: one for each group, a lone candidate being a group.
    #[inline]
    pub fn group_count(&self) -> usize {
        self.groups.iter().max().map_or(self.records.len(), |last| *last as usize + 1)
    }

    /// The answer of a `filter` that keeps what `wanted` approves.
    #[inline]
    pub fn keep(&self, mut wanted: impl FnMut(&Candidate) -> bool) -> Kept {
        let mut indexes = Vec::with_capacity(self.records.len());
        indexes.extend(self.candidates().filter(|c| wanted(c)).map(|c| c.index() as u32));
        Kept { indexes }
    }

    /// The answer of a `merge` that groups candidates with equal keys. Those
    /// without a key stand alone.
    #[inline]
    pub fn group_by<K: Ord>(&self, mut key: impl FnMut(&Candidate) -> Option<K>) -> Merged {
        let mut keyed: Vec<(K, u32)> =
            self.candidates().filter_map(|c| Some((key(&c)?, c.index() as u32))).collect();
        keyed.sort_unstable();
        let runs = keyed.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1);
        let members = |run: &[(K, u32)]| Members { indexes: run.iter().map(|m| m.1).collect() };
        Merged { groups: runs.map(members).collect() }
    }

    /// The answer of a `rank` in which each group scores as its best member.
    /// Scores must be finite, and the highest is shown first.
    #[inline]
    pub fn score(&self, mut score: impl FnMut(&Candidate) -> f32) -> Scores {
        let mut scores = vec![f32::NEG_INFINITY; self.group_count()];
        for candidate in self.candidates() {
            let score = score(&candidate);
            if let Some(best) = scores.get_mut(candidate.group()).filter(|best| score > **best) {
                *best = score;
            }
        }
        Scores { scores }
    }

    /// Reads the ABI's `Window` message. The generated decoder would copy the
    /// candidates twice, and the host pays to reset every page that a call touches.
    pub(crate) fn decode(mut input: &'a [u8]) -> Option<Self> {
        let mut window = Self::default();
        let input = &mut input;
        while !input.is_empty() {
            let (field, wire) = encoding::decode_key(input).ok()?;
            let context = DecodeContext::default();
            match field {
                1 => encoding::int32::merge(wire, &mut window.role, input, context).ok()?,
                2 => window.view = take_text(wire, input)?,
                3 => window.reader = Some(Reader::decode(take(wire, input)?).ok()?),
                4 => window.settings = take_text(wire, input)?,
                5 => encoding::int64::merge(wire, &mut window.now, input, context).ok()?,
                6 => window.kinds.push(take_text(wire, input)?),
                7 => window.records = take(wire, input)?.as_chunks().0,
                8 => window.content.push(Activity::decode(take(wire, input)?).ok()?),
                9 => window.groups = unpack_numbers(take(wire, input)?, window.records.len()),
                _ => encoding::skip_field(wire, field, input, context).ok()?,
            }
        }
        Some(window)
    }
}

fn take<'a>(wire: WireType, input: &mut &'a [u8]) -> Option<&'a [u8]> {
    encoding::check_wire_type(WireType::LengthDelimited, wire).ok()?;
    let length = prost::decode_length_delimiter(&mut *input).ok()?;
    input.split_off(..length)
}

fn take_text<'a>(wire: WireType, input: &mut &'a [u8]) -> Option<&'a str> {
    std::str::from_utf8(take(wire, input)?).ok()
}

/// Packed varints, several times quicker than the general decoder.
fn unpack_numbers(packed: &[u8], expected: usize) -> Vec<u32> {
    let mut numbers = Vec::with_capacity(expected);
    let (mut number, mut shift) = (0, 0);
    for byte in packed {
        number |= u32::from(byte & 0x7f).wrapping_shl(shift);
        shift += 7;
        if *byte < 0x80 {
            numbers.push(number);
            (number, shift) = (0, 0);
        }
    }
    numbers
}
