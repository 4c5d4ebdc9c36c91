//! What each action of a submission does. Nothing here touches the database.

use super::stage::{Reaction, Stage};
use super::{Outcome, Submit};
use crate::model::{
    Action, Activity, ActivityChange, Change, Code, Content, Counts, DataEdit, Details, Draft,
    Error, Happened, Key, Patch, ReactionKind, Record, Result, Target, Term, Time, UserName, json,
    limits, plugin_of,
};
use crate::store::activities::Stored;
use crate::store::notify::{Cause, Notice};
use crate::store::outboxes::LATE_AFTER;
use crate::store::transaction::Tx;

pub struct Plan<'a, 't> {
    pub submit: &'a Submit,
    pub stage: &'a mut Stage,
    pub tx: &'a mut Tx<'t>,
}

impl Plan<'_, '_> {
    pub fn play(mut self) -> Result<Vec<Outcome>> {
        let Submit { actions, lenient, imported, .. } = self.submit;
        if *lenient && *imported {
            return actions.iter().map(|action| self.act_alone(action)).collect();
        }
        let outcomes = actions.iter().enumerate().map(|(index, action)| match self.act(action) {
            Err(error) if *lenient && matches!(error.code, Code::Deleted | Code::NotFound) => {
                Ok(Outcome::Skipped(error))
            }
            Err(error) if actions.len() > 1 => Err(error.at(format!("items[{index}]"))),
            outcome => outcome,
        });
        outcomes.collect()
    }

    /// A refusal skips the action, which then leaves no user behind.
    fn act_alone(&mut self, action: &Action) -> Result<Outcome> {
        let before = self.tx.bookmark();
        self.act(action).or_else(|error| {
            self.tx.rewind(before);
            if error.is_refusal() { Ok(Outcome::Skipped(error)) } else { Err(error) }
        })
    }

    fn act(&mut self, action: &Action) -> Result<Outcome> {
        match action {
            Action::Publish(draft) => self.publish(draft),
            Action::Edit(target, patch) => {
                let old = self.own(target).and_then(live)?;
                self.check_plugin(&old.record)?;
                self.edit(&old, old.record.kind(), patch).map(Outcome::Updated)
            }
            Action::Delete(target) => self.delete(target),
            Action::Detach(target, feed) => self.detach(target, feed),
            Action::React { target, user, kind, undo, time } => {
                let record = self.find(target).and_then(live)?.record;
                if let Some(opposite) = kind.opposite().filter(|_| !undo) {
                    self.react(&record, user, &opposite, false, *time)?;
                }
                self.react(&record, user, kind, !undo, *time)
            }
        }
    }

    fn find(&self, target: &Target) -> Result<Stored> {
        let found = self.stage.find(self.submit.rights.app, target, self.tx);
        found.cloned().ok_or_else(Error::no_such_activity)
    }

    /// An activity that the submitter may change.
    fn own(&self, target: &Target) -> Result<Stored> {
        let (stored, rights) = (self.find(target)?, &self.submit.rights);
        if rights.any_app || stored.record.app == rights.app {
            Ok(stored)
        } else {
            Err(Error::forbidden("an app may change only the activities that it submitted"))
        }
    }

    fn check_plugin(&self, record: &Record) -> Result<()> {
        match plugin_of(record.kind()) {
            owner if owner == self.submit.rights.plugin.as_deref() => Ok(()),
            Some(owner) => Err(Error::invalid(format!(
                "the kind `{}` is edited only through its plugin, at /v1/ingest/{owner}",
                record.kind()
            ))),
            None => Err(Error::invalid("`foreign_id` belongs to an activity of no plugin")),
        }
    }

    fn publish(&mut self, draft: &Draft) -> Result<Outcome> {
        let Some(old) = draft.target().and_then(|target| self.find(&target).ok()) else {
            return self.create(draft);
        };
        let Some(deleted) = old.deleted else {
            self.check_plugin(&old.record)?;
            if let Some(target) = &draft.refers_to
                && self.root_of(target).ok() != old.record.original()
                && (old.record.original().is_none() || self.root_of(target).is_ok())
            {
                return Err(Error::invalid(
                    "`refers_to` cannot be changed; send a new `foreign_id`",
                ));
            }
            return self.edit(&old, &draft.kind, &draft.patch).map(Outcome::Updated);
        };
        if !draft.time.is_some_and(|time| deleted < time && time <= self.tx.now) {
            return Err(Error::new(
                Code::Deleted,
                format!(
                    "the activity with this `foreign_id` was deleted at {deleted}; \
                     to create it anew, give a `time` after that and not in the future"
                ),
            ));
        }
        let before = self.tx.bookmark();
        self.stage.put(Stored { foreign_id: None, ..old.clone() });
        self.create(draft).inspect_err(|_| {
            self.stage.put(old);
            self.tx.rewind(before);
        })
    }

