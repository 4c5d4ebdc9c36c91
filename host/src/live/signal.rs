//! What each change may mean for streams, and for whose.

use foldhash::HashMap;

use crate::feed::Feeds;
use crate::model::{
    ActivityChange, ActivityId, Change, Happened, Outbox, Position, Reader, Record, Relation,
    RelationKind, RelationState, Result, Stamp, UserId,
};

/// Past this, following up every share costs more than having everyone reload.
const TRACED_SHARES: usize = 20_000;

pub struct Signal {
    pub position: Position,
    pub reach: Reach,
    pub news: News,
}

pub enum Reach {
    /// Those who draw from any of these. A mailbox stands for its owner alone.
    Outboxes(Vec<Outbox>),
    /// The owner of `mailbox`, if they follow `follower` back.
    Friend {
        mailbox: Outbox,
        follower: UserId,
    },
    Everyone,
}

pub enum News {
    /// An activity came, changed or went, or `original` did, which it shares.
    Activity { change: Box<ActivityChange>, original: Option<Box<ActivityChange>> },
    /// The reader hid an activity or showed it again.
    Feedback(ActivityId),
    /// With the first notification that the inbox gained, if it gained any.
    Inbox(Option<Stamp>),
    /// Too much may have changed to be told item by item.
    Reset,
    /// A credential may have ended.
    Access,
}

impl Reach {
    fn user(user: UserId) -> Self {
        Self::Outboxes(vec![Outbox::mailbox_of(user)])
    }

    /// Whoever is reached draws from one of these; `None` if everyone is.
    pub fn outboxes(&self) -> Option<&[Outbox]> {
        match self {
            Self::Outboxes(outboxes) => Some(outboxes),
            Self::Friend { mailbox, .. } => Some(std::slice::from_ref(mailbox)),
            Self::Everyone => None,
        }
    }

    /// Whether it reaches a reader who draws from one of its outboxes.
    pub fn admits(&self, reader: &Reader) -> bool {
        !matches!(self, Self::Friend { follower, .. } if !reader.follows(*follower))
    }

    pub fn includes(&self, reader: &Reader) -> bool {
        let draws = |outboxes: &[Outbox]| outboxes.iter().any(|it| reader.draws_from(*it));
        self.outboxes().is_none_or(draws) && self.admits(reader)
    }
}

/// The signals of a stretch of the log, gathered change by change.
#[derive(Default)]
pub struct Signals {
    signals: Vec<Signal>,
    /// The changes of activities that have shares.
    originals: HashMap<ActivityId, Vec<(Position, ActivityChange)>>,
    /// Users who became protected, or stopped being so.
    protections: Vec<(Position, UserId)>,
}

impl Signals {
    pub fn add(&mut self, position: Position, change: &Change) {
        let mut signal = |reach, news| self.signals.push(Signal { position, reach, news });
        match change {
            Change::Activity(change) if change.happened == Happened::Backfilled => {}
            Change::Activity(change) => {
                if let Some(former) = &change.former
                    && former.was_shared
                {
                    let changes = self.originals.entry(change.key.id).or_default();
                    changes.push((position, change.clone()));
                }
                self.add_activity(position, change.clone(), None);
            }
            Change::Relation { relation: Relation { subject, object, kind }, old, new }
                if (*old == RelationState::Active) != (*new == RelationState::Active) =>
            {
                let mailbox = Outbox::mailbox_of(*object);
                if *kind != RelationKind::List {
                    signal(Reach::user(*subject), News::Reset);
                }
                match kind {
                    RelationKind::Follow => {
                        signal(Reach::Friend { mailbox, follower: *subject }, News::Reset);
                    }
                    RelationKind::Block | RelationKind::List => {
                        signal(Reach::user(*object), News::Reset);
                    }
                    RelationKind::Mute => {}
                }
            }
            // Filters are told the reader's profile and grants.
            Change::Profile { user, .. } | Change::Grants { user } => {
                signal(Reach::user(*user), News::Reset);
            }
            Change::Feedback { user, activity } => {
                signal(Reach::user(*user), News::Feedback(*activity));
            }
            Change::Inbox { user, since } => signal(Reach::user(*user), News::Inbox(*since)),
            Change::Protection { user } => self.protections.push((position, *user)),
            Change::Apps => signal(Reach::Everyone, News::Access),
            Change::Suspension { .. } | Change::Plugin { .. } | Change::Erasure { .. } => {
                signal(Reach::Everyone, News::Reset);
            }
            Change::Relation { .. }
            | Change::Count { .. }
            | Change::Reaction { .. }
            | Change::Erased { .. }
            | Change::Comment { .. } => {}
        }
    }

