//! What callers and plugins ask to be done to activities.

use feedloom_proto as proto;

use super::{
    ActivityId, Code, Error, Merge, MergeMode, ReactionKind, Result, Term, Time, UserName,
    check_text, json, limits,
};

/// One step of a submission.
#[derive(Clone, Debug)]
pub enum Action {
    Publish(Box<Draft>),
    Edit(Target, Box<Patch>),
    Delete(Target),
    /// Takes an activity off a feed that it was posted onto.
    Detach(Target, UserName),
    React {
        target: Target,
        user: UserName,
        kind: ReactionKind,
        undo: bool,
        time: Option<Time>,
    },
}

/// Names a stored activity.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Id(ActivityId),
    /// One of the submitting app's. Without an actor, the oldest with this id is meant.
    Foreign {
        actor: Option<UserName>,
        foreign_id: String,
    },
}

/// An activity to create or, if its `foreign_id` is known, to update.
#[derive(Clone, Debug)]
pub struct Draft {
    pub actor: UserName,
    pub kind: String,
    pub time: Option<Time>,
    pub foreign_id: Option<String>,
    pub refers_to: Option<Target>,
    pub patch: Patch,
}

/// New values for the fields that can be edited. `None` keeps the present value.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    pub to: Option<Vec<Term<UserName>>>,
    pub except: Option<Vec<Term<UserName>>>,
    pub merge: Option<Option<MergeEdit>>,
    pub weight: Option<f64>,
    /// What a new activity weighs if `weight` is not given, where that is not 1.
    pub default_weight: Option<f64>,
    pub topics: Option<Vec<String>>,
    pub expires: Option<Option<Time>>,
    pub data: Option<DataEdit>,
}

/// The parts of a `merge` that were sent.
#[derive(Clone, Debug)]
pub struct MergeEdit {
    pub key: Option<String>,
    pub mode: Option<MergeMode>,
}

impl From<Merge> for MergeEdit {
    fn from(Merge { key, mode }: Merge) -> Self {
        Self { key: Some(key), mode: Some(mode) }
    }
}

impl MergeEdit {
    pub fn apply(&self, old: Option<Merge>) -> Result<Merge> {
        let mode = self.mode.or(old.as_ref().map(|old| old.mode)).unwrap_or_default();
        let key = self.key.clone().or(old.map(|old| old.key));
        Ok(Merge { key: key.ok_or_else(|| Error::invalid("`merge.key` is missing"))?, mode })
    }
}

/// A compact JSON object, and what to do with it.
#[derive(Clone, Debug)]
pub enum DataEdit {
    Replace(String),
    MergePatch(String),
}

impl Action {
    /// Whether it can put an activity into an outbox.
    pub fn may_fan_out(&self) -> bool {
        let adds_outbox =
            |patch: &Patch| patch.to.iter().flatten().any(|term| term.user().is_some());
        matches!(self, Self::Publish(_))
            || matches!(self, Self::Edit(_, patch) if adds_outbox(patch))
    }

    /// The stored activity whose content this action may rewrite.
    pub fn edited(&self) -> Option<Target> {
        match self {
            Self::Publish(draft) => draft.target(),
            Self::Edit(target, _) | Self::Detach(target, _) => Some(target.clone()),
            Self::Delete(_) | Self::React { .. } => None,
        }
    }

