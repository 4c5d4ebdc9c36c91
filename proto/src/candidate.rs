/// What read hooks are told of one activity.
///
/// A window holds up to 1,000 of these, so they travel as fixed records of
/// [`Candidate::BYTES`] bytes, little-endian, in the order of the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Candidate {
    /// The activity's id.
    pub id: u64,
    /// Its time, in milliseconds since 1970.
    pub time: i64,
    /// Equal for candidates with the same actor.
    pub actor: u32,
    /// Equal for candidates that ask to be grouped: those with one merge key,
    /// or an original and its shares. 0 if it matches no other in the window.
    pub merge_key: u32,
    /// An index into the window's kinds.
    pub kind: u16,
    /// Any of [`Candidate::SHARE`], [`Candidate::OWN`] and [`Candidate::FOLLOWED`].
    pub flags: u16,
    /// The weight it was published with: 0 to 10.
    pub weight: f32,
    /// How much the reader has lately interacted with the actor: 0 to 1.
    pub affinity: f32,
    /// The closeness that the reader set on their follow of the actor: 0 to 1.
    pub closeness: f32,
    /// How well its topics match the reader's interests: 0 to 1.
    pub interest: f32,
    /// Its reactions, comments and shares, less its `down` reactions.
    pub engagement: f32,
    /// How like it is to what the reader asked to see less of: 0 to 1.
    pub dislike: f32,
    /// The score that its business gave it; 1 without one.
    pub boost: f32,
}

impl Candidate {
    /// The size of one packed record.
    pub const BYTES: usize = 56;
    /// It shares another activity.
    pub const SHARE: u16 = 1;
    /// The reader is its actor.
    pub const OWN: u16 = 2;
    /// The reader follows its actor.
    pub const FOLLOWED: u16 = 4;

    /// This candidate as a packed record.
    #[inline]
    pub fn pack(&self) -> [u8; Self::BYTES] {
        let mut record = [0; Self::BYTES];
        record[0..8].copy_from_slice(&self.id.to_le_bytes());
        record[8..16].copy_from_slice(&self.time.to_le_bytes());
        record[16..20].copy_from_slice(&self.actor.to_le_bytes());
        record[20..24].copy_from_slice(&self.merge_key.to_le_bytes());
        record[24..26].copy_from_slice(&self.kind.to_le_bytes());
        record[26..28].copy_from_slice(&self.flags.to_le_bytes());
        record[28..32].copy_from_slice(&self.weight.to_le_bytes());
        record[32..36].copy_from_slice(&self.affinity.to_le_bytes());
        record[36..40].copy_from_slice(&self.closeness.to_le_bytes());
        record[40..44].copy_from_slice(&self.interest.to_le_bytes());
        record[44..48].copy_from_slice(&self.engagement.to_le_bytes());
        record[48..52].copy_from_slice(&self.dislike.to_le_bytes());
        record[52..56].copy_from_slice(&self.boost.to_le_bytes());
        record
    }

    /// The candidate in a packed record.
    #[inline]
    pub fn unpack(record: &[u8; Self::BYTES]) -> Self {
        Self {
            id: u64::from_le_bytes(field(record, 0)),
            time: i64::from_le_bytes(field(record, 8)),
            actor: u32::from_le_bytes(field(record, 16)),
            merge_key: u32::from_le_bytes(field(record, 20)),
            kind: u16::from_le_bytes(field(record, 24)),
            flags: u16::from_le_bytes(field(record, 26)),
            weight: f32::from_le_bytes(field(record, 28)),
            affinity: f32::from_le_bytes(field(record, 32)),
            closeness: f32::from_le_bytes(field(record, 36)),
            interest: f32::from_le_bytes(field(record, 40)),
            engagement: f32::from_le_bytes(field(record, 44)),
            dislike: f32::from_le_bytes(field(record, 48)),
            boost: f32::from_le_bytes(field(record, 52)),
        }
    }
}

#[inline]
fn field<const N: usize>(record: &[u8; Candidate::BYTES], offset: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&record[offset..offset + N]);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_a_record_belongs_to_one_field() {
        let record = std::array::from_fn(|offset| offset as u8 + 1);
        assert_eq!(Candidate::unpack(&record).pack(), record);
    }
}
