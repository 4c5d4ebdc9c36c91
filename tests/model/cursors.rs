//! Readers who keep their cursors while the world changes around them.

use std::collections::BTreeSet;

use super::Run;
use super::checks::{check_pages, check_same};
use super::world::{Arrival, User, World};
use crate::harness::*;

const MAX_WALKS: usize = 4;

pub struct Walk {
    pub reader: User,
    home: Feed,
    next: Option<String>,
    /// How many activities there were at the first page.
    first_horizon: Arrival,
    served: BTreeSet<Arrival>,
    /// What has been in the feed ever since the first page, so that `next` must yield it.
    owed: BTreeSet<Arrival>,
    newer: String,
    /// How many activities there were when `newer` was made.
    newer_horizon: Arrival,
}

impl Walk {
    pub fn observe(&mut self, world: &World) {
        if self.next.is_some() {
            self.owed = &self.owed & &world.home(self.reader).into_iter().collect();
        }
    }

    fn accept(&mut self, world: &World, page: Page) {
        self.next = page.next();
        let home = world.home(self.reader);
        for arrival in check_pages(world, Some(self.reader), &[page]).concat() {
            assert!(home.contains(&arrival), "#{arrival} is not in the feed");
            assert!(arrival < self.first_horizon, "#{arrival} arrived after the first page");
            assert!(self.served.insert(arrival), "#{arrival} is repeated");
        }
        if self.next.is_none() {
            assert_eq!(&self.owed - &self.served, BTreeSet::new(), "`next` skipped these");
        }
    }
}

pub fn open(run: &mut Run) {
    if run.walks.len() == MAX_WALKS {
        // The oldest goes to its end first, where what it skipped comes out.
        while run.walks[0].next.is_some() {
            next_page(run, 0);
        }
        run.walks.remove(0);
    }
    let (reader, view) = (run.user(), run.pick(&["latest", "top"]));
    let owed: BTreeSet<_> = run.world.home(reader).into_iter().collect();
    let limit = (owed.len() / run.pick(&[3, 8])).clamp(1, 100);
    run.note(format!("{reader} opens {view}, {limit} a page"));
    let home = run.client.home(reader).with("view", view).with("limit", limit);
    let (page, horizon) = (home.page(), run.world.activities.len());
    let mut walk = Walk {
        reader,
        home,
        next: None,
        first_horizon: horizon,
        served: BTreeSet::new(),
        owed,
        newer: page.newer(),
        newer_horizon: horizon,
    };
    walk.accept(&run.world, page);
    run.walks.push(walk);
}

fn next_page(run: &mut Run, at: usize) {
    let Some(next) = run.walks[at].next.take() else { return };
    run.note(format!("{} follows next in walk {at}", run.walks[at].reader));
    let page = run.walks[at].home.at(&next).page();
    run.walks[at].accept(&run.world, page);
}

pub fn follow_next(run: &mut Run) {
    if let Some(at) = run.pick_any(0..run.walks.len()) {
        next_page(run, at);
    }
}

pub fn follow_newer(run: &mut Run) {
    let Some(at) = run.pick_any(0..run.walks.len()) else { return };
    let (reader, horizon) = (run.walks[at].reader, run.walks[at].newer_horizon);
    run.note(format!("{reader} follows newer from #{horizon} in walk {at}"));
    let walk = &mut run.walks[at];
    let pages = walk.home.at(&walk.newer).pages();
    let mut expected = run.world.home(reader);
    expected.retain(|arrival| *arrival >= horizon);
    check_same(&check_pages(&run.world, Some(reader), &pages).concat(), &expected);
    walk.newer = pages.last().unwrap().newer();
    walk.newer_horizon = run.world.activities.len();
}