    /// A share of a share refers to the original.
    fn root_of(&self, target: &Target) -> Result<crate::model::ActivityId> {
        match self.find(target).and_then(live) {
            Ok(shared) => Ok(shared.record.original().unwrap_or(shared.record.id())),
            // A plugin may well hear of shares of what was never sent here.
            Err(error) if self.submit.rights.plugin.is_some() => Err(error),
            Err(_) => Err(Target::no_original()),
        }
    }

    fn create(&mut self, draft: &Draft) -> Result<Outcome> {
        let original = draft.refers_to.as_ref().map(|target| self.root_of(target)).transpose()?;
        let now = self.tx.now;
        let key = Key {
            time: draft.time.map_or(now, |time| time.min(now)),
            id: self.tx.next_activity_id(),
        };
        let actor = self.tx.user(&draft.actor);
        let mut defaults = Details { original, ..Details::default() };
        replace_if_given(&mut defaults.weight, draft.patch.default_weight);
        let details = self.patched(defaults, &draft.patch)?;
        let mut record = Record::new(key, self.submit.rights.app, actor, &draft.kind, details);
        record.revision = self.tx.stamp();
        let content = Content {
            actor: draft.actor.to_string(),
            foreign_id: draft.foreign_id.clone(),
            data: patched_data("{}", &draft.patch)?,
        };
        let activity = Activity { record, content };
        Patch::check_size(activity.size_bytes())?;

        let is_history = self.submit.imported || key.time < now.minus(LATE_AFTER);
        self.log(
            if is_history { Happened::Backfilled } else { Happened::Published },
            None,
            &activity.record,
        );
        if let Some(original) = original {
            self.tx.count(original, Counts::SHARE, 1);
        }
        self.stage.put(Stored {
            record: activity.record.clone(),
            foreign_id: draft.foreign_id.clone(),
            audience_stamp: activity.record.revision,
            deleted: None,
            content: Some(activity.content.clone()),
        });
        self.tx.announce(activity.clone());
        Ok(Outcome::Created(activity))
    }

    fn edit(&mut self, old: &Stored, kind: &str, patch: &Patch) -> Result<Activity> {
        let details = self.patched(old.record.details().clone(), patch)?;
        let data = patched_data(&content_of(old)?.data, patch)?;
        self.replace(old, kind, details, data)
    }

    fn detach(&mut self, target: &Target, feed: &UserName) -> Result<Outcome> {
        let old = self.find(target).and_then(live)?;
        let feed = self.tx.known_user(feed).map(Term::Feed);
        let mut details = old.record.details().clone();
        details.audience.to.retain(|term| Some(term) != feed.as_ref());
        self.replace(&old, old.record.kind(), details, content_of(&old)?.data.clone())?;
        Ok(Outcome::Done)
    }

    /// Gives an activity new values. Nothing is written if none differs.
    fn replace(
        &mut self,
        old: &Stored,
        kind: &str,
        details: Details,
        data: String,
    ) -> Result<Activity> {
        let (was, old_content) = (&old.record, content_of(old)?);
        let mut record = Record::new(was.entry.key, was.app, was.entry.actor, kind, details);
        record.revision = was.revision;
        record.set_counts(was.counts().clone());
        let mut activity = Activity { record, content: Content { data, ..old_content.clone() } };
        let now = &mut activity.record;
        if (kind, now.details(), &activity.content) == (was.kind(), was.details(), old_content) {
            return Ok(activity);
        }
        now.revision = self.tx.stamp();
        let same_audience = now.details().audience == was.details().audience;
        let audience_stamp = if same_audience { old.audience_stamp } else { now.revision };
        let audience = &now.details().audience;
        if audience.to.len() + audience.except.len() > limits::AUDIENCE_TERMS {
            let terms = audience.to.len() + audience.except.len();
            return Err(Error::over_limit("audience terms", terms, limits::AUDIENCE_TERMS));
        }
        Patch::check_size(activity.size_bytes())?;
        self.log(Happened::Edited, Some(was), &activity.record);
        let (record, content) = (activity.record.clone(), Some(activity.content.clone()));
        self.stage.put(Stored { record, content, audience_stamp, ..old.clone() });
        Ok(activity)
    }

