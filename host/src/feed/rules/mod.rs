//! The filter, merge and rank stages: asking plugins about one window at a time.

mod window;

use std::cmp::Reverse;
use std::sync::Arc;

use feedloom_proto::window::Role;
use feedloom_proto::{self as proto, Degraded};
use foldhash::HashSet;

use super::explain::Trace;
use super::{Candidate, Feeds, Viewer};
use crate::model::{Code, Error, Result, Time, plugin_of};
use crate::plugins::{Failure, Plugin, Session, View};

/// One request's rules: those of each business over its own kinds, then those of the view.
pub struct Rules<'a> {
    feeds: &'a Feeds,
    viewer: &'a Viewer,
    view_name: &'a str,
    view: Option<&'a View>,
    clock: Time,
    sessions: Vec<Session>,
    reader: Option<proto::Reader>,
    /// The hooks that failed.
    pub degraded: Vec<Degraded>,
    pub(super) trace: Option<Box<Trace>>,
}

/// Which candidates of a window form one item. Groups are numbered by first appearance.
pub struct Groups {
    /// Empty when every candidate stands alone.
    numbers: Vec<u32>,
    pub count: usize,
}

impl Groups {
    pub fn of(&self, candidate: usize) -> usize {
        self.numbers.get(candidate).map_or(candidate, |number| *number as usize)
    }

    /// `merged` holds disjoint lists of indexes, each ascending.
    fn new(candidates: usize, merged: &[Vec<u32>]) -> Self {
        if merged.is_empty() {
            return Self { numbers: Vec::new(), count: candidates };
        }
        let mut numbers: Vec<u32> = (0..candidates as u32).collect();
        for members in merged {
            members.iter().for_each(|member| numbers[*member as usize] = members[0]);
        }
        let mut count = 0;
        for index in 0..candidates {
            let lead = numbers[index] as usize;
            numbers[index] = if lead == index { count as u32 } else { numbers[lead] };
            count += usize::from(lead == index);
        }
        Self { numbers, count }
    }
}

impl<'a> Rules<'a> {
    /// Without a `view`, only the businesses' rules apply.
    pub fn new(
        feeds: &'a Feeds,
        viewer: &'a Viewer,
        view_name: &'a str,
        view: Option<&'a View>,
        clock: Time,
    ) -> Self {
        Self {
            feeds,
            viewer,
            view_name,
            view,
            clock,
            sessions: Vec::new(),
            reader: None,
            degraded: Vec::new(),
            trace: None,
        }
    }

    pub fn ranks(&self) -> bool {
        self.view.is_some_and(|view| view.hooks.rank)
    }

    pub(super) fn window_candidates(&self) -> usize {
        self.view.map_or(1, |view| view.hooks.window)
    }

    pub(super) fn concern_every_candidate(&self) -> bool {
        self.view.is_some_and(|View { hooks, .. }| {
            hooks.filter || hooks.rank || hooks.merge && hooks.merge_unkeyed
        })
    }

    /// Whether this candidate may be merged, or filtered by its business.
    pub(super) fn concern(&self, candidate: &Candidate) -> bool {
        let filters =
            |plugin: &Arc<Plugin>| plugin.manifest().business.filter && is_of(plugin, candidate);
        candidate.record.entry.is_groupable()
            || self.viewer.plugins.businesses().iter().any(filters)
    }

    /// Fails closed: a business's items are withheld, and a view gives no page.
    pub async fn filter(&mut self, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
        self.note(|trace| trace.enter_window(&candidates));
        for plugin in self.viewer.plugins.businesses() {
            if plugin.manifest().business.filter {
                self.filter_business(plugin, &mut candidates).await?;
                self.note(|trace| trace.filtered(plugin.name(), &candidates));
            }
        }
        if let Some(view) = self.view.filter(|view| view.hooks.filter && !candidates.is_empty()) {
            let all: Vec<_> = candidates.iter().collect();
            let mut window = self.window(Role::View, &all, view.hooks.content, &[]).await?;
            let kept = self.session(&view.plugin).filter(&mut window).await;
            let mut is_kept =
                marks(kept.map_err(|failure| Error::new(Code::PluginFailed, failure.to_string()))?);
            candidates.retain(|_| is_kept());
            self.note(|trace| trace.filtered(view.plugin.name(), &candidates));
        }
        Ok(candidates)
    }

