//! Everyone's notifications in order, for a service that sends push or mail.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::judge::Judge;
use super::present::{Occasion, Profiles};
use crate::feed::{Feeds, consistently};
use crate::model::{Code, Error, NotificationGroup, Result, Stamp, Tally, UserId};

/// Stretches examined for one page, if none of their notifications counts.
const SCAN_ROUNDS: usize = 10;

#[derive(Serialize, ToSchema)]
pub struct NotificationPage {
    items: Vec<Notification>,
    users: Profiles,
    /// The `after` of the next request. Keep it: it is never null.
    next: String,
    /// Whether more may be waiting already.
    more: bool,
}

#[derive(Serialize, ToSchema)]
struct Notification {
    /// It can be passed as `after`.
    id: String,
    /// The recipient.
    user: String,
    actor: String,
    /// The `id` of its item in the recipient's inbox.
    group: String,
    #[serde(flatten)]
    occasion: Occasion,
}

/// Each is judged for its recipient, as their inbox would be at this moment.
pub async fn notifications_after(
    feeds: &Feeds,
    after: Option<&str>,
    limit: usize,
) -> Result<NotificationPage> {
    let epoch = feeds.store.identity().epoch;
    let mut after = match after.filter(|after| *after != "0") {
        Some(text) => Stamp(Tally::open(text, epoch).map_err(|error| error.at("after"))?),
        None => Stamp(0),
    };
    let (mut items, mut users, mut more) = (BTreeMap::new(), Profiles::default(), false);
    for _ in 0..SCAN_ROUNDS {
        let mut rows = feeds.store.notifications_after(after, limit + 1).await?;
        more = rows.len() > limit;
        rows.truncate(limit);
        let Some(last) = rows.last() else { break };
        after = last.group.newest();
        // What is passed over is never offered again, so it must not be judged on an older state.
        if !feeds.recent.reached_soon(feeds.store.last_mark().await?.position).await {
            return Err(Error::new(Code::Behind, "this node is behind the database; try again"));
        }
        let mut by_recipient = BTreeMap::<_, Vec<_>>::new();
        rows.into_iter()
            .for_each(|row| by_recipient.entry(row.recipient).or_default().push(row.group));
        for (recipient, groups) in by_recipient {
            let (judged, named) = consistently(|| judged(feeds, recipient, groups.clone())).await?;
            items.extend(judged);
            users.extend(named);
        }
        if !more || !items.is_empty() {
            break;
        }
    }
    let next = Tally { epoch, number: after.0 }.to_string();
    Ok(NotificationPage { items: items.into_values().collect(), users, next, more })
}

async fn judged(
    feeds: &Feeds,
    recipient: UserId,
    mut groups: Vec<NotificationGroup>,
) -> Result<(Vec<(Stamp, Notification)>, Profiles)> {
    let (card, mut users) = (feeds.graph.card(recipient).await?, Profiles::default());
    // An erased user has no name.
    let Ok(name) = card.name.parse() else { return Ok((Vec::new(), users)) };
    let viewer = feeds.viewer(Some(&name)).await?;
    let mut judge = Judge::new(feeds, &viewer);
    judge.sift(&mut groups).await?;
    groups.retain(|group| !group.members.is_empty());
    let items = judge.items(&groups, None, &mut users).await?;
    if !items.is_empty() {
        users.add(&[card]);
    }
    let epoch = feeds.store.identity().epoch;
    let notifications = groups.iter().zip(items).map(|(group, mut item)| {
        let notification = Notification {
            id: Tally { epoch, number: group.newest().0 }.to_string(),
            user: name.to_string(),
            actor: item.actors.pop().unwrap_or_default(),
            group: item.id,
            occasion: item.occasion,
        };
        (group.newest(), notification)
    });
    Ok((notifications.collect(), users))
}
