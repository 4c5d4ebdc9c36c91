//! Fills a page from consecutive windows, and keeps the cursor exact.

use std::time::Duration;

use feedloom_proto::Degraded;

use super::cursor::{Cursor, Direction, open_cursor, seal_cursor};
use super::explain::Trace;
use super::rules::Groups;
use super::scan::{Scan, Window};
use super::{Candidate, Feeds, Item, Query, Rules, Source, Viewer};
use crate::model::{Code, Error, Key, Result};

/// The best of a stretch of time is chosen from as much of it as a window may hold.
const WIDEST_WINDOW_CANDIDATES: usize = 1_000;
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Page {
    pub items: Vec<Item>,
    pub next: Option<String>,
    pub newer: String,
    pub degraded: Vec<Degraded>,
}

impl Feeds {
    /// The cursor of what is older than `key`.
    pub fn cursor_before(&self, viewer: &Viewer, source: &Source, key: Key) -> String {
        let start = Cursor::start(Direction::Older, viewer.arrived, viewer.now);
        seal_cursor(&Cursor { mark: key, ..start }, source.list_name(), self.store.identity().epoch)
    }

    pub async fn page(&self, viewer: &Viewer, source: &Source, query: &Query) -> Result<Page> {
        self.traced_page(viewer, source, query, &mut None).await
    }

    /// A `trace` is told what each stage does to its activity.
    pub(super) async fn traced_page(
        &self,
        viewer: &Viewer,
        source: &Source,
        query: &Query,
        trace: &mut Option<Box<Trace>>,
    ) -> Result<Page> {
        let (list, epoch) = (source.list_name(), self.store.identity().epoch);
        let mut cursor = match &query.cursor {
            Some(text) => open_cursor(text, list, epoch)?,
            None => Cursor::start(Direction::Older, viewer.arrived, viewer.now),
        };
        let is_older = cursor.direction == Direction::Older;
        if is_older && cursor.arrived > viewer.arrived {
            Box::pin(self.catch_up()).await?;
        }
        let clock = if is_older { cursor.clock } else { viewer.now };
        let mut rules =
            Rules::new(self, viewer, query.view_name(), Some(query.view(viewer)?), clock);
        rules.trace = trace.take();
        let mut scan = Scan::new(self, viewer, source, &query.selection, &cursor);
        let (mut items, mut ended) = (Vec::with_capacity(query.limit), false);

        while items.len() < query.limit && !ended {
            let room = query.limit - items.len();
            let size = window_size(&mut scan, &rules, query, room + cursor.served.len()).await?;
            let Window { mut candidates, end } = scan.take(size).await?;
            let in_order: Vec<Key> =
                candidates.iter().map(|candidate| candidate.record.entry.key).collect();
            candidates.retain(|candidate| !cursor.has_served(candidate.record.id()));
            if !is_older {
                candidates.sort_by_key(|it| std::cmp::Reverse(it.record.entry.key));
            }

            let survivors = rules.filter(candidates).await?;
            let groups = rules.merge(&survivors).await?;
            let scores = rules.rank(&survivors, &groups).await?;
            let choice = choose(survivors, &groups, scores.as_deref(), room, cursor.direction);

            // A ranked window is served whole before the mark moves; any other is left behind
            // as far as it has been served.
            let done = match choice.first_left {
                None => in_order.len(),
                Some(_) if scores.is_some() && is_older => 0,
                Some(left) => in_order.iter().take_while(|key| **key != left).count(),
            };
            let mark =
                if choice.first_left.is_none() { end } else { in_order[..done].last().copied() };
            if let Some(mark) = mark {
                cursor.advance(mark, in_order[..done].iter().map(|key| key.id));
            }
            ended = choice.first_left.is_none() && end.is_none();
            if !ended {
                cursor.serve(
                    choice.items.iter().flat_map(Item::members).map(|member| member.entry.key),
                );
            }
            items.extend(choice.items);
            if !scan.has_budget() {
                break;
            }
        }

        if !is_older && !rules.ranks() {
            items.sort_by_key(|it| std::cmp::Reverse(it.lead.record.entry.key));
        }
        let next = (!ended).then(|| seal_cursor(&cursor, list, epoch));
        let newer_than = |arrived, clock| {
            seal_cursor(&Cursor::start(Direction::Newer, arrived, clock), list, epoch)
        };
        let newer = match &next {
            _ if is_older => newer_than(cursor.arrived, cursor.clock),
            Some(next) => next.clone(),
            // The cursor may come from a node that is further along than this one.
            None if cursor.mark.id.max(cursor.horizon.id) > viewer.arrived => {
                seal_cursor(&cursor, list, epoch)
            }
            None => newer_than(viewer.arrived, viewer.now),
        };
        *trace = rules.trace;
        Ok(Page { items, next, newer, degraded: rules.degraded })
    }
}

