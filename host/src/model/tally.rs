use std::fmt;

use super::{Code, Error, Result};

/// A rising number that a client goes on from, such as an event's id. It means something only in
/// the database of its epoch.
pub struct Tally {
    pub epoch: u32,
    pub number: u64,
}

impl Tally {
    /// The number in `text`, if it was given out in `epoch`.
    pub fn open(text: &str, epoch: u32) -> Result<u64> {
        let parts = text.split_once('-').and_then(|(made_in, number)| {
            let number = u64::try_from(number.parse::<i64>().ok()?).ok()?;
            Some((u32::from_str_radix(made_in, 16).ok()?, number))
        });
        match parts {
            Some((made_in, number)) if made_in == epoch => Ok(number),
            Some(_) => Err(Error::new(
                Code::CursorExpired,
                "it is from another region, or from before the database was restored",
            )),
            None => Err(Error::new(Code::BadCursor, "pass an `id` or `next` unchanged")),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:08x}-{}", self.epoch, self.number)
    }
}
