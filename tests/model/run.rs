//! One run of the model test: the server, the model, and the dice.

use std::collections::BTreeMap;
use std::fmt::Display;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::cursors::Walk;
use super::streams::Watcher;
use super::world::{Activity, Arrival, USERS, User, World};
use crate::harness::*;

/// A weight, and something to do. A step that finds nothing to act on just returns.
pub type Step = (u32, fn(&mut Run));

pub struct Run {
    pub server: Server,
    /// What steps send requests with. While fan-out is held, it does not wait for it.
    pub client: Client,
    pub world: World,
    pub walks: Vec<Walk>,
    pub watchers: BTreeMap<User, Watcher>,
    /// The app that may be suspended.
    pub app_id: String,
    app_key: String,
    tokens: BTreeMap<User, String>,
    seed: u64,
    dice: Xoshiro256PlusPlus,
    journal: Vec<String>,
}

impl Run {
    pub fn start(seed: u64, settings: ServerBuilder) -> Self {
        let server = settings.start();
        let (app_id, app) = server.first_party_app("second");
        Self {
            client: server.clone(),
            world: World::default(),
            walks: Vec::new(),
            watchers: BTreeMap::new(),
            app_id,
            app_key: app.key().into(),
            tokens: USERS.map(|user| (user, server.signed_in(user).key().into())).into(),
            seed,
            dice: Xoshiro256PlusPlus::seed_from_u64(seed),
            journal: Vec::new(),
            server,
        }
    }

    pub fn take_one_of(&mut self, steps: &[Step]) {
        let known = self.world.activities.len();
        self.weighted(steps)(self);
        self.world.notice_causes(known);
        self.walks.iter_mut().for_each(|walk| walk.observe(&self.world));
    }

    /// Records a step, to be shown if the run fails.
    pub fn note(&mut self, step: impl Display) {
        self.journal.push(format!("{:4} {step}", self.journal.len()));
    }

    pub fn app(&self, app: usize) -> Client {
        if app == 0 { self.client.clone() } else { self.client.with_key(&self.app_key) }
    }

    pub fn signed_in(&self, user: User) -> Client {
        self.client.with_key(&self.tokens[user])
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.dice.random_ratio(percent, 100)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.dice.random_range(0..limit)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.dice).unwrap()
    }

    pub fn pick_any<T: Copy>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        Vec::from_iter(choices).choose(&mut self.dice).copied()
    }

    pub fn weighted<T: Copy>(&mut self, choices: &[(u32, T)]) -> T {
        choices.choose_weighted(&mut self.dice, |(weight, _)| *weight).unwrap().1
    }

    pub fn user(&mut self) -> User {
        self.pick(&USERS)
    }

    /// A user, or the anonymous reader.
    pub fn viewer(&mut self) -> Option<User> {
        self.chance(85).then(|| self.user())
    }

    /// An activity that suits, more often than not a recent one.
    pub fn activity(
        &mut self,
        suits: impl Fn(&World, Arrival, &Activity) -> bool,
    ) -> Option<Arrival> {
        let suitable = self.world.newest_first(|at, activity| suits(&self.world, at, activity));
        let among = if self.chance(60) { 12 } else { usize::MAX };
        self.pick_any(suitable.into_iter().take(among))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\nReplay with FEEDLOOM_TEST_SEED={}", self.journal.join("\n"), self.seed);
        }
    }
}
