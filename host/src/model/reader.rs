use super::{ActivityId, AppId, Outbox, Scope, UserId};

/// One user's relations: all that is needed to judge what they may see. Every list is sorted.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    pub id: UserId,
    /// Not signed in, which is less than being a user without relations.
    pub anonymous: bool,
    pub following: Box<[UserId]>,
    /// The followed users who follow back.
    pub friends: Box<[UserId]>,
    /// Only the follows that have one.
    pub closeness: Box<[(UserId, f32)]>,
    /// Those who block the reader, or whom the reader blocks.
    pub blocked: Box<[UserId]>,
    pub muted: Box<[UserId]>,
    /// The owner and name of each list that the reader is on.
    pub lists: Box<[(UserId, Box<str>)]>,
    pub hidden: Box<[ActivityId]>,
    pub grants: Box<[(AppId, Scope)]>,
}

impl Reader {
    pub fn anonymous() -> Self {
        Self { anonymous: true, ..Self::default() }
    }

    pub fn is(&self, user: UserId) -> bool {
        self.id == user && user != UserId::UNKNOWN
    }

    pub fn follows(&self, user: UserId) -> bool {
        self.following.binary_search(&user).is_ok()
    }

    pub fn is_friend_of(&self, user: UserId) -> bool {
        self.friends.binary_search(&user).is_ok()
    }

    pub fn closeness_to(&self, user: UserId) -> f32 {
        let found = self.closeness.binary_search_by_key(&user, |(user, _)| *user);
        found.map_or(0.0, |index| self.closeness[index].1)
    }

    pub fn is_blocked_with(&self, user: UserId) -> bool {
        self.blocked.binary_search(&user).is_ok()
    }

    pub fn mutes(&self, user: UserId) -> bool {
        self.muted.binary_search(&user).is_ok()
    }

    pub fn is_listed(&self, owner: UserId, list: &str) -> bool {
        self.lists.binary_search_by(|(user, name)| (*user, &**name).cmp(&(owner, list))).is_ok()
    }

    pub fn hid(&self, activity: ActivityId) -> bool {
        self.hidden.binary_search(&activity).is_ok()
    }

    pub fn granted(&self, app: AppId, scope: Scope) -> bool {
        self.grants.binary_search(&(app, scope)).is_ok()
    }

    /// The outboxes that the reader's home is drawn from.
    pub fn sources(&self) -> impl Iterator<Item = Outbox> {
        let own = [Outbox::of(self.id), Outbox::mailbox_of(self.id)];
        self.following.iter().copied().map(Outbox::of).chain(own)
    }

    pub fn draws_from(&self, outbox: Outbox) -> bool {
        self.is(outbox.owner()) || (!outbox.is_mailbox() && self.follows(outbox.owner()))
    }

    pub fn heap_bytes(&self) -> usize {
        let users =
            self.following.len() + self.friends.len() + self.blocked.len() + self.muted.len();
        let pairs = self.closeness.len() + self.hidden.len() + self.grants.len();
        let lists: usize = self.lists.iter().map(|(_, name)| 32 + name.len()).sum();
        size_of::<Self>() + users * 4 + pairs * 8 + lists
    }
}
