//! Runs a plugin's hooks natively, on the bytes that the host would send and
//! with the manifest's settings. A hook that fails, or is missing, panics.
//!
//! ```
//! # use feedloom_sdk::*;
//! # fn normalize(s: &Submission) -> Result<Vec<Action>> {
//! #     Ok(vec![Publish::new("ann", "hello.wave").data(s.json()?).into()])
//! # }
//! # const PLUGIN: Plugin = Plugin { normalize: Some(normalize), ..Plugin::new("") };
//! let wave = PLUGIN.submit(r#"{"text": "Hi"}"#).activity();
//! assert_eq!(testing::data(&wave)["text"], "Hi");
//! assert!(PLUGIN.submit("{").rejection().contains("not valid JSON"));
//! ```
//!
//! Templates, fuel and memory need the real sandbox: `feedloom plugin test`.

use feedloom_proto::Normalized;
pub use feedloom_proto::action::Action as Meaning;
use prost::Message;
use serde_json::{Value, json};

use crate::{Activity, Plugin, ReadHook, Reader, Record, Result, Role, plugin};

/// The time that hooks are given: 2027-01-02T12:00:00Z.
pub const NOW: i64 = 1_798_891_200_000;

/// An activity's `data`.
pub fn data(activity: &Activity) -> Value {
    serde_json::from_str(activity.data.as_deref().unwrap_or("{}")).expect("`data` is JSON")
}

/// A candidate of a followed actor, `minutes` old, with default weight and no signals.
pub fn record(actor: u32, minutes: i64) -> Record {
    let time = NOW - minutes * 60_000;
    Record { actor, time, weight: 1.0, boost: 1.0, flags: Record::FOLLOWED, ..Record::default() }
}

impl Plugin {
    /// Starts a test of `normalize` on this body.
    pub fn submit(&self, body: impl Into<Vec<u8>>) -> Submitting {
        let input =
            feedloom_proto::Submission { body: body.into(), now: NOW, ..Default::default() };
        Submitting { plugin: *self, settings: self.default_settings(), input }
    }

    /// Starts a test of the read hooks, as an anonymous reader of this view.
    pub fn read(&self, view: &str) -> Reading {
        let input = feedloom_proto::Window { view: view.into(), now: NOW, ..Default::default() };
        Reading { plugin: *self, settings: self.default_settings(), input }
    }

    fn default_settings(&self) -> Value {
        let manifest: Value = toml::from_str(self.manifest).expect("plugin.toml is TOML");
        manifest.get("settings").cloned().unwrap_or(json!({}))
    }
}

/// A submission under test, from [`Plugin::submit`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Submitting {
    plugin: Plugin,
    settings: Value,
    input: feedloom_proto::Submission,
}

impl Submitting {
    /// Adds a request header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.input.headers.insert(name.to_ascii_lowercase(), value.into());
        self
    }

    /// Adds a query parameter.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.input.query.insert(name.into(), value.into());
        self
    }

    /// Changes a setting, as an operator would.
    pub fn setting(mut self, name: &str, value: Value) -> Self {
        self.settings[name] = value;
        self
    }

    /// What it means, or why it is rejected.
    pub fn outcome(mut self) -> Result<Vec<Meaning>, String> {
        self.input.settings = self.settings.to_string();
        let hook = self.plugin.normalize.expect("the plugin has a `normalize` hook");
        let Normalized { actions, rejection } =
            plugin::normalize(hook, &self.input.encode_to_vec()).expect("the hook does not fail");
        rejection.map_or_else(|| Ok(actions.into_iter().filter_map(|a| a.action).collect()), Err)
    }

    /// What it means. Panics if it is rejected.
    #[track_caller]
    pub fn actions(self) -> Vec<Meaning> {
        self.outcome().expect("the submission is accepted")
    }

    /// What it publishes. Panics if it is rejected or does anything else.
    #[track_caller]
    pub fn activities(self) -> Vec<Activity> {
        let published = |action| match action {
            Meaning::Publish(activity) => activity,
            other => panic!("expected only activities, found {other:?}"),
        };
        self.actions().into_iter().map(published).collect()
    }

    /// The one activity that it publishes. Panics otherwise.
    #[track_caller]
    pub fn activity(self) -> Activity {
        let [activity] = self.activities().try_into().expect("exactly one activity");
        activity
    }

    /// Why it is rejected. Panics if it is accepted.
    #[track_caller]
    pub fn rejection(self) -> String {
        self.outcome().expect_err("the submission is rejected")
    }
}

/// A window under test, from [`Plugin::read`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Reading {
    plugin: Plugin,
    settings: Value,
    input: feedloom_proto::Window,
}

impl Reading {
    /// Asks the plugin as the business that owns the candidates.
    pub fn as_business(mut self) -> Self {
        self.input.role = Role::Business.into();
        self
    }

    /// Reads as this user, who has granted these apps.
    pub fn reader(mut self, id: &str, apps: &[&str]) -> Self {
        let apps = apps.iter().map(|app| app.to_string()).collect();
        self.input.reader = Some(Reader { id: id.into(), apps, ..Reader::default() });
        self
    }

    /// Gives the reader named by [`Reading::reader`] a profile.
    pub fn profile(mut self, profile: Value) -> Self {
        self.input.reader.get_or_insert_default().profile = profile.to_string();
        self
    }

    /// Changes a setting, as an operator would.
    pub fn setting(mut self, name: &str, value: Value) -> Self {
        self.settings[name] = value;
        self
    }

    /// Adds a candidate after the others: see [`record`].
    pub fn candidate(mut self, kind: &str, mut record: Record) -> Self {
        let kinds = &mut self.input.kinds;
        record.kind = kinds.iter().position(|known| known == kind).unwrap_or_else(|| {
            kinds.push(kind.into());
            kinds.len() - 1
        }) as u16;
        self.input.candidates.extend(record.pack());
        self
    }

    /// Adds a candidate with its content. Give it to all of them or to none.
    pub fn content(mut self, activity: Activity, record: Record) -> Self {
        self.input.content.push(activity.clone());
        self.candidate(&activity.kind, record)
    }

    /// Gives each candidate's group, as the host does after `merge`.
    pub fn groups(mut self, groups: &[u32]) -> Self {
        self.input.groups = groups.to_vec();
        self
    }

    /// The indexes of the candidates that `filter` keeps.
    pub fn kept(&self) -> Vec<u32> {
        self.run(self.plugin.filter).indexes
    }

    /// The groups that `merge` makes, as indexes of candidates.
    pub fn merged(&self) -> Vec<Vec<u32>> {
        self.run(self.plugin.merge).groups.into_iter().map(|group| group.indexes).collect()
    }

    /// The scores that `rank` gives. Panics unless they are finite.
    pub fn scores(&self) -> Vec<f32> {
        let scores = self.run(self.plugin.rank).scores;
        assert!(scores.iter().all(|score| score.is_finite()), "scores must be finite: {scores:?}");
        scores
    }

    /// The numbers of the groups, or of lone candidates, in the order that `rank` puts them.
    pub fn ranked(&self) -> Vec<usize> {
        let scores = self.scores();
        let mut order: Vec<usize> = (0..scores.len()).collect();
        order.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        order
    }

    fn run<T>(&self, hook: Option<ReadHook<T>>) -> T {
        let settings = self.settings.to_string();
        let input = feedloom_proto::Window { settings, ..self.input.clone() }.encode_to_vec();
        plugin::read(hook.expect("the plugin has this hook"), &input).expect("it does not fail")
    }
}
