//! Keeps one actor from filling a page, in two passes and without sorting.

use feedloom_sdk::{Candidate, Scores, Window};

/// Discounts stop here, well above the floats that processors handle slowly.
const MIN_FACTOR: f32 = 1e-12;
const MAX_SCORE: f32 = 1e30;

struct Actor {
    id: u32,
    /// The group with this actor's highest score, which is not discounted.
    best: u32,
    factor: f32,
}

/// Scores each group as its best member, for the actor of its newest. An
/// actor's best group keeps its score; the others, newest first, are
/// multiplied by `repeat`, `repeat²` and so on.
#[inline(always)]
pub fn rank(window: &Window, repeat: f32, score: impl Fn(&Candidate) -> f32) -> Scores {
    let count = window.group_count();
    let mut scores: Vec<f32> = Vec::with_capacity(count);
    let mut owners: Vec<u16> = Vec::with_capacity(count);
    let mut actors = Actors::new(count);
    for candidate in window.candidates() {
        let score = finite(score(&candidate));
        let group = candidate.group();
        // Groups are numbered in order of first appearance.
        let owner = if group < scores.len() {
            if score <= scores[group] {
                continue;
            }
            scores[group] = score;
            owners[group]
        } else {
            let owner = actors.find_or_add(candidate.actor, group as u32);
            scores.push(score);
            owners.push(owner);
            owner
        };
        let actor = &mut actors.list[usize::from(owner)];
        if score > scores[actor.best as usize] {
            actor.best = group as u32;
        }
    }

    let repeat = repeat.clamp(0.001, 1.0);
    for (group, (score, owner)) in scores.iter_mut().zip(owners).enumerate() {
        let actor = &mut actors.list[usize::from(owner)];
        if actor.best != group as u32 {
            if actor.factor > MIN_FACTOR {
                actor.factor *= repeat;
            }
            *score *= actor.factor;
        }
    }
    Scores { scores }
}

/// Whatever the settings and a business's boost are, the page stays ranked.
#[inline(always)]
fn finite(score: f32) -> f32 {
    match score {
        0.0..=MAX_SCORE => score,
        MAX_SCORE.. => MAX_SCORE,
        _ => 0.0,
    }
}

/// The window's actors, found by open addressing in a table at most half full.
struct Actors {
    list: Vec<Actor>,
    /// One more than an index into `list`; 0 is free.
    slots: Vec<u16>,
}

impl Actors {
    fn new(most: usize) -> Self {
        Self { list: Vec::with_capacity(most), slots: vec![0; (2 * most).next_power_of_two()] }
    }

    #[inline(always)]
    fn find_or_add(&mut self, id: u32, group: u32) -> u16 {
        let mut probe = (id.wrapping_mul(0x9e37_79b9) >> 16) as usize;
        loop {
            probe &= self.slots.len() - 1;
            match self.slots[probe].checked_sub(1) {
                Some(index) if self.list[usize::from(index)].id == id => return index,
                Some(_) => probe += 1,
                None => {
                    self.list.push(Actor { id, best: group, factor: 1.0 });
                    self.slots[probe] = self.list.len() as u16;
                    return self.list.len() as u16 - 1;
                }
            }
        }
    }
}