    fn delete(&mut self, target: &Target) -> Result<Outcome> {
        let old = self.own(target)?;
        if self.submit.rights.plugin.is_some() {
            self.check_plugin(&old.record).map_err(|_| Error::no_such_activity())?;
        }
        if old.deleted.is_none() {
            let mut record = old.record.tombstone();
            record.revision = self.tx.stamp();
            self.log(Happened::Deleted, Some(&old.record), &record);
            if let Some(original) = old.record.original() {
                self.tx.count(original, Counts::SHARE, -1);
            }
            self.stage.put(Stored { record, content: None, deleted: Some(self.tx.now), ..old });
        }
        Ok(Outcome::Done)
    }

    fn react(
        &mut self,
        record: &Record,
        user: &UserName,
        kind: &ReactionKind,
        present: bool,
        time: Option<Time>,
    ) -> Result<Outcome> {
        let (user, activity) = (self.tx.user(user), record.id());
        let key = (user, activity, Box::from(&**kind));
        if self.stage.has_reacted(&key) == present {
            return Ok(Outcome::Done);
        }
        let others = record.counts().iter().filter(|(counted, _)| *counted != &**kind).count();
        let is_new_kind = others == record.counts().iter().count();
        if present
            && is_new_kind
            && !kind.is_standard()
            && others >= limits::ACTIVITY_REACTION_KINDS
        {
            let what = "kinds of reaction on one activity";
            return Err(Error::over_limit(what, others + 1, limits::ACTIVITY_REACTION_KINDS));
        }
        let time = time.map_or(self.tx.now, |time| time.min(self.tx.now));
        self.tx.count(activity, kind, if present { 1 } else { -1 });
        self.tx.log(Change::Reaction { user, activity, kind: key.2.clone(), present, time });
        let cause = Cause::reaction(user, activity, kind);
        if !present {
            self.tx.notify(Notice::Withdraw(cause));
        } else if !self.submit.imported && time >= self.tx.now.minus(LATE_AFTER) {
            self.tx.notify(Notice::Raise {
                cause,
                subject: activity.0,
                app: self.submit.rights.app,
            });
        }
        self.stage.put_reaction(key, Reaction { present, time, stamp: self.tx.stamp() });
        Ok(Outcome::Done)
    }

    fn patched(&mut self, mut details: Details, patch: &Patch) -> Result<Details> {
        let mut numbered = |terms: &Vec<Term<UserName>>| {
            terms.iter().filter_map(|term| term.rename(|name| Some(self.tx.user(name)))).collect()
        };
        replace_if_given(&mut details.audience.to, patch.to.as_ref().map(&mut numbered));
        replace_if_given(&mut details.audience.except, patch.except.as_ref().map(&mut numbered));
        if let Some(edit) = &patch.merge {
            details.merge =
                edit.as_ref().map(|edit| edit.apply(details.merge.take())).transpose()?;
        }
        replace_if_given(&mut details.weight, patch.weight);
        replace_if_given(&mut details.topics, patch.topics.clone());
        replace_if_given(&mut details.expires, patch.expires);
        Ok(details)
    }

    fn log(&mut self, happened: Happened, old: Option<&Record>, new: &Record) {
        self.tx.log(Change::Activity(ActivityChange::between(happened, old, new)));
        let is_news = happened != Happened::Backfilled && !self.submit.imported;
        self.tx.notify_of_activity(old, new, is_news);
    }
}

fn replace_if_given<T>(field: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *field = value;
    }
}

fn patched_data(old: &str, patch: &Patch) -> Result<String> {
    match &patch.data {
        None => Ok(old.to_owned()),
        Some(DataEdit::Replace(data)) => Ok(data.clone()),
        Some(DataEdit::MergePatch(patch)) => {
            json::merge_patch(old, patch).map_err(|error| error.at("data"))
        }
    }
}

fn live(stored: Stored) -> Result<Stored> {
    if stored.deleted.is_none() { Ok(stored) } else { Err(Error::no_such_activity()) }
}

fn content_of(stored: &Stored) -> Result<&Content> {
    stored.content.as_ref().ok_or_else(|| Error::internal("an activity has no content"))
}