    /// A share shows its original, so a business judges that too, whoever's kind the share is.
    async fn filter_business(
        &mut self,
        plugin: &Arc<Plugin>,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        let originals = candidates.iter().filter_map(|it| it.original.as_deref());
        let originals: Vec<_> =
            originals.map(|record| Candidate { record: record.clone(), original: None }).collect();
        let mut own: Vec<_> =
            candidates.iter().chain(&originals).filter(|it| is_of(plugin, it)).collect();
        if own.is_empty() {
            return Ok(());
        }
        own.sort_by_key(|it| Reverse(it.record.entry.key));
        own.dedup_by_key(|it| it.record.id());
        let with_content = plugin.manifest().business.content;
        let mut window = self.window(Role::Business, &own, with_content, &[]).await?;
        let kept = self.session(plugin).filter(&mut window).await;
        let mut is_kept = marks(self.unless_failed(kept).unwrap_or_default());
        let withheld: HashSet<_> =
            own.iter().filter(|_| !is_kept()).map(|it| it.record.id()).collect();
        candidates.retain(|Candidate { record, .. }| {
            !withheld.contains(&record.id())
                && record.original().is_none_or(|original| !withheld.contains(&original))
        });
        Ok(())
    }

    pub async fn merge(&mut self, candidates: &[Candidate]) -> Result<Groups> {
        let can_merge = |view: &&View| {
            let keys_match = || window::merge_keys(candidates.iter()).iter().any(|key| *key != 0);
            view.hooks.merge && candidates.len() > 1 && (view.hooks.merge_unkeyed || keys_match())
        };
        let mut merged = Vec::new();
        if let Some(view) = self.view.filter(can_merge) {
            let all: Vec<_> = candidates.iter().collect();
            let mut window = self.window(Role::View, &all, view.hooks.content, &[]).await?;
            let answer = self.session(&view.plugin).merge(&mut window).await;
            merged = self.unless_failed(answer).unwrap_or_default();
        }
        Ok(Groups::new(candidates.len(), &merged))
    }

    /// One score per group; `None` for newest first.
    pub async fn rank(
        &mut self,
        candidates: &[Candidate],
        groups: &Groups,
    ) -> Result<Option<Vec<f32>>> {
        let Some(view) = self.view.filter(|view| view.hooks.rank && !candidates.is_empty()) else {
            return Ok(None);
        };
        let boosts = self.boosts(candidates).await?;
        let all: Vec<_> = candidates.iter().collect();
        let mut window = self.window(Role::View, &all, view.hooks.content, &boosts).await?;
        window.groups.clone_from(&groups.numbers);
        let scores = self.session(&view.plugin).rank(&mut window, groups.count).await;
        let scores = self.unless_failed(scores);
        self.note(|trace| trace.ranked(candidates, groups, scores.as_deref()));
        Ok(scores)
    }

    /// Each candidate's score from its own business; empty if none scores.
    async fn boosts(&mut self, candidates: &[Candidate]) -> Result<Vec<f32>> {
        let mut boosts = Vec::new();
        for plugin in self.viewer.plugins.businesses() {
            let hooks = plugin.manifest().business;
            let (indexes, own): (Vec<usize>, Vec<_>) = candidates
                .iter()
                .enumerate()
                .filter(|(_, it)| hooks.rank && is_of(plugin, it))
                .unzip();
            if own.is_empty() {
                continue;
            }
            let mut window = self.window(Role::Business, &own, hooks.content, &[]).await?;
            let scores = self.session(plugin).rank(&mut window, own.len()).await;
            boosts.resize(candidates.len(), 1.0);
            for (index, score) in
                indexes.into_iter().zip(self.unless_failed(scores).unwrap_or_default())
            {
                boosts[index] = score;
            }
        }
        Ok(boosts)
    }

    fn note(&mut self, note: impl FnOnce(&mut Trace)) {
        if let Some(trace) = &mut self.trace {
            note(trace);
        }
    }

    fn session(&mut self, plugin: &Arc<Plugin>) -> &mut Session {
        let known = self.sessions.iter().position(|session| Arc::ptr_eq(session.plugin(), plugin));
        let index = known.unwrap_or_else(|| {
            self.sessions.push(plugin.session());
            self.sessions.len() - 1
        });
        &mut self.sessions[index]
    }

    fn unless_failed<T>(&mut self, answer: Result<T, Failure>) -> Option<T> {
        let note = |failure: Failure| {
            let degraded = Degraded { plugin: failure.plugin, hook: failure.hook.to_string() };
            if !self.degraded.contains(&degraded) {
                self.degraded.push(degraded);
            }
        };
        answer.map_err(note).ok()
    }
}

fn is_of(plugin: &Plugin, candidate: &Candidate) -> bool {
    plugin_of(candidate.record.kind()) == Some(plugin.name())
}

/// Says for index 0, 1 and so on in turn whether it is among the ascending `indexes`.
fn marks(indexes: Vec<u32>) -> impl FnMut() -> bool {
    let (mut indexes, mut counter) = (indexes.into_iter().peekable(), 0..);
    move || counter.next().is_some_and(|index| indexes.next_if_eq(&index).is_some())
}
