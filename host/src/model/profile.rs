use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_64;

use super::{Code, Error, Result, check_text, json, limits};

/// Who may post onto a user's feed with `feed:ID`. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Posting {
    #[default]
    #[serde(rename = "self")]
    Owner = 0,
    Followers = 1,
    Anyone = 2,
}

/// What a user shows of themselves, and their settings.
///
/// Writing a profile replaces it, except that a setting which is left out keeps its value.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "Ann Abara")]
    pub name: Option<String>,
    /// The URL of a picture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avatar: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bio: Option<String>,
    /// Topics that ranked views favour.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interests: Vec<String>,
    /// Any JSON object, returned as given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub data: Option<Box<RawValue>>,
    /// A setting. While true, `public` means `followers` and follows need approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protected: Option<bool>,
    /// A setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub posting: Option<Posting>,
    /// A setting: the region that should serve this user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

impl Profile {
    /// This profile within the limits, with its `data` compact.
    pub fn checked(mut self) -> Result<Self> {
        if let Some(data) = &mut self.data {
            let compact = json::compact_object(data).map_err(|error| error.at("data"))?;
            *data = RawValue::from_string(compact).map_err(Error::internal)?;
        }
        if self.interests.len() > limits::ACTIVITY_TOPICS {
            let found = self.interests.len();
            return Err(Error::over_limit("`interests`", found, limits::ACTIVITY_TOPICS));
        }
        for interest in &self.interests {
            check_text("each of `interests`", interest, limits::NAME_BYTES)?;
        }
        if let Some(region) = &self.region {
            check_text("`region`", region, limits::NAME_BYTES)?;
        }
        match self.to_json()?.len() {
            bytes if bytes > limits::PROFILE_BYTES => Err(Error::new(
                Code::TooLarge,
                format!("the profile takes {bytes} bytes, over the limit of 16 KiB"),
            )),
            _ => Ok(self),
        }
    }

    pub fn keeping_settings_of(self, old: Self) -> Self {
        Self {
            protected: self.protected.or(old.protected),
            posting: self.posting.or(old.posting),
            region: self.region.or(old.region),
            ..self
        }
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::internal)
    }
}

/// A user's name and profile, ready for a page.
#[derive(Debug, Default)]
pub struct Card {
    /// Empty if the user was erased.
    pub name: Box<str>,
    /// A JSON object.
    pub profile: Option<Box<str>>,
    /// Changes with the profile, and is the same on every node.
    pub revision: u64,
}

impl Card {
    pub fn new(name: String, profile: Option<String>) -> Self {
        let revision = profile.as_ref().map_or(0, |profile| xxh3_64(profile.as_bytes()));
        Self { name: name.into(), profile: profile.map(Into::into), revision }
    }

    pub fn parse_profile(&self) -> Result<Profile> {
        serde_json::from_str(self.profile.as_deref().unwrap_or("{}")).map_err(Error::internal)
    }
}
