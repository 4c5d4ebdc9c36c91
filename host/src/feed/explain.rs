//! Why an activity is where it is in a home, or why it is missing. The answer comes from paging
//! through the real pipeline while it takes notes.

use feedloom_proto as proto;
use serde::Serialize;
use utoipa::ToSchema;

use super::replace::Replacements;
use super::rules::Groups;
use super::{Candidate, Feeds, Query, Source, Viewer, consistently};
use crate::model::{ActivityId, Hidden, Result, Verdict};

/// How far down a home an activity is looked for.
const SEARCHED_ITEMS: usize = 3_000;

#[derive(Default, Serialize, ToSchema)]
pub struct Explanation {
    pub shown: bool,
    /// The number of its item in the feed, from 1.
    pub position: Option<usize>,
    /// Each stage that it reached, in order. Only the last can have failed.
    pub stages: Vec<Step>,
    /// What the view's `rank` hook was told of it.
    pub signals: Option<Signals>,
    pub score: Option<f32>,
}

#[derive(Serialize, ToSchema)]
pub struct Step {
    pub stage: Stage,
    pub passed: bool,
    /// Why the host withheld it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Hidden>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Visibility,
    Home,
    Replace,
    Window,
    Filter,
    Merge,
    Rank,
}

#[derive(Serialize, ToSchema)]
pub struct Signals {
    pub weight: f32,
    pub affinity: f32,
    pub closeness: f32,
    pub interest: f32,
    pub engagement: f32,
    pub dislike: f32,
    pub boost: f32,
}

/// What the rules did to one activity, in the last window that it was in.
#[derive(Default)]
pub struct Trace {
    pub activity: ActivityId,
    pub signals: Option<proto::Candidate>,
    window_candidates: Option<usize>,
    in_this_window: bool,
    filtered_by: Option<String>,
    /// Its group's score, and how many groups scored higher.
    ranking: Option<(f32, usize)>,
}

impl Trace {
    fn index_in(&self, candidates: &[Candidate]) -> Option<usize> {
        candidates.iter().position(|candidate| candidate.record.id() == self.activity)
    }

    pub fn enter_window(&mut self, candidates: &[Candidate]) {
        self.in_this_window = self.index_in(candidates).is_some();
        if self.in_this_window {
            self.window_candidates = Some(candidates.len());
        }
    }

    pub fn filtered(&mut self, plugin: &str, survivors: &[Candidate]) {
        if self.in_this_window && self.index_in(survivors).is_none() {
            self.filtered_by.get_or_insert_with(|| plugin.to_owned());
        }
    }

    pub fn ranked(&mut self, candidates: &[Candidate], groups: &Groups, scores: Option<&[f32]>) {
        if let Some((index, scores)) = self.index_in(candidates).zip(scores)
            && let Some(own) = scores.get(groups.of(index))
        {
            self.ranking = Some((*own, scores.iter().filter(|score| *score > own).count()));
        }
    }
}

impl Explanation {
    /// Returns `passed`.
    fn step(&mut self, stage: Stage, passed: bool, detail: impl Into<String>) -> bool {
        self.stages.push(Step { stage, passed, reason: None, detail: detail.into() });
        passed
    }

    fn judge(&mut self, stage: Stage, verdict: Verdict, if_passed: &'static str) -> bool {
        let (reason, detail) =
            (verdict.err(), verdict.map_or_else(describe, |()| if_passed).to_owned());
        self.stages.push(Step { stage, passed: reason.is_none(), reason, detail });
        reason.is_none()
    }
}

fn describe(reason: Hidden) -> &'static str {
    match reason {
        Hidden::Deleted => "It was deleted, or never existed.",
        Hidden::Expired => "It has expired.",
        Hidden::AppSuspended => "The app that submitted it is suspended.",
        Hidden::Blocked => "There is a block between the reader and its actor.",
        Hidden::Excepted => "An `except` term of its audience names the reader.",
        Hidden::OutsideAudience => "No `to` term of its audience names the reader.",
        Hidden::OriginalNotVisible => "It shares an activity that the reader may not see.",
        Hidden::HiddenByReader => "The reader hid it.",
        Hidden::Muted => "The reader mutes its actor, or its original's.",
        Hidden::NotFollowed => {
            "The reader does not follow its actor, and no `user:` or `feed:` term names them."
        }
    }
}

/// Where paging found an activity.
struct Found {
    position: usize,
    members: usize,
    lead: ActivityId,
}

