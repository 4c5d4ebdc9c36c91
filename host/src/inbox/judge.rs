//! Which notifications still count for their recipient.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::feed::{Candidate, Feeds, Rules, Viewer};
use crate::model::{ActivityId, Notification, NotificationGroup, NotificationKind, Result};

/// The view that a business's filter is told it is in.
const VIEW_NAME: &str = "inbox";
const WINDOW_CANDIDATES: usize = 1_000;

pub struct Judge<'a> {
    pub feeds: &'a Feeds,
    pub viewer: &'a Viewer,
    pub rules: Rules<'a>,
    /// Each activity that was judged; `None` if the viewer does not get it.
    verdicts: HashMap<ActivityId, Option<Candidate>>,
}

impl<'a> Judge<'a> {
    pub fn new(feeds: &'a Feeds, viewer: &'a Viewer) -> Self {
        let rules = Rules::new(feeds, viewer, VIEW_NAME, None, viewer.now);
        Self { feeds, viewer, rules, verdicts: HashMap::default() }
    }

    /// The activity that a sifted group is about.
    pub fn subject_of(&self, group: &NotificationGroup) -> Option<&Candidate> {
        self.verdicts.get(&group.key.activity()?)?.as_ref()
    }

    /// Leaves each group with the members that count.
    pub async fn sift(&mut self, groups: &mut [NotificationGroup]) -> Result<()> {
        let Viewer { reader, standing, .. } = self.viewer;
        let mut activities = Vec::new();
        for group in groups.iter_mut() {
            group.members.retain(|member| {
                !reader.is_blocked_with(member.actor)
                    && !reader.mutes(member.actor)
                    && !standing.suspended.contains(&member.app)
            });
            activities.extend(group.key.activity());
            if group.key.kind == NotificationKind::Share {
                activities.extend(group.members.iter().map(share_of));
            }
        }
        self.weigh(activities).await?;
        let passed = |id| self.verdicts.get(&id).is_some_and(Option::is_some);
        for group in groups {
            if !group.key.activity().is_none_or(passed) {
                (group.members, group.rest) = (Vec::new(), None);
            } else if group.key.kind == NotificationKind::Share {
                group.members.retain(|member| passed(share_of(member)));
            }
        }
        Ok(())
    }

    /// Judges activities by visibility, mutes and their businesses' filters.
    async fn weigh(&mut self, mut ids: Vec<ActivityId>) -> Result<()> {
        ids.retain(|id| !self.verdicts.contains_key(id));
        ids.sort_unstable();
        ids.dedup();
        let reader = &self.viewer.reader;
        for ids in ids.chunks(WINDOW_CANDIDATES) {
            let mut visible = self.feeds.visible(self.viewer, ids).await?;
            visible
                .retain(|it| it.original.as_ref().is_none_or(|it| !reader.mutes(it.entry.actor)));
            visible.sort_unstable_by_key(|it| Reverse(it.record.entry.key));
            let kept = self.rules.filter(visible).await?;
            self.verdicts.extend(ids.iter().map(|id| (*id, None)));
            self.verdicts.extend(kept.into_iter().map(|it| (it.record.id(), Some(it))));
        }
        Ok(())
    }
}

fn share_of(member: &Notification) -> ActivityId {
    ActivityId(member.source)
}
