use feedloom_proto as proto;

use super::{Details, Merge, MergeMode, Record, json};

/// The part of an activity that no rule of the host reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    pub actor: String,
    pub foreign_id: Option<String>,
    /// A compact JSON object.
    pub data: String,
}

/// A whole activity. Its outward forms leave out the audience, which is for the actor alone.
#[derive(Clone, Debug)]
pub struct Activity {
    pub record: Record,
    pub content: Content,
}

impl Activity {
    /// The API's JSON without its closing brace, so that fields can be added.
    pub fn open_json(&self) -> Vec<u8> {
        let (record, content, details) = (&self.record, &self.content, self.record.details());
        let mut out = Vec::with_capacity(content.data.len() + 256);
        out.extend_from_slice(b"{\"id\":\"");
        json::write(&mut out, &record.id());
        out.push(b'"');
        json::write_field(&mut out, "actor", &content.actor);
        json::write_field(&mut out, "kind", record.kind());
        json::write_field(&mut out, "time", &record.entry.key.time);
        if let Some(foreign_id) = &content.foreign_id {
            json::write_field(&mut out, "foreign_id", foreign_id);
        }
        if let Some(original) = details.original {
            json::write_field(&mut out, "refers_to", &original.to_string());
        }
        if let Some(merge) = &details.merge {
            json::write_field(&mut out, "merge", merge);
        }
        json::write_field(&mut out, "weight", &details.weight);
        json::write_field(&mut out, "topics", &details.topics);
        if let Some(expires) = &details.expires {
            json::write_field(&mut out, "expires", expires);
        }
        out.extend_from_slice(b",\"data\":");
        out.extend_from_slice(content.data.as_bytes());
        out
    }

    pub fn to_proto(&self) -> proto::Activity {
        proto::Activity {
            id: self.record.id().to_string(),
            actor: self.content.actor.clone(),
            kind: self.record.kind().to_owned(),
            time: Some(self.record.entry.key.time.0),
            foreign_id: self.content.foreign_id.clone(),
            data: Some(self.content.data.clone()),
            ..self.record.details().to_proto()
        }
    }

    /// The size that is held to the limit on activities.
    pub fn size_bytes(&self) -> usize {
        let details = self.record.details();
        self.content.actor.len()
            + self.record.kind().len()
            + self.content.foreign_id.as_ref().map_or(0, String::len)
            + self.content.data.len()
            + details.merge.as_ref().map_or(0, |merge| merge.key.len())
            + details.topics.iter().map(String::len).sum::<usize>()
    }
}

impl Details {
    /// All but the audience and the kind.
    pub fn to_proto(&self) -> proto::Activity {
        proto::Activity {
            refers_to: self.original.map(|original| original.to_string()),
            merge: self.merge.as_ref().map(Merge::to_proto),
            weight: Some(self.weight),
            topics: self.topics.clone(),
            expires: self.expires.map(|time| time.0),
            ..Default::default()
        }
    }
}

impl Merge {
    fn to_proto(&self) -> proto::Merge {
        let mode = match self.mode {
            MergeMode::Group => proto::merge::Mode::Group,
            MergeMode::Replace => proto::merge::Mode::Replace,
        };
        proto::Merge { key: self.key.clone(), mode: mode.into() }
    }
}

impl From<proto::Merge> for Merge {
    fn from(merge: proto::Merge) -> Self {
        let mode = match merge.mode() {
            proto::merge::Mode::Group => MergeMode::Group,
            proto::merge::Mode::Replace => MergeMode::Replace,
        };
        Self { key: merge.key, mode }
    }
}