    fn add_activity(
        &mut self,
        position: Position,
        change: ActivityChange,
        original: Option<&ActivityChange>,
    ) {
        let reach = Reach::Outboxes([&change.old_outboxes[..], &change.new_outboxes].concat());
        let (change, original) = (Box::new(change), original.cloned().map(Box::new));
        self.signals.push(Signal { position, reach, news: News::Activity { change, original } });
    }

    /// Follows the changes up to the other activities that they bear on. Gives all in order.
    pub async fn finish(mut self, feeds: &Feeds) -> Result<Vec<Signal>> {
        self.trace_recipients_of_shares(feeds).await?;
        self.trace_shares(feeds).await?;
        self.trace_protections(feeds).await?;
        self.trace_chains(feeds).await?;
        self.signals.sort_by_key(|signal| signal.position);
        Ok(self.signals)
    }

    /// A share that is edited or expires may leave or enter the inbox of its original's actor.
    async fn trace_recipients_of_shares(&mut self, feeds: &Feeds) -> Result<()> {
        let edited = self.signals.iter().filter_map(|signal| {
            let News::Activity { change, .. } = &signal.news else { return None };
            Some((signal.position, change.original.filter(|_| !change.is_creation())?))
        });
        let (positions, originals): (Vec<_>, Vec<_>) = edited.unzip();
        let originals = feeds.index.records.get(&originals).await?;
        self.signals.extend(positions.into_iter().zip(originals).map(|(position, original)| {
            Signal { position, reach: Reach::user(original.entry.actor), news: News::Inbox(None) }
        }));
        Ok(())
    }

    async fn trace_shares(&mut self, feeds: &Feeds) -> Result<()> {
        let originals = std::mem::take(&mut self.originals);
        let positions = originals.values().flatten().map(|(position, _)| *position);
        let Some(first) = positions.min() else { return Ok(()) };
        let ids = feeds.store.shares_of(originals.keys().copied().collect(), TRACED_SHARES).await?;
        for share in self.unless_too_many(feeds, &ids, first).await? {
            let changes = share.original().and_then(|id| originals.get(&id));
            for (position, original) in changes.into_iter().flatten() {
                let change = ActivityChange::between(Happened::Edited, Some(&share), &share);
                self.add_activity(*position, change, Some(original));
            }
        }
        Ok(())
    }

    /// Only through a share does a user's `public` reach someone who does not follow them.
    async fn trace_protections(&mut self, feeds: &Feeds) -> Result<()> {
        for (position, user) in std::mem::take(&mut self.protections) {
            let ids = feeds.store.shares_around(user, TRACED_SHARES).await?;
            let shares = self.unless_too_many(feeds, &ids, position).await?;
            let mut outboxes = Vec::new();
            for share in feeds.candidates(shares).await? {
                match share.original.map(|original| original.entry.actor) {
                    Some(actor) if actor != user => outboxes.push(Outbox::mailbox_of(actor)),
                    _ => outboxes.extend(share.record.outboxes()),
                }
            }
            outboxes.sort_unstable();
            outboxes.dedup();
            self.signals.push(Signal {
                position,
                reach: Reach::Outboxes(outboxes),
                news: News::Reset,
            });
        }
        Ok(())
    }

    async fn unless_too_many(
        &mut self,
        feeds: &Feeds,
        shares: &[ActivityId],
        position: Position,
    ) -> Result<Vec<Record>> {
        if shares.len() < TRACED_SHARES {
            return feeds.index.records.get(shares).await;
        }
        self.signals.push(Signal { position, reach: Reach::Everyone, news: News::Reset });
        Ok(Vec::new())
    }

    /// What an activity replaces may have reached homes through other outboxes than its own.
    async fn trace_chains(&mut self, feeds: &Feeds) -> Result<()> {
        let chains = self.signals.iter().flat_map(|signal| match &signal.news {
            News::Activity { change, .. } => &change.chains[..],
            _ => &[],
        });
        let chains: Vec<_> = chains.copied().collect();
        let heads = feeds.index.records.chain_heads(&chains).await?;
        let ids: Vec<_> = heads.iter().flat_map(|head| head.0.iter().map(|key| key.id)).collect();
        let mut members = feeds.index.records.get(&ids).await?.into_iter();
        let mut sizes = heads.iter().map(|head| head.0.len());
        for signal in &mut self.signals {
            if let (News::Activity { change, .. }, Reach::Outboxes(outboxes)) =
                (&signal.news, &mut signal.reach)
            {
                let count = sizes.by_ref().take(change.chains.len()).sum();
                outboxes.extend(members.by_ref().take(count).flat_map(|it| it.outboxes()));
                outboxes.sort_unstable();
                outboxes.dedup();
            }
        }
        Ok(())
    }
}
