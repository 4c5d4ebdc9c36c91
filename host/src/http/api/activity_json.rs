//! Activities as JSON on the way in, and their description on the way out.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::model::{
    DataEdit, Draft, Error, Merge, MergeEdit, MergeMode, Patch, Result, Target, Term, Time,
    UserName, json,
};

/// An activity to publish. If its `foreign_id` is known, that activity is updated and keeps
/// every field that is left out.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"actor": "ann", "kind": "post", "data": {"text": "Hello"}}))]
pub struct NewActivity {
    actor: UserName,
    /// Any word without a dot. A plugin's kinds are made through `/v1/ingest/{plugin}`.
    kind: String,
    /// By default now. A future time becomes now.
    time: Option<Time>,
    /// Your own id for it, unique per app and actor.
    foreign_id: Option<String>,
    audience: Option<Audience>,
    refers_to: Option<Original>,
    merge: Option<Merge>,
    #[schema(minimum = 0, maximum = 10)]
    weight: Option<f64>,
    topics: Option<Vec<String>>,
    expires: Option<Time>,
    /// Any JSON object, returned as given.
    #[schema(value_type = Option<Object>)]
    data: Option<Box<RawValue>>,
}

/// Who may see an activity.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Audience {
    /// Any of `public` (the default), `followers`, `friends`, `user:ID`, `list:NAME` and `feed:ID`.
    #[schema(example = json!(["followers"]))]
    to: Option<Vec<String>>,
    /// Any of `user:ID` and `list:NAME`.
    except: Option<Vec<String>>,
}

/// The activity that is shared: its id, or the name that this app gave it.
#[derive(Deserialize, ToSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "an activity's id as a string, or its `actor` and `foreign_id`"
)]
enum Original {
    Id(String),
    Named {
        /// Only an import may leave it out.
        actor: Option<UserName>,
        foreign_id: String,
    },
}

impl TryFrom<NewActivity> for Draft {
    type Error = Error;

    fn try_from(new: NewActivity) -> Result<Self> {
        if matches!(new.refers_to, Some(Original::Named { actor: None, .. })) {
            return Err(Error::invalid("`refers_to` needs the `actor` with its `foreign_id`"));
        }
        new.into_history()
    }
}

impl NewActivity {
    /// A draft for an import, where a share need not name its original's actor.
    pub fn into_history(self) -> Result<Draft> {
        let mut patch = Patch {
            merge: self.merge.map(|merge| Some(merge.into())),
            weight: self.weight,
            topics: self.topics,
            expires: self.expires.map(Some),
            data: self.data.as_deref().map(compact).transpose()?.map(DataEdit::Replace),
            ..Patch::default()
        };
        if let Some(Audience { to, except }) = self.audience {
            // An audience that says who it is for is complete.
            let except = except.or(to.as_ref().map(|_| Vec::new()));
            patch.set_audience(to.as_deref(), except.as_deref())?;
        }
        let refers_to = self.refers_to.map(|original| match original {
            Original::Id(id) => Target::original(&id),
            Original::Named { actor, foreign_id } => Target::foreign(actor, foreign_id),
        });
        let NewActivity { actor, kind, time, foreign_id, .. } = self;
        Ok(Draft { actor, kind, time, foreign_id, refers_to: refers_to.transpose()?, patch })
    }
}

fn compact(data: &RawValue) -> Result<String> {
    json::compact_object(data).map_err(|error| error.at("data"))
}

/// `None` if a member is left out; `Some(None)` if it is null.
type Nullable<T> = Option<Option<T>>;

fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Nullable<T>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// A JSON merge patch: what is left out is kept, and null restores the default.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"data": {"text": "Hello again"}}))]
pub struct ActivityPatch {
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Audience>)]
    audience: Nullable<AudiencePatch>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<MergePatch>)]
    merge: Nullable<MergePatch>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<f64>, minimum = 0, maximum = 10)]
    weight: Nullable<f64>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Vec<String>>)]
    topics: Nullable<Vec<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Time>)]
    expires: Nullable<Time>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Object>)]
    data: Nullable<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AudiencePatch {
    #[serde(default, deserialize_with = "given")]
    to: Nullable<Vec<String>>,
    #[serde(default, deserialize_with = "given")]
    except: Nullable<Vec<String>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MergePatch {
    key: Option<String>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<MergeMode>)]
    mode: Nullable<MergeMode>,
}

impl TryFrom<ActivityPatch> for Patch {
    type Error = Error;

    fn try_from(given: ActivityPatch) -> Result<Self> {
        let merge =
            |MergePatch { key, mode }| MergeEdit { key, mode: mode.map(Option::unwrap_or_default) };
        let data = given.data.map(|data| match data {
            Some(patch) => compact(&patch).map(DataEdit::MergePatch),
            None => Ok(DataEdit::Replace("{}".to_owned())),
        });
        let mut patch = Self {
            merge: given.merge.map(|given| given.map(merge)),
            weight: given.weight.map(|weight| weight.unwrap_or(1.0)),
            topics: given.topics.map(Option::unwrap_or_default),
            expires: given.expires,
            data: data.transpose()?,
            ..Self::default()
        };
        if let Some(audience) = given.audience {
            let AudiencePatch { to, except } =
                audience.unwrap_or(AudiencePatch { to: Some(None), except: Some(None) });
            let to = to.map(|to| to.unwrap_or_else(|| vec![Term::<UserName>::Public.to_string()]));
            patch.set_audience(to.as_deref(), except.map(Option::unwrap_or_default).as_deref())?;
        }
        Ok(patch)
    }
}

/// Something an actor did.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes bytes that are written directly")]
pub struct Activity {
    #[schema(example = "4096")]
    id: String,
    actor: UserName,
    #[schema(example = "post")]
    kind: String,
    time: Time,
    foreign_id: Option<String>,
    /// Given only to the actor, and in the answer to a write.
    audience: Option<Audience>,
    /// The id of the activity that this one shares.
    refers_to: Option<String>,
    merge: Option<Merge>,
    weight: f64,
    topics: Vec<String>,
    expires: Option<Time>,
    #[schema(value_type = Object)]
    data: (),
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes bytes that are written directly")]
pub struct Activities {
    items: Vec<Activity>,
}