impl Feeds {
    /// Only `view` and `limit` of the query are used.
    pub async fn explain(
        &self,
        viewer: &Viewer,
        id: ActivityId,
        query: &Query,
    ) -> Result<Explanation> {
        query.check(viewer)?;
        let mut story = Explanation::default();
        let mut alone = self.candidates(self.index.records.get(&[id]).await?).await?;
        let verdicts = alone.first().map(|it| (viewer.may_see(it), viewer.gets_at_home(it)));
        let (visible, at_home) = verdicts.unwrap_or((Err(Hidden::Deleted), Ok(())));
        if !(story.judge(Stage::Visibility, visible, "The reader may see it.")
            && story.judge(Stage::Home, at_home, "It belongs in the reader's home."))
        {
            return Ok(story);
        }
        Replacements::default().remove_replaced(self, viewer, &mut alone).await?;
        if alone.is_empty() {
            story.step(Stage::Replace, false, "A newer activity with its merge key replaces it.");
            return Ok(story);
        }
        story.step(Stage::Replace, true, "Nothing replaces it.");
        let (trace, found, failed) = consistently(|| self.search(viewer, id, query)).await?;
        story.tell_of_rules(trace, found, &failed);
        Ok(story)
    }

    async fn search(
        &self,
        viewer: &Viewer,
        activity: ActivityId,
        query: &Query,
    ) -> Result<(Trace, Option<Found>, Vec<proto::Degraded>)> {
        let mut query = Query { view: query.view.clone(), limit: query.limit, ..Query::default() };
        let (mut trace, mut passed) = (Some(Box::new(Trace { activity, ..Trace::default() })), 0);
        loop {
            let page = self.traced_page(viewer, &Source::Home, &query, &mut trace).await?;
            let found = page.items.iter().zip(passed + 1..).find_map(|(item, position)| {
                let found = Found {
                    position,
                    members: item.members().count(),
                    lead: item.lead.record.id(),
                };
                item.members().any(|member| member.id() == activity).then_some(found)
            });
            passed += page.items.len().max(1);
            let is_filtered = trace.as_ref().is_some_and(|trace| trace.filtered_by.is_some());
            if found.is_some() || is_filtered || page.next.is_none() || passed >= SEARCHED_ITEMS {
                return Ok((trace.map(|trace| *trace).unwrap_or_default(), found, page.degraded));
            }
            query.cursor = page.next;
        }
    }
}

impl Explanation {
    fn tell_of_rules(&mut self, trace: Trace, found: Option<Found>, failed: &[proto::Degraded]) {
        let has_failed =
            |hook: &str| failed.iter().find(|it| it.hook == hook).map(|it| it.plugin.as_str());
        let Some(candidates) =
            trace.window_candidates.filter(|_| found.is_some() || trace.filtered_by.is_some())
        else {
            self.step(
                Stage::Window,
                false,
                format!("It is further down than the first {SEARCHED_ITEMS} items."),
            );
            return;
        };
        self.step(
            Stage::Window,
            true,
            format!("It is one of {candidates} candidates in its window."),
        );
        let Some(Found { position, members, lead }) = found else {
            let plugin = trace.filtered_by.unwrap_or_default();
            let how = if has_failed("filter") == Some(&plugin) {
                "failed, so it is withheld"
            } else {
                "removed it"
            };
            self.step(Stage::Filter, false, format!("The filter of `{plugin}` {how}."));
            return;
        };
        self.step(Stage::Filter, true, "No filter removed it.");
        let merged = match (members, has_failed("merge")) {
            (_, Some(plugin)) => {
                format!("The merge hook of `{plugin}` failed, so it stands alone.")
            }
            (1, None) => "It stands alone.".to_owned(),
            _ => format!("It is one of {members} members of the item that activity {lead} leads."),
        };
        self.step(Stage::Merge, true, merged);
        let ranked = match (trace.ranking, has_failed("rank")) {
            (Some((score, higher)), _) => {
                format!("Its item scored {score}; {higher} not yet served scored higher.")
            }
            (None, Some(plugin)) => {
                format!("The rank hook of `{plugin}` failed, so the order is newest first.")
            }
            (None, None) => "This view is newest first.".to_owned(),
        };
        self.shown = self.step(Stage::Rank, true, ranked);
        self.position = Some(position);
        self.score = trace.ranking.map(|(score, _)| score);
        self.signals = trace.signals.filter(|_| self.score.is_some()).map(|told| {
            let proto::Candidate {
                weight,
                affinity,
                closeness,
                interest,
                engagement,
                dislike,
                boost,
                ..
            } = told;
            Signals { weight, affinity, closeness, interest, engagement, dislike, boost }
        });
    }
}
