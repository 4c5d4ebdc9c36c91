//! The candidates of the site-wide hot list. Only their choice is cached: each read judges and
//! ranks them on the present state.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Candidate, Feeds, Query, Source, Viewer};
use crate::model::{Hidden, Key, Position, Reader, Result, Time, in_home, may_see};

/// One window, so that all are ranked against each other.
const CANDIDATES: usize = 1_000;
/// Some of these turn out not to be public.
const ENGAGING_ACTIVITIES: usize = 4_000;
const NEWEST_ACTIVITIES: usize = 2_000;
/// A choice is kept for this many times as long as it took, which caps its share of a core.
const KEPT_PER_COST: u32 = 100;
const KEPT_AT_MOST: Duration = Duration::from_secs(10);

/// How far back the hot list reaches.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Hour,
    #[default]
    Day,
    Week,
}

impl Period {
    pub const ALL: [Self; 3] = [Self::Hour, Self::Day, Self::Week];

    pub fn name(self) -> &'static str {
        ["hour", "day", "week"][self as usize]
    }

    fn start(self, now: Time) -> Time {
        now.minus(Duration::from_secs(3_600 * [1, 24, 7 * 24][self as usize]))
    }
}

#[derive(Default)]
pub struct HotLists([Slot; Period::ALL.len()]);

#[derive(Default)]
struct Slot {
    choice: ArcSwapOption<Choice>,
    choosing: tokio::sync::Mutex<()>,
}

struct Choice {
    /// Newest first.
    keys: Arc<[Key]>,
    as_of: Position,
    made: Instant,
    cost: Duration,
}

impl Viewer {
    /// Whether anyone may see it, and this viewer has not blocked, muted or hidden it.
    pub(super) fn gets_in_hot(&self, candidate: &Candidate) -> bool {
        let wanted = in_home(&self.reader, &candidate.record, candidate.original.as_deref());
        self.is_public(candidate)
            && self.may_see(candidate).is_ok()
            && matches!(wanted, Ok(()) | Err(Hidden::NotFollowed))
    }

    fn is_public(&self, Candidate { record, original }: &Candidate) -> bool {
        may_see(&Reader::anonymous(), record, original.as_deref(), &self.standing, self.now).is_ok()
    }
}

impl Feeds {
    /// The hot list as a source that reflects `at_least`, with `query` narrowed to the period.
    pub async fn hot(
        &self,
        viewer: &Viewer,
        period: Period,
        at_least: Position,
        query: &mut Query,
    ) -> Result<Source> {
        query.view.get_or_insert_with(|| "hot".to_owned());
        query.selection.since = query.selection.since.max(Some(period.start(viewer.now)));

        let slot = &self.hot_lists.0[period as usize];
        let usable = || slot.choice.load_full().filter(|choice| choice.as_of >= at_least);
        let is_fresh = |choice: &Arc<Choice>| {
            let age = choice.made.elapsed();
            age < KEPT_AT_MOST
                && (choice.as_of >= viewer.as_of || age < choice.cost * KEPT_PER_COST)
        };
        if let Some(choice) =
            usable().filter(|it| is_fresh(it) || slot.choosing.try_lock().is_err())
        {
            return Ok(Source::Hot(choice.keys.clone()));
        }
        let _choosing = slot.choosing.lock().await;
        let choice = match usable().filter(is_fresh) {
            Some(choice) => choice,
            None => Arc::new(self.choose_hot(period).await?),
        };
        slot.choice.store(Some(choice.clone()));
        Ok(Source::Hot(choice.keys.clone()))
    }

    /// The most engaging public activities, and among equals the newest.
    async fn choose_hot(&self, period: Period) -> Result<Choice> {
        let (started, anyone) = (Instant::now(), self.viewer(None).await?);
        let since = period.start(anyone.now);
        let mut ids = self.store.most_engaging(since, anyone.now, ENGAGING_ACTIVITIES).await?;
        ids.extend(self.store.newest_since(since, NEWEST_ACTIVITIES).await?);
        ids.sort_unstable();
        ids.dedup();
        let visible = self.visible(&anyone, &ids).await?;
        let mut entries: Vec<_> = visible.iter().map(|candidate| candidate.record.entry).collect();
        entries.retain(|entry| entry.key.time >= since);
        entries.sort_unstable_by(|one, other| {
            other.engagement.total_cmp(&one.engagement).then(other.key.cmp(&one.key))
        });
        let mut keys: Vec<_> = entries.iter().take(CANDIDATES).map(|entry| entry.key).collect();
        keys.sort_unstable_by(|one, other| other.cmp(one));
        let (made, cost) = (Instant::now(), started.elapsed());
        Ok(Choice { keys: keys.into(), as_of: anyone.as_of, made, cost })
    }
}
