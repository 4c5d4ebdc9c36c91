use feedloom_proto::{Merge, action::Action as Meaning, merge::Mode};
use serde_json::Value;
use siphasher::sip128::SipHasher24;

use crate::{Action, Activity, Audience, ForeignName, Reaction};

/// Builds an activity to publish; `.into()` makes it an [`Action`].
///
/// Setters of optional fields also take an `Option`, and `None` leaves the
/// field out. When a `foreign_id` is sent again, what is left out is kept, but for topics.
#[derive(Clone, Debug)]
#[must_use]
pub struct Publish(Activity);

impl Publish {
    /// An activity of `actor`. Its `kind` is `PLUGIN.verb`, with a verb from the manifest.
    pub fn new(actor: impl Into<String>, kind: impl Into<String>) -> Self {
        Self(Activity { actor: actor.into(), kind: kind.into(), ..Activity::default() })
    }

    /// What templates and clients read: a JSON object, whose null members are
    /// left out. Fallback templates show `title`, `text`, `url` and `image`.
    pub fn data(mut self, mut data: Value) -> Self {
        if let Some(members) = data.as_object_mut() {
            members.retain(|_, value| !value.is_null());
        }
        self.0.data = Some(data.to_string());
        self
    }

    /// The sender's own id. Sending it again updates the activity in place.
    pub fn foreign_id(mut self, id: impl Into<Option<String>>) -> Self {
        self.0.foreign_id = id.into();
        self
    }

    /// When it happened, in milliseconds since 1970. The default is now.
    pub fn time(mut self, time: impl Into<Option<i64>>) -> Self {
        self.0.time = time.into();
        self
    }

    /// When it leaves every feed, in milliseconds since 1970.
    pub fn expires(mut self, time: impl Into<Option<i64>>) -> Self {
        self.0.expires = time.into();
        self
    }

    /// Who may see it. The default is the caller's `?to=`, or else everyone.
    pub fn audience(mut self, audience: impl Into<Option<Audience>>) -> Self {
        self.0.audience = audience.into();
        self
    }

    /// How much it matters to ranking: 0 to 10. The default is 1.
    pub fn weight(mut self, weight: f64) -> Self {
        self.0.weight = Some(weight);
        self
    }

    /// What it is about: see [`topics`](crate::topics).
    pub fn topics(mut self, topics: Vec<String>) -> Self {
        self.0.topics = topics;
        self
    }

    /// Folds it into one item with others of its kind that have this key,
    /// whoever published them.
    pub fn group(self, key: impl Into<String>) -> Self {
        self.merge(key.into(), Mode::Group)
    }

    /// Makes it supersede its actor's older activities of this kind and key.
    pub fn replace(self, key: impl Into<String>) -> Self {
        self.merge(key.into(), Mode::Replace)
    }

    /// Makes it a share of another activity of the same app.
    pub fn shares(mut self, original: ForeignName) -> Self {
        self.0.refers_to_foreign = Some(original);
        self
    }

    /// Finishes it as an update of the activity with its `foreign_id`, which is
    /// skipped if there is none.
    pub fn into_edit(self) -> Action {
        Action { action: Some(Meaning::Edit(self.0)) }
    }

    fn merge(mut self, key: String, mode: Mode) -> Self {
        self.0.merge = Some(Merge { key, mode: mode.into() });
        self
    }
}

impl From<Publish> for Action {
    fn from(publish: Publish) -> Self {
        Self { action: Some(Meaning::Publish(publish.0)) }
    }
}

/// The text itself if the host takes it as a foreign id, or else a stable digest
/// of it: for ids that others chose, which may be huge or hold line breaks.
pub fn fit_foreign_id(text: &str) -> String {
    if (1..=2000).contains(&text.len()) && !text.contains(char::is_control) {
        return text.to_owned();
    }
    format!("digest:{:032x}", SipHasher24::new().hash(text.as_bytes()).as_u128())
}

/// Names the activity that `actor` published with this `foreign_id`.
pub fn foreign_name(actor: impl Into<String>, foreign_id: impl Into<String>) -> ForeignName {
    ForeignName { actor: Some(actor.into()), foreign_id: foreign_id.into() }
}

/// Deletes the activity that `actor` published with this `foreign_id`, if there is one.
pub fn retract(actor: impl Into<String>, foreign_id: impl Into<String>) -> Action {
    Action { action: Some(Meaning::Retract(foreign_name(actor, foreign_id))) }
}

/// Adds a reaction of `user`, such as `like`, to an activity, if there is one.
pub fn react(user: impl Into<String>, kind: impl Into<String>, activity: ForeignName) -> Action {
    Action { action: Some(Meaning::React(reaction(user.into(), kind.into(), activity))) }
}

/// Takes back what [`react`] added.
pub fn unreact(user: impl Into<String>, kind: impl Into<String>, activity: ForeignName) -> Action {
    Action { action: Some(Meaning::Unreact(reaction(user.into(), kind.into(), activity))) }
}

fn reaction(user: String, kind: String, activity: ForeignName) -> Reaction {
    Reaction { user, kind, activity: Some(activity) }
}