    /// The activity that this action names without rewriting it.
    fn named(&self) -> Option<&Target> {
        match self {
            Self::Publish(draft) => draft.refers_to.as_ref(),
            Self::Delete(target) | Self::React { target, .. } => Some(target),
            Self::Edit(..) | Self::Detach(..) => None,
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.edited().into_iter().chain(self.named().cloned())
    }

    /// Every user that this action mentions.
    pub fn users(&self) -> Vec<&str> {
        let (user, target, patch) = match self {
            Self::Publish(draft) => {
                (Some(&draft.actor), draft.refers_to.as_ref(), Some(&draft.patch))
            }
            Self::Edit(target, patch) => (None, Some(target), Some(&**patch)),
            Self::Delete(target) => (None, Some(target), None),
            Self::Detach(target, user) | Self::React { target, user, .. } => {
                (Some(user), Some(target), None)
            }
        };
        let audience = patch.into_iter().flat_map(Patch::terms).filter_map(Term::user);
        let actor = target.and_then(Target::actor);
        user.into_iter().chain(actor).chain(audience).map(|name| &**name).collect()
    }
}

impl Draft {
    pub fn check(&self) -> Result<()> {
        check_text("`kind`", &self.kind, limits::KIND_BYTES)?;
        if self.kind.contains(|c: char| c == ',' || c.is_whitespace()) {
            return Err(Error::invalid("`kind` must hold no comma or space"));
        }
        if let Some(foreign_id) = &self.foreign_id {
            check_text("`foreign_id`", foreign_id, limits::KEY_BYTES)?;
        }
        self.patch.check()
    }

    /// The stored activity that this draft would update.
    pub fn target(&self) -> Option<Target> {
        let foreign_id = self.foreign_id.clone()?;
        Some(Target::Foreign { actor: Some(self.actor.clone()), foreign_id })
    }
}

impl Patch {
    /// Takes the parts of an audience that were sent.
    pub fn set_audience(&mut self, to: Option<&[String]>, except: Option<&[String]>) -> Result<()> {
        let parse = |terms: Option<&[String]>, field| {
            terms.map(Term::parse_all).transpose().map_err(|error| error.at(field))
        };
        self.to = parse(to, "audience.to")?;
        self.except = parse(except, "audience.except")?;
        Ok(())
    }

