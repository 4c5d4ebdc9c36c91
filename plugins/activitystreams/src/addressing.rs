//! From `to`, `cc`, `bto`, `bcc` and `audience` to an audience that is never wider.
//!
//! Recipients go into the audience alone, which only the actor can read back.

use std::collections::BTreeSet;

use feedloom_sdk::{Audience, input};

use crate::Request;
use crate::node::{self, Node};

const PROPERTIES: [&str; 5] = ["to", "cc", "bto", "bcc", "audience"];

pub fn is_addressed(node: Node) -> bool {
    PROPERTIES.iter().any(|property| node.has(property))
}

/// Whom an activity and its object both allow, of those that say.
///
/// What has no addressing at all is private in ActivityPub, so only the
/// caller's `?to=` opens it to anyone but its actor.
pub fn audience(nodes: &[Node], actor: &str, request: &Request) -> Option<Audience> {
    let followers = followers_of(nodes, actor);
    let addressed = nodes.iter().filter(|node| is_addressed(**node));
    let terms = addressed.map(|node| terms(*node, &followers)).reduce(|a, b| both(&a, &b));
    if terms.is_none() && request.has_audience {
        return None;
    }
    let terms = terms.filter(|terms| !terms.is_empty()).unwrap_or([format!("user:{actor}")].into());
    Some(Audience { to: terms.into_iter().collect(), except: vec![] })
}

/// Only an embedded actor says where its followers are; servers agree on this default.
fn followers_of(nodes: &[Node], actor: &str) -> String {
    let people = nodes.iter().flat_map(|node| node.all("actor").chain(node.all("attributedTo")));
    let mut own = people.filter(|person| person.id() == Some(actor));
    let stated = own.find_map(|person| person.first("followers")?.id());
    stated.map_or_else(|| format!("{}/followers", actor.trim_end_matches('/')), str::to_owned)
}

fn terms(node: Node, followers: &str) -> BTreeSet<String> {
    let recipients = PROPERTIES.iter().flat_map(|property| node.all(property)).filter_map(Node::id);
    let term = |recipient: &str| match recipient {
        _ if node::term(recipient) == "Public" => Some("public".to_owned()),
        _ if recipient == followers => Some("followers".to_owned()),
        // Someone else's followers have no term. Any other collection names a user who never reads.
        _ if recipient.ends_with("/followers") || !input::is_id(recipient) => None,
        _ => Some(format!("user:{recipient}")),
    };
    recipients.filter_map(term).collect()
}

fn both(a: &BTreeSet<String>, b: &BTreeSet<String>) -> BTreeSet<String> {
    let allows = |terms: &BTreeSet<String>, term| terms.contains(term) || terms.contains("public");
    a.union(b).filter(|term| allows(a, *term) && allows(b, *term)).cloned().collect()
}
