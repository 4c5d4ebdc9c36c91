//! One open stream, from its first event to its end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use metrics::counter;
use tokio::sync::mpsc;

use super::event::{self, Event};
use super::home::Home;
use super::hub::{Hub, Seat, WAITING_SIGNALS};
use super::notifications::{Stir, Told};
use super::signal::{News, Signal, Signals};
use crate::feed::{Query, Viewer, consistently};
use crate::model::{Code, Error, Position, Result, Scope, Tally, Time, UserName};

const HEARTBEAT: Duration = Duration::from_secs(15);
/// A client that takes nothing for this long, with its connection's buffers full, is dropped.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Signals judged and sent at once, which bounds what a stream holds in memory.
const STEP_SIGNALS: usize = 32;
/// After reading the inbox, a stream rests for this many times as long as that took. A storm of
/// reactions then takes a bounded share of the database, and its events merge.
const REST_FACTOR: u32 = 3;
const LONGEST_REST: Duration = Duration::from_millis(500);

pub struct Subscription {
    pub user: UserName,
    /// A key or a token. It is checked again before anything is sent.
    pub credential: Box<str>,
    pub query: Query,
    /// Looked up anew each time, as this user may not exist yet.
    pub actor: Option<UserName>,
}

pub struct Stream {
    hub: Arc<Hub>,
    subscription: Subscription,
    seat: Seat,
    /// What was missed before the seat was taken; `None` where a `reset` must stand for it.
    missed: Option<Vec<Arc<Signal>>>,
    /// The client has been told of everything up to here.
    position: Position,
    told: Told,
    token_expires: Option<Time>,
}

impl Stream {
    /// A stream of what follows `last_event_id`, or else this moment.
    pub async fn open(
        hub: &Arc<Hub>,
        subscription: Subscription,
        last_event_id: Option<&str>,
    ) -> Result<Self> {
        let feeds = hub.feeds();
        let last = last_event_id.map(|id| Tally::open(id, feeds.store.identity().epoch));
        let resumed = match last {
            Some(Ok(last)) if feeds.recent.reached_soon(Position(last)).await => {
                Some(Position(last))
            }
            _ => None,
        };
        let viewer = feeds.viewer(Some(&subscription.user)).await?;
        subscription.query.check(&viewer)?;
        let position = resumed.unwrap_or(viewer.as_of);
        let (seat, missed) = take_seat(hub, &subscription.user, &viewer, position).await?;
        Ok(Self {
            hub: hub.clone(),
            subscription,
            seat,
            missed: missed.filter(|_| resumed.is_some() || last_event_id.is_none()),
            position,
            told: Told::default(),
            token_expires: None,
        })
    }

    /// Sends events until the client leaves or stalls, or its credential ends. After any other
    /// failure too, the client can reconnect and miss nothing.
    pub async fn run(&mut self, out: &mpsc::Sender<Bytes>) -> Result<()> {
        self.authorize().await?;
        if self.missed.is_some() {
            send(out, self.heartbeat()).await?;
        }
        let mut sent_at = Instant::now();
        loop {
            let (signals, routed) = self.seat.take();
            let was_sent = match self.missed.replace(Vec::new()) {
                Some(missed) if missed.is_empty() && signals.is_empty() => false,
                Some(missed) => Box::pin(self.tell(out, [missed, signals].concat())).await?,
                None => Box::pin(self.reset(out)).await.map(|()| true)?,
            };
            if self.missed.as_ref().is_none_or(|missed| !missed.is_empty()) {
                continue;
            }
            self.position = self.position.max(routed);
            if was_sent {
                sent_at = Instant::now();
            } else if sent_at.elapsed() >= HEARTBEAT {
                self.authorize().await?;
                send(out, self.heartbeat()).await?;
                sent_at = Instant::now();
            }
            let left =
                |expires: Time| Duration::from_millis((expires.0 - Time::now().0).max(0) as u64);
            let expiry = self.token_expires.map_or(HEARTBEAT, left);
            tokio::select! {
                () = self.seat.woken() => {}
                () = out.closed() => return Ok(()),
                () = tokio::time::sleep(HEARTBEAT.saturating_sub(sent_at.elapsed()).min(expiry)) => {
                    self.authorize().await?;
                }
            }
        }
    }

    fn heartbeat(&self) -> Vec<u8> {
        event::heartbeat(self.position, self.hub.feeds().store.identity().epoch)
    }

    async fn authorize(&mut self) -> Result<()> {
        let access = &self.hub.feeds().access;
        let caller = access.authenticate(&self.subscription.credential)?;
        self.token_expires = caller.token_expires();
        access.may_act(&caller, Scope::Read, &self.subscription.user).await
    }