    /// Makes the audience no wider than `cap`, which also stands for one that is not given.
    pub fn cap_audience(&mut self, cap: Option<&[Term<UserName>]>) {
        if let Some(cap) = cap {
            self.to = Some(self.to.as_ref().map_or(cap.to_vec(), |to| Term::within(to, cap)));
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term<UserName>> {
        self.to.iter().chain(&self.except).flatten()
    }

    pub fn check(&self) -> Result<()> {
        let terms = self.terms().count();
        if terms > limits::AUDIENCE_TERMS {
            return Err(Error::over_limit("audience terms", terms, limits::AUDIENCE_TERMS));
        }
        let mut except = self.except.iter().flatten();
        if let Some(term) = except.find(|term| !matches!(term, Term::User(_) | Term::List(_))) {
            let detail = format!("audience.except takes user:ID and list:NAME, not `{term}`");
            return Err(Error::invalid(detail));
        }
        if let Some(Some(MergeEdit { key: Some(key), .. })) = &self.merge {
            check_text("`merge.key`", key, limits::KEY_BYTES)?;
        }
        if self.weight.is_some_and(|weight| !(0.0..=limits::MAX_WEIGHT).contains(&weight)) {
            return Err(Error::invalid("`weight` must be from 0 to 10"));
        }
        if let Some(DataEdit::Replace(data) | DataEdit::MergePatch(data)) = &self.data {
            Self::check_size(data.len())?;
        }
        let topics = self.topics.as_deref().unwrap_or_default();
        if topics.len() > limits::ACTIVITY_TOPICS {
            return Err(Error::over_limit("`topics`", topics.len(), limits::ACTIVITY_TOPICS));
        }
        topics
            .iter()
            .try_for_each(|topic| check_text("each of `topics`", topic, limits::NAME_BYTES))
    }

    pub fn check_size(bytes: usize) -> Result<()> {
        if bytes <= limits::ACTIVITY_BYTES {
            return Ok(());
        }
        let detail = format!("the activity takes {bytes} bytes, over the limit of 64 KiB");
        Err(Error::new(Code::TooLarge, detail))
    }
}

impl Target {
    pub fn actor(&self) -> Option<&UserName> {
        match self {
            Self::Id(_) => None,
            Self::Foreign { actor, .. } => actor.as_ref(),
        }
    }

    pub fn foreign(actor: Option<UserName>, foreign_id: String) -> Result<Self> {
        check_text("`foreign_id`", &foreign_id, limits::KEY_BYTES)?;
        Ok(Self::Foreign { actor, foreign_id })
    }

    /// The target of a `refers_to` that holds an id.
    pub fn original(id: &str) -> Result<Self> {
        id.parse().map(Self::Id).map_err(|_| Self::no_original())
    }

    pub fn no_original() -> Error {
        Error::invalid("`refers_to` names no activity that the actor may see")
    }
}

impl TryFrom<proto::ForeignName> for Target {
    type Error = Error;

    fn try_from(name: proto::ForeignName) -> Result<Self> {
        Self::foreign(name.actor.as_deref().map(str::parse).transpose()?, name.foreign_id)
    }
}

impl TryFrom<proto::Activity> for Draft {
    type Error = Error;

    fn try_from(activity: proto::Activity) -> Result<Self> {
        if !activity.id.is_empty() {
            return Err(Error::invalid("`id` is assigned by the host; send yours as `foreign_id`"));
        }
        if activity
            .merge
            .as_ref()
            .is_some_and(|merge| proto::merge::Mode::try_from(merge.mode).is_err())
        {
            return Err(Error::invalid("`merge.mode` must be GROUP or REPLACE"));
        }
        let time = |millis: Option<i64>, field| {
            millis.map(Time::from_millis).transpose().map_err(|error| error.at(field))
        };
        let data = activity.data.as_deref().map(json::parse_object).transpose();
        let mut patch = Patch {
            merge: activity.merge.map(|merge| Some(Merge::from(merge).into())),
            weight: activity.weight,
            topics: Some(activity.topics).filter(|topics| !topics.is_empty()),
            expires: time(activity.expires, "expires")?.map(Some),
            data: data.map_err(|error| error.at("data"))?.map(DataEdit::Replace),
            ..Patch::default()
        };
        if let Some(proto::Audience { to, except }) = &activity.audience {
            // Protobuf cannot tell an empty list from none. With no terms at all, nobody is meant.
            let to = Some(&to[..]).filter(|to| !to.is_empty() || except.is_empty());
            patch.set_audience(to, Some(except))?;
        }
        let refers_to = match (activity.refers_to, activity.refers_to_foreign) {
            (Some(id), _) => Some(Target::original(&id)?),
            (None, name) => name.map(Target::try_from).transpose()?,
        };
        Ok(Self {
            actor: activity.actor.parse().map_err(|error: Error| error.at("actor"))?,
            kind: activity.kind,
            time: time(activity.time, "time")?,
            foreign_id: activity.foreign_id,
            refers_to,
            patch,
        })
    }
}

impl TryFrom<proto::Action> for Action {
    type Error = Error;

    fn try_from(action: proto::Action) -> Result<Self> {
        use proto::action::Action as Asked;
        let react = |reaction: proto::Reaction, undo| {
            Ok(Self::React {
                target: reaction.activity.unwrap_or_default().try_into()?,
                user: reaction.user.parse()?,
                kind: reaction.kind.parse()?,
                undo,
                time: None,
            })
        };
        match action.action {
            Some(Asked::Publish(activity)) => Ok(Self::Publish(Box::new(activity.try_into()?))),
            Some(Asked::Retract(name)) if name.actor.is_some() => {
                Ok(Self::Delete(name.try_into()?))
            }
            Some(Asked::Retract(_)) => Err(Error::invalid("a retraction must name its actor")),
            Some(Asked::React(reaction)) => react(reaction, false),
            Some(Asked::Unreact(reaction)) => react(reaction, true),
            Some(Asked::Edit(activity)) => {
                let draft = Draft::try_from(activity)?;
                draft.check()?;
                let target =
                    draft.target().ok_or(Error::invalid("an edit needs a `foreign_id`"))?;
                Ok(Self::Edit(target, Box::new(draft.patch)))
            }
            None => Err(Error::invalid("the action is empty")),
        }
    }
}
