//! What all lines of an export have in common.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use crate::model::{Time, UserName};

pub const FORMAT: u32 = 1;

/// The first line of an export.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ExportHeader {
    pub(super) format: u32,
    pub(super) time: Time,
    /// Whose export it is, unless it is of everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) user: Option<UserName>,
    /// Stands for the database that gave the activities their ids.
    pub(super) origin: Decimal,
    /// No id in the export is greater.
    pub(super) last_activity: Decimal,
    /// No stamp in the export is later.
    pub(super) stamp: Decimal,
}

/// A large number, as a string so that no JSON tool rounds it.
#[derive(Clone, Copy, ToSchema)]
#[schema(value_type = String, example = "4096")]
pub struct Decimal(pub u64);

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = String::deserialize(deserializer)?.parse::<i64>().ok();
        let number = number.and_then(|number| number.try_into().ok());
        number.map(Self).ok_or_else(|| serde::de::Error::custom("must be a whole number"))
    }
}
