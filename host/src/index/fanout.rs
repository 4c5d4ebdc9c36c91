//! Fan-out: works through the queue of deliveries, behind the acknowledgement.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::flush::Push;
use super::followers::Route;
use super::{Delivery, Index, State, new_follower};
use crate::model::{Result, Time, UserId};

/// Deliveries whose sources' followers are loaded in one query.
const LOOKAHEAD_DELIVERIES: usize = 512;
/// Inserts per hold of the lock, which reads wait for.
const SLICE_INSERTS: usize = 1_024;
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// The delivery at the head of the queue, part of the way through its followers.
#[derive(Default)]
struct Progress {
    followers: Option<Arc<Vec<UserId>>>,
    done: usize,
}

/// Why a slice ended.
enum Next {
    Slice,
    LoadFollowers,
    Idle,
}

impl Index {
    pub async fn run_fanout(&self) {
        let (mut progress, mut paused) = (Progress::default(), self.paused.subscribe());
        loop {
            let _ = paused.wait_for(|paused| !paused).await;
            let (next, fullness) = {
                let mut state = self.state.write();
                let next = self.deliver_slice(&mut state, &mut progress);
                state.seats.evict(0);
                let done = state.fanned_out().position;
                self.fanned_out.send_if_modified(|old| std::mem::replace(old, done) != done);
                (next, state.unflushed.fullness(self.limits.unflushed_bytes))
            };
            match fullness {
                0 => {}
                1 => self.flush_wanted.notify_one(),
                _ => self.flush().await,
            }
            match next {
                Next::Slice => tokio::task::yield_now().await,
                Next::Idle => self.deliveries_waiting.notified().await,
                Next::LoadFollowers => {
                    if self.load_followers().await.is_err() {
                        tokio::time::sleep(RETRY_AFTER).await;
                    }
                }
            }
        }
    }

    fn deliver_slice(&self, state: &mut State, progress: &mut Progress) -> Next {
        let (now, mut room) = (Time::now(), SLICE_INSERTS);
        while let Some(delivery) = state.queue.front().copied() {
            if room == 0 {
                return Next::Slice;
            }
            let followers = match progress.followers.take() {
                Some(followers) => followers,
                None => match self.begin_delivery(state, delivery, now) {
                    Some(followers) => followers,
                    None => return Next::LoadFollowers,
                },
            };
            let rest = &followers[progress.done..];
            let slice = &rest[..rest.len().min(room)];
            slice.iter().for_each(|follower| self.insert(state, *follower, delivery));
            room = room.saturating_sub(slice.len() + 4);
            if slice.len() < rest.len() {
                *progress = Progress {
                    done: progress.done + slice.len(),
                    followers: Some(followers.clone()),
                };
            } else {
                progress.done = 0;
                state.finish(delivery);
            }
        }
        Next::Idle
    }

    /// Settles who gets a delivery, and serves its outbox's owner. Returns the followers that
    /// remain to be served, or `None` if they must be loaded first.
    fn begin_delivery(
        &self,
        state: &mut State,
        delivery: Delivery,
        now: Time,
    ) -> Option<Arc<Vec<UserId>>> {
        let (Delivery { key, outbox, .. }, owner) = (delivery, delivery.outbox.owner());
        let route = if outbox.is_mailbox() || state.seats.totals().active == 0 {
            Route::Push(Arc::default())
        } else {
            state.followers.route(owner, &state.seats, self.limits.push_followers, now)?
        };
        let Route::Push(followers) = route else {
            state.held.keep_pulled(outbox, key, self.limits.depth);
            return Some(Arc::default());
        };
        let push = Push {
            key,
            outbox,
            to_owner: state.seats.is_active(owner),
            followers: followers.clone(),
        };
        self.counters.inserts.increment(push.inserts() as u64);
        // Noted before any insert, so that a warm reader who is loaded meanwhile finds it.
        state.unflushed.add_push(push);
        self.insert(state, owner, delivery);
        Some(followers)
    }

    #[inline]
    fn insert(&self, state: &mut State, reader: UserId, delivery: Delivery) {
        state.seats.update(reader, |timeline| {
            timeline.insert(delivery.key, self.limits.depth, |id| self.records.key_in_memory(id));
        });
    }

    async fn load_followers(&self) -> Result<()> {
        let since = self.recent.applied();
        let mut sources: Vec<UserId> = {
            let mut state = self.state.write();
            state.followers.evict();
            let coming =
                state.queue.iter().take(LOOKAHEAD_DELIVERIES).map(|delivery| delivery.outbox);
            let owners = coming.filter(|outbox| !outbox.is_mailbox()).map(|outbox| outbox.owner());
            owners.filter(|owner| !state.followers.is_loaded(*owner)).collect()
        };
        sources.sort_unstable();
        sources.dedup();
        // Only this node knows who is active, so a source is taken to have too many active
        // followers once it has twice the limit in all.
        let too_many = 2 * self.limits.push_followers + 1;
        let mut loaded: HashMap<_, _> =
            self.store.followers(&sources, too_many).await?.into_iter().collect();

        let mut state = self.state.write();
        let caught_up = self.recent.since(since, |_, change| {
            if let Some((follower, source)) = new_follower(change)
                && let Some(followers) = loaded.get_mut(&source)
                && let Err(index) = followers.binary_search(&follower)
            {
                followers.insert(index, follower);
            }
        });
        for (source, all) in loaded.into_iter().filter(|_| caught_up) {
            let active = all.iter().copied().filter(|follower| state.seats.is_active(*follower));
            let followers = (all.len() < too_many).then(|| active.collect());
            state.followers.install(source, followers);
        }
        Ok(())
    }
}

impl State {
    fn finish(&mut self, delivery: Delivery) {
        self.queue.pop_front();
        self.held.release(delivery.outbox, delivery.key);
        self.queued_by_app.entry(delivery.app).and_modify(|queued| *queued -= 1);
    }
}
