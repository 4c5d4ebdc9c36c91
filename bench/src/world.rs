//! The seeded community that both sides serve: who follows whom, and who published what.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use fastrand::Rng;
use flate2::read::GzDecoder;

pub const PAGE_ITEMS: usize = 30;
const SEED: u64 = 0xfeed_100d;
const FOLLOWS_PER_USER: usize = 100;
const ACTIVITIES_PER_USER: usize = 10;
const ZIPF_EXPONENT: f64 = 0.8;
/// Fewer would leave a reader with 300 follows little choice.
const MIN_USERS: usize = 500;
/// Makes an activity about 400 bytes as a page shows it.
pub const TEXT_BYTES: usize = 280;
const TOPICS: usize = 50;

/// Spelt in decimal as a user id.
pub type User = u32;

pub struct World {
    /// Differs whenever the contents do.
    pub name: String,
    pub following: Vec<Vec<User>>,
    pub followers: Vec<Vec<User>>,
    /// The actor of each activity, oldest first.
    pub actors: Vec<User>,
    /// The users whose home fills a page.
    pub readers: Vec<User>,
    /// Over users, who are numbered from the most followed in a generated world.
    pub popularity: Zipf,
}

impl World {
    /// Each user follows 100 others, chosen by Zipf's law.
    pub fn generate(users: usize) -> Self {
        let users = users.max(MIN_USERS);
        let (popularity, mut rng) = (Zipf::new(users), Rng::with_seed(SEED));
        let follows = |user| popularity.distinct(&mut rng, FOLLOWS_PER_USER, Some(user));
        Self::populate("zipf", (0..users as User).map(follows).collect())
    }

    /// Reads the edges among the first `users` nodes of a gzipped list of `from to` lines.
    pub fn read(edges: &Path, users: usize) -> Result<Self> {
        let file = File::open(edges).with_context(|| format!("opening {}", edges.display()))?;
        let mut following = vec![Vec::new(); users.max(MIN_USERS)];
        for line in BufReader::new(GzDecoder::new(file)).lines() {
            let line = line?;
            let Some((from, to)) = line.split_once('\t').filter(|_| !line.starts_with('#')) else {
                continue;
            };
            let (from, to): (User, User) = (from.parse()?, to.parse()?);
            if from != to && (from.max(to) as usize) < following.len() {
                following[from as usize].push(to);
            }
        }
        Ok(Self::populate("slashdot", following))
    }

    fn populate(graph: &str, following: Vec<Vec<User>>) -> Self {
        let users = following.len();
        let mut rng = Rng::with_seed(SEED + 1);
        let actors: Vec<_> =
            (0..users * ACTIVITIES_PER_USER).map(|_| rng.u32(..users as User)).collect();
        let mut published = vec![0; users];
        for actor in &actors {
            published[*actor as usize] += 1;
        }
        let (mut followers, mut readers) = (vec![Vec::new(); users], Vec::new());
        for (user, targets) in following.iter().enumerate() {
            let mut home = published[user];
            for target in targets {
                followers[*target as usize].push(user as User);
                home += published[*target as usize];
            }
            if home >= PAGE_ITEMS {
                readers.push(user as User);
            }
        }
        let (name, popularity) = (format!("{graph}-{users}"), Zipf::new(users));
        Self { name, following, followers, actors, readers, popularity }
    }

    pub fn users(&self) -> usize {
        self.following.len()
    }

    pub fn any_user(&self) -> User {
        fastrand::u32(..self.users() as User)
    }

    /// Whose homes an activity by `actor` reaches.
    pub fn recipients(&self, actor: User) -> impl Iterator<Item = User> {
        self.followers[actor as usize].iter().copied().chain([actor])
    }

    /// The JSON that publishes the world's activity number `index`.
    pub fn activity(&self, index: usize) -> String {
        post(self.actors[index], "", &mut Rng::with_seed(SEED ^ index as u64))
    }
}

/// The JSON of a post. `fields` are more members, each followed by a comma.
pub fn post(actor: impl std::fmt::Display, fields: &str, rng: &mut Rng) -> String {
    let (topic, text) = (rng.usize(..TOPICS), text(TEXT_BYTES, rng));
    format!(
        r#"{{"actor":"{actor}","kind":"post",{fields}"topics":["topic{topic}"],"data":{{"text":"{text}"}}}}"#
    )
}

/// Invented words, so that no dictionary of real posts flatters the world's size.
pub fn text(bytes: usize, rng: &mut Rng) -> &'static str {
    static PROSE: LazyLock<String> = LazyLock::new(|| {
        let mut rng = Rng::with_seed(SEED + 2);
        let word = |_| (0..rng.usize(2..10)).map(|_| rng.lowercase()).chain([' ']).collect();
        let words: Vec<String> = (0..20_000).map(word).collect();
        let frequency = Zipf::new(words.len());
        (0..300_000).map(|_| words[frequency.sample(&mut rng) as usize].as_str()).collect()
    });
    &PROSE[rng.usize(..PROSE.len() - bytes)..][..bytes]
}

/// Draws ranks from 0, each in proportion to `(rank + 1)^-0.8`.
pub struct Zipf {
    cumulative: Vec<f64>,
    total: f64,
}

impl Zipf {
    fn new(ranks: usize) -> Self {
        let mut total = 0.0;
        let add = |rank| {
            total += (rank as f64).powf(-ZIPF_EXPONENT);
            total
        };
        let cumulative = (1..=ranks).map(add).collect();
        Self { cumulative, total }
    }

    pub fn sample(&self, rng: &mut Rng) -> u32 {
        let point = rng.f64() * self.total;
        self.cumulative.partition_point(|sum| *sum < point) as u32
    }

    /// `count` different ranks in ascending order, without `except`.
    pub fn distinct(&self, rng: &mut Rng, count: usize, except: Option<u32>) -> Vec<u32> {
        let mut ranks = Vec::with_capacity(count);
        while ranks.len() < count {
            let rank = self.sample(rng);
            if let (Err(place), true) = (ranks.binary_search(&rank), Some(rank) != except) {
                ranks.insert(place, rank);
            }
        }
        ranks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_world_is_the_same_every_time_and_skewed() {
        let (world, again) = (World::generate(1000), World::generate(1000));
        assert_eq!((&world.following, world.activity(7)), (&again.following, again.activity(7)));
        for (user, targets) in (0..).zip(&world.following) {
            assert!(targets.len() == 100 && !targets.contains(&user));
        }
        assert!(world.followers[0].len() > 10 * world.followers[999].len());
        assert_eq!(world.readers.len(), 1000);
    }
}
