//! Collections, such as an outbox or one of its pages.

use feedloom_sdk::{Action, Result, log, reject};

use crate::node::Node;
use crate::{Request, meaning};

/// What the embedded items ask for. Those that mean nothing to a feed are
/// logged and left out, unless that leaves nothing.
pub fn actions(collection: Node, request: &Request) -> Result<Vec<Action>> {
    let page = collection.first("first").filter(|page| page.is_embedded());
    let holder = page.filter(|_| items(collection).is_empty()).unwrap_or(collection);
    let mut items = items(holder);
    if items.is_empty() {
        reject!("the collection embeds no items, and Feedloom fetches no URL");
    }
    // Outboxes run newest first and histories oldest first, so their order says nothing.
    if items.iter().all(|item| item.has("published")) {
        items.sort_by_cached_key(|item| (item.time("published"), stage(*item)));
    } else {
        items.sort_by_cached_key(|item| (stage(*item), item.time("published")));
    }

    let (mut actions, mut declined) = (Vec::new(), None);
    for item in items {
        match meaning::actions(item, request) {
            Ok(more) => actions.extend(more),
            Err(reason) => {
                log::warn(&format!("left out an item of a collection: {reason}"));
                declined.get_or_insert(reason);
            }
        }
    }
    match declined {
        Some(reason) if actions.is_empty() => {
            reject!("no item of the collection is taken: {reason}")
        }
        _ => Ok(actions),
    }
}

fn items(collection: Node<'_>) -> Vec<Node<'_>> {
    let items = collection.all("items").chain(collection.all("orderedItems"));
    items.filter(|item| item.is_embedded()).collect()
}

/// Things are made before they are changed, and changed before they are taken back.
fn stage(item: Node) -> u8 {
    match item {
        _ if item.is_any(&["Delete", "Undo", "Tombstone"]) => 2,
        _ if item.is_any(&["Update", "Announce", "Like", "Dislike"]) => 1,
        _ => 0,
    }
}