impl Feeds {
    /// A cursor from a node that is further along would lead past what this one still lacks.
    async fn catch_up(&self) -> Result<()> {
        let reached = self.recent.reached(self.store.last_mark().await?.position);
        tokio::time::timeout(CATCH_UP_TIMEOUT, reached).await.map_err(|_| {
            Error::new(Code::Unavailable, "this node is behind the one that gave `cursor`")
                .retry_after(Duration::from_secs(1))
        })
    }
}

impl Source {
    fn list_name(&self) -> &'static str {
        match self {
            Self::Home => "home",
            Self::User(_) => "activities",
            Self::Hot(_) => "hot",
        }
    }
}

/// No more than a page is gathered when no rule could tell it from a whole window.
async fn window_size(
    scan: &mut Scan<'_>,
    rules: &Rules<'_>,
    query: &Query,
    needed: usize,
) -> Result<usize> {
    let whole = match query.selection.since {
        Some(_) if rules.ranks() => WIDEST_WINDOW_CANDIDATES,
        _ => rules.window_candidates(),
    };
    if needed >= whole || rules.concern_every_candidate() {
        return Ok(whole);
    }
    let is_plain = !scan.peek(needed).await?.iter().any(|candidate| rules.concern(candidate));
    Ok(if is_plain { needed } else { whole })
}

struct Choice {
    items: Vec<Item>,
    /// The first candidate, in the cursor's order, that is not on the page.
    first_left: Option<Key>,
}

/// Takes the best `room` groups of a window that is ordered newest first.
fn choose(
    candidates: Vec<Candidate>,
    groups: &Groups,
    scores: Option<&[f32]>,
    room: usize,
    direction: Direction,
) -> Choice {
    let by_score = |one: &u32, other: &u32| {
        let score = |group: &u32| {
            scores.and_then(|scores| scores.get(*group as usize)).copied().unwrap_or(0.0)
        };
        score(other)
            .partial_cmp(&score(one))
            .unwrap_or(std::cmp::Ordering::Equal)
            .then(one.cmp(other))
    };
    let mut order: Vec<u32> = (0..groups.count as u32).collect();
    if direction == Direction::Newer {
        // Earliest arrivals first, whatever their rank, so that catching up makes headway.
        let mut arrival = vec![u64::MAX; groups.count];
        for (index, candidate) in candidates.iter().enumerate() {
            let first = &mut arrival[groups.of(index)];
            *first = candidate.record.id().0.min(*first);
        }
        order.sort_unstable_by_key(|group| arrival[*group as usize]);
    } else if scores.is_some() && order.len() > room {
        order.select_nth_unstable_by(room, by_score);
    }
    order.truncate(room);
    order.sort_unstable_by(by_score);

    let mut place_of = vec![usize::MAX; groups.count];
    order.iter().enumerate().for_each(|(place, group)| place_of[*group as usize] = place);
    let mut items: Vec<Option<Item>> = std::iter::repeat_with(|| None).take(order.len()).collect();
    let mut first_left: Option<Key> = None;
    for (index, candidate) in candidates.into_iter().enumerate() {
        let key = candidate.record.entry.key;
        match items.get_mut(place_of[groups.of(index)]) {
            Some(Some(item)) => item.others.push(candidate),
            Some(empty) => *empty = Some(candidate.into()),
            None if first_left.is_none_or(|first| direction.is_beyond(first, key)) => {
                first_left = Some(key)
            }
            None => {}
        }
    }
    Choice { items: items.into_iter().flatten().collect(), first_left }
}
