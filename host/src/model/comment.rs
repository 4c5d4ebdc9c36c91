use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{ActivityId, AppId, Code, Error, Result, Stamp, Time, UserId, json, limits};

/// A comment that has not been deleted.
#[derive(Clone, Debug)]
pub struct Comment {
    /// The stamp of its creation, and so unique across regions.
    pub id: Stamp,
    pub activity: ActivityId,
    pub author: UserId,
    pub app: AppId,
    pub time: Time,
    pub body: CommentBody,
}

/// What a comment says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommentBody {
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<RawValue>>,
}

impl CommentBody {
    /// A body within the limits, with its `data` compact.
    pub fn new(text: String, data: Option<&RawValue>) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::invalid("`text` must not be empty"));
        }
        let data = data.map(json::compact_object).transpose().map_err(|error| error.at("data"))?;
        let bytes = text.len() + data.as_ref().map_or(0, String::len);
        if bytes > limits::COMMENT_BYTES {
            let detail = format!("the comment takes {bytes} bytes, over the limit of 16 KiB");
            return Err(Error::new(Code::TooLarge, detail));
        }
        let data = data.map(RawValue::from_string).transpose().map_err(Error::internal)?;
        Ok(Self { text, data })
    }
}

/// A comment on an activity.
#[derive(Serialize, ToSchema)]
#[schema(as = Comment)]
pub struct ShownComment {
    id: String,
    user: String,
    time: Time,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    data: Option<Box<RawValue>>,
}

impl Comment {
    /// As the API has it, given its author's name.
    pub fn shown_by(self, user: &str) -> ShownComment {
        let CommentBody { text, data } = self.body;
        ShownComment { id: self.id.to_string(), user: user.to_owned(), time: self.time, text, data }
    }

    pub fn not_found() -> Error {
        Error::not_found("this activity has no such comment")
    }
}