    async fn viewer(&mut self) -> Result<Viewer> {
        self.authorize().await?;
        let (feeds, subscription) = (self.hub.feeds(), &mut self.subscription);
        if let Some(actor) = &subscription.actor {
            subscription.query.selection.actor = Some(feeds.store.user_id(actor).await?);
        }
        feeds.viewer(Some(&subscription.user)).await
    }

    /// Sends the events of `signals`, or leaves a reset due. Returns whether any was sent.
    async fn tell(
        &mut self,
        out: &mpsc::Sender<Bytes>,
        mut signals: Vec<Arc<Signal>>,
    ) -> Result<bool> {
        signals.retain(|signal| signal.position > self.position);
        let (hub, mut viewer) = (self.hub.clone(), self.viewer().await?);
        let (feeds, epoch) = (hub.feeds(), hub.feeds().store.identity().epoch);

        let (mut notifications, mut rest) = (Vec::new(), Duration::ZERO);
        if let Some(stir) = Stir::of(&signals, &viewer.reader) {
            let (template, started) = (self.subscription.query.template.as_deref(), Instant::now());
            (notifications, self.told) =
                consistently(|| stir.events(feeds, &viewer, template, self.told)).await?;
            rest = (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
        }
        // A reloaded page has what these signals tell of, but a notification is an event in itself.
        if signals.iter().any(|signal| matches!(signal.news, News::Reset)) {
            notifications.retain(|event| event.name == "notification");
            let unmoved = Position(self.position.0 + 1);
            notifications.iter_mut().for_each(|event| event.position = unmoved);
            self.missed = None;
            return send(out, event::encode(&notifications, Some(unmoved), epoch)).await;
        }

        let (mut steps, mut was_sent) = (signals.chunks(STEP_SIGNALS).peekable(), false);
        while let Some(step) = steps.next() {
            let home = Home { feeds, viewer: &viewer, query: &self.subscription.query };
            let mut events = match consistently(|| home.events(step)).await {
                Ok(Some(events)) => events,
                Ok(None) | Err(Error { code: Code::PluginFailed, .. }) => {
                    self.missed = None;
                    return Ok(was_sent);
                }
                Err(error) => return Err(error),
            };
            let following = steps.peek().and_then(|step| step.first()).map(|next| next.position);
            let is_due = |event: &mut Event| following.is_none_or(|next| event.position < next);
            events.extend(notifications.extract_if(.., is_due));
            events.sort_by_key(|event| event.position);
            was_sent |= send(out, event::encode(&events, following, epoch)).await?;
            if following.is_some() {
                viewer = self.viewer().await?;
            }
        }
        if !rest.is_zero() {
            tokio::time::sleep(rest).await;
        }
        Ok(was_sent)
    }

    /// Starts afresh from this moment, with the reader's present sources.
    async fn reset(&mut self, out: &mpsc::Sender<Bytes>) -> Result<()> {
        let viewer = self.viewer().await?;
        self.subscription.query.check(&viewer)?;
        (self.position, self.told) = (viewer.as_of, Told::default());
        (self.seat, self.missed) =
            take_seat(&self.hub, &self.subscription.user, &viewer, self.position).await?;
        counter!("feedloom_stream_resets_total").increment(1);
        let data = serde_json::json!({"position": self.position.to_string()});
        let (reset, epoch) =
            (Event::new("reset", self.position, &data), self.hub.feeds().store.identity().epoch);
        send(out, event::encode(&[reset], None, epoch)).await.map(drop)
    }
}

/// A seat, with the signals between `position` and the first that it will get.
async fn take_seat(
    hub: &Arc<Hub>,
    user: &UserName,
    viewer: &Viewer,
    position: Position,
) -> Result<(Seat, Option<Vec<Arc<Signal>>>)> {
    let (feeds, (seat, routed)) = (hub.feeds(), hub.join(user, &viewer.reader));
    if routed <= position {
        return Ok((seat, Some(Vec::new())));
    }
    let Some(signals) = Signals::logged(feeds, position, routed).await? else {
        return Ok((seat, None));
    };
    // The user may have come to exist since the viewer was made.
    let reader = feeds.graph.reader_named(user).await?;
    let signals = signals.finish(feeds).await?.into_iter();
    let missed: Vec<_> = signals.filter(|it| it.reach.includes(&reader)).map(Arc::new).collect();
    Ok((seat, Some(missed).filter(|missed| missed.len() <= WAITING_SIGNALS)))
}

/// Returns whether there was anything to send.
async fn send(out: &mpsc::Sender<Bytes>, bytes: Vec<u8>) -> Result<bool> {
    if bytes.is_empty() {
        return Ok(false);
    }
    out.send_timeout(bytes.into(), STALL_TIMEOUT).await.map(|()| true).map_err(|cause| {
        let is_stalled = matches!(cause, mpsc::error::SendTimeoutError::Timeout(_));
        counter!("feedloom_streams_dropped_total").increment(is_stalled.into());
        Error::new(Code::Unavailable, "the client is not reading")
    })
}
