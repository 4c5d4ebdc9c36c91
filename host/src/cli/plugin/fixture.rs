//! The inputs that `plugin test` and `plugin run` give to a plugin.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use feedloom_proto::{self as proto, Candidate, Submission, Window, window::Role};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::plugins::{Hook, Plugin, Settings, Trace};

/// The time that fixtures are given, so that snapshots stay equal: 2027-01-01T12:00:00Z.
pub const NOW: i64 = 1_798_804_800_000;
pub const REQUEST_SUFFIX: &str = ".request.toml";
pub const WINDOW_SUFFIX: &str = ".window.toml";

/// `NAME.request.toml`: what goes with the payload `NAME.*` besides its body.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    pub headers: BTreeMap<String, String>,
    pub query: BTreeMap<String, String>,
    pub settings: Settings,
}

impl Request {
    pub fn beside(payload: &Path) -> Result<Self> {
        let path = payload.with_extension(&REQUEST_SUFFIX[1..]);
        if path.exists() { read_toml(&path) } else { Ok(Self::default()) }
    }

    pub fn with_body(self, body: Vec<u8>, now: i64) -> Submission {
        let lower = |(name, value): (String, String)| (name.to_ascii_lowercase(), value);
        let headers = self.headers.into_iter().map(lower).collect();
        Submission { body, headers, query: self.query, settings: String::new(), now }
    }
}

/// `NAME.window.toml`: candidates for the read hooks, newest first.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WindowFixture {
    /// One of the plugin's views. Without one, it is asked as a business.
    view: Option<String>,
    reader: Option<String>,
    profile: Option<Map<String, Value>>,
    #[serde(default)]
    apps: Vec<String>,
    #[serde(default)]
    pub settings: Settings,
    candidates: Vec<CandidateFixture>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CandidateFixture {
    actor: String,
    kind: String,
    minutes_old: u32,
    merge_key: u32,
    weight: Option<f32>,
    affinity: f32,
    closeness: f32,
    interest: f32,
    engagement: f32,
    dislike: f32,
    topics: Vec<String>,
    data: Map<String, Value>,
}

impl WindowFixture {
    pub fn read(path: &Path) -> Result<Self> {
        read_toml(path)
    }

    /// Gives the whole window to each hook that is switched on, and returns their answers.
    pub async fn run(&self, plugin: &Arc<Plugin>, trace: &mut Trace) -> Result<Value> {
        let manifest = plugin.manifest();
        let business = manifest.business;
        let (filter, merge, rank, content) = match &self.view {
            None => (business.filter, false, business.rank, business.content),
            Some(name) => match manifest.views.get(name) {
                Some(view) => (view.filter, view.merge, view.rank, view.content),
                None => bail!("plugin.toml has no [views.{name}]"),
            },
        };
        if !(filter || merge || rank) {
            bail!("plugin.toml switches no hook on for this window; is its `view` right?");
        }
        let (mut session, mut window) = (plugin.session(), self.window(content));
        let mut answers = Map::new();
        if filter {
            let kept = trace.note(Hook::Filter.as_str(), session.try_filter(&mut window).await);
            answers.insert("kept".into(), json!(kept));
        }
        if merge {
            let groups = trace.note(Hook::Merge.as_str(), session.try_merge(&mut window).await);
            answers.insert("groups".into(), json!(groups));
        }
        if rank {
            let outcome = session.try_rank(&mut window, self.candidates.len()).await;
            answers.insert("scores".into(), json!(trace.note(Hook::Rank.as_str(), outcome)));
        }
        Ok(answers.into())
    }

    fn window(&self, with_content: bool) -> Window {
        let profile = self.profile.as_ref().map(|it| json!(it).to_string()).unwrap_or_default();
        let apps = self.apps.clone();
        let mut window = Window {
            role: if self.view.is_some() { Role::View } else { Role::Business }.into(),
            view: self.view.clone().unwrap_or("latest".into()),
            reader: self.reader.clone().map(|id| proto::Reader { id, profile, apps }),
            now: NOW,
            ..Window::default()
        };
        let mut actors = Vec::new();
        for (id, given) in (1..).zip(&self.candidates) {
            let own = self.reader.as_ref() == Some(&given.actor);
            let candidate = Candidate {
                id,
                time: NOW - i64::from(given.minutes_old) * 60_000,
                actor: number(&mut actors, &given.actor) as u32,
                merge_key: given.merge_key,
                kind: number(&mut window.kinds, &given.kind) as u16,
                flags: if own { Candidate::OWN } else { Candidate::FOLLOWED },
                weight: given.weight.unwrap_or(1.0),
                affinity: given.affinity,
                closeness: given.closeness,
                interest: given.interest,
                engagement: given.engagement,
                dislike: given.dislike,
                boost: 1.0,
            };
            window.candidates.extend(candidate.pack());
            window.content.extend(with_content.then(|| proto::Activity {
                id: id.to_string(),
                actor: given.actor.clone(),
                kind: given.kind.clone(),
                time: Some(candidate.time),
                weight: Some(candidate.weight.into()),
                topics: given.topics.clone(),
                data: Some(json!(given.data).to_string()),
                ..Default::default()
            }));
        }
        window
    }
}

/// The index of `name`, which is added if it is new.
fn number(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    })
}

fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || Ok::<_, anyhow::Error>(toml::from_str(&fs::read_to_string(path)?)?);
    parse().with_context(|| format!("cannot read {}", path.display()))
}
