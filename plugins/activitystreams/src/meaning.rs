//! What one activity or object asks for. Whatever it says, it acts only on its
//! own actor's activities and reactions.

use feedloom_sdk::{Action, Error, ForeignName, Publish, Result, fit_foreign_id, input, reject};

use crate::node::Node;
use crate::{Request, addressing, content, validity};

const POSTS: [&str; 11] = [
    "Article",
    "Audio",
    "ChatMessage",
    "Document",
    "Event",
    "Image",
    "Note",
    "Object",
    "Page",
    "Question",
    "Video",
];
/// Activities that change nothing here, but are worth telling.
const DEEDS: [&str; 16] = [
    "Accept",
    "Activity",
    "Add",
    "Arrive",
    "Invite",
    "Join",
    "Leave",
    "Listen",
    "Move",
    "Offer",
    "Read",
    "Reject",
    "Remove",
    "TentativeAccept",
    "TentativeReject",
    "Travel",
];

pub fn actions(node: Node, request: &Request) -> Result<Vec<Action>> {
    let handled =
        ["Create", "Update", "Delete", "Announce", "Like", "Dislike", "Undo", "Tombstone"];
    let Some(sort) = node.types().find(|sort| handled.contains(sort) || DEEDS.contains(sort))
    else {
        return Ok(vec![publish(node, node, request)?.into()]);
    };
    if sort == "Create" || sort == "Update" {
        return objects(node, sort)?.map(|object| create(node, object, sort, request)).collect();
    }
    let actor = actor(&[node], request)?;
    match sort {
        "Tombstone" => Ok(vec![delete(actor, node)?]),
        "Delete" => objects(node, sort)?.map(|object| delete(actor, object)).collect(),
        "Announce" => {
            objects(node, sort)?.map(|object| announce(actor, node, object, request)).collect()
        }
        "Like" | "Dislike" => reactions(actor, node, feedloom_sdk::react),
        "Undo" => {
            let undone: Result<Vec<_>> =
                objects(node, sort)?.map(|done| undo(actor, done)).collect();
            Ok(undone?.concat())
        }
        _ => {
            let deed = content::activity(actor, node, sort, &request.settings)?
                .foreign_id(node.id().map(fit_foreign_id))
                .time(node.time("published"))
                .audience(addressing::audience(&[node], actor, request));
            Ok(vec![deed.into()])
        }
    }
}

fn create(activity: Node, object: Node, sort: &str, request: &Request) -> Result<Action> {
    if !object.is_embedded() {
        reject!("the `object` of this `{sort}` is only a link, and Feedloom fetches no URL");
    }
    if sort == "Create" {
        return Ok(publish(activity, object, request)?.into());
    }
    id(object, "the object of an `Update`")?;
    let post = publish(activity, object, request)?;
    let addressed = addressing::is_addressed(activity) || addressing::is_addressed(object);
    // Without addressing, it keeps the post's audience and so cannot stand in for a missed `Create`.
    Ok(if addressed { post.into() } else { post.audience(None).into_edit() })
}

/// `activity` is the object itself when that comes bare.
fn publish(activity: Node, object: Node, request: &Request) -> Result<Publish> {
    match object.types().next() {
        _ if object.is_any(&POSTS) => {}
        Some(sort @ ("Follow" | "Block" | "Ignore")) => {
            reject!("`{sort}` is a relation, not a feed item: use the routes under /v1/users")
        }
        Some(sort) => reject!("the type `{sort:.60}` is not one that a feed shows or acts on"),
        None if object.has("content") || object.has("contentMap") => {}
        None => reject!("the object has neither a `type` nor `content`"),
    }
    let actor = actor(&[activity, object], request)?;
    let authors: Vec<&str> = object.all("attributedTo").filter_map(Node::id).collect();
    if !authors.is_empty() && !authors.contains(&actor) {
        reject!("the object's `attributedTo` is not the activity's `actor`");
    }
    Ok(content::post(actor, object, &request.settings)?
        .foreign_id(object.id().or(activity.id()).map(fit_foreign_id))
        .time(object.time("published").or(activity.time("published")))
        .audience(addressing::audience(&[activity, object], actor, request)))
}

fn delete(actor: &str, object: Node) -> Result<Action> {
    let id = id(object, "what is deleted")?;
    if id == actor {
        reject!("this deletes an account: erase the user with DELETE /v1/users/{{id}}");
    }
    Ok(feedloom_sdk::retract(actor, fit_foreign_id(id)))
}

/// An embedded original is only the announcer's word for it, so it is never stored.
fn announce(actor: &str, activity: Node, object: Node, request: &Request) -> Result<Action> {
    let share = Publish::new(actor, "activitystreams.share")
        .shares(original(object)?)
        .foreign_id(share_id(activity, object)?)
        .time(activity.time("published"))
        .audience(addressing::audience(&[activity], actor, request));
    Ok(share.into())
}

fn share_id(activity: Node, object: Node) -> Result<String> {
    match activity.id().filter(|_| activity.all("object").nth(1).is_none()) {
        Some(id) => Ok(fit_foreign_id(id)),
        None => Ok(fit_foreign_id(&format!("announce:{}", original(object)?.foreign_id))),
    }
}

fn reactions<'a>(
    actor: &'a str,
    activity: Node,
    act: fn(&'a str, &'static str, ForeignName) -> Action,
) -> Result<Vec<Action>> {
    let (sort, kind) =
        if activity.is_any(&["Like"]) { ("Like", "like") } else { ("Dislike", "down") };
    objects(activity, sort)?.map(|object| Ok(act(actor, kind, original(object)?))).collect()
}

fn undo(actor: &str, done: Node) -> Result<Vec<Action>> {
    let doers: Vec<&str> = done.all("actor").filter_map(Node::id).collect();
    if !doers.is_empty() && !doers.contains(&actor) {
        reject!("only the `actor` of an activity can undo it");
    }
    let retract = |id| feedloom_sdk::retract(actor, id);
    match done.types().next() {
        _ if done.is_any(&["Like", "Dislike"]) => reactions(actor, done, feedloom_sdk::unreact),
        _ if done.is_any(&["Announce"]) && done.has("object") => {
            done.all("object").map(|object| share_id(done, object).map(retract)).collect()
        }
        _ if done.is_any(&["Create"]) => {
            let made =
                objects(done, "Create")?.map(|made| if made.id().is_some() { made } else { done });
            made.map(|made| delete(actor, made)).collect()
        }
        Some(sort) if !done.is_any(&DEEDS) && sort != "Announce" && sort != "Link" => {
            reject!("the type `{sort:.60}` is not one that a feed can undo")
        }
        _ => Ok(vec![retract(fit_foreign_id(id(done, "what is undone")?))]),
    }
}

/// Names what is liked or shared. Groups announce the `Create`, not its object.
fn original(object: Node) -> Result<ForeignName> {
    let created = object.first("object").filter(|_| object.is_any(&["Create"]));
    let object = created.unwrap_or(object);
    let author = object.first("attributedTo").and_then(Node::id).filter(|id| input::is_id(id));
    Ok(ForeignName {
        actor: author.map(str::to_owned),
        foreign_id: fit_foreign_id(id(object, "the `object`")?),
    })
}

/// The first actor or author that has an id, or else the caller's `?actor=`.
fn actor<'a>(nodes: &[Node<'a>], request: &Request<'a>) -> Result<&'a str> {
    let mut named = nodes.iter().flat_map(|node| node.all("actor").chain(node.all("attributedTo")));
    match named.find_map(Node::id) {
        Some(id) if validity::is_absolute(id) && input::is_id(id) => Ok(id),
        Some(_) => reject!("the actor's id must be an absolute URI of at most 200 bytes"),
        None => request.actor.ok_or_else(|| {
            Error::Rejected("the document names no actor by id: add `?actor=ID`".into())
        }),
    }
}

fn objects<'a>(activity: Node<'a>, sort: &str) -> Result<impl Iterator<Item = Node<'a>> + use<'a>> {
    if activity.first("object").is_none() {
        reject!("this `{sort}` has no `object`");
    }
    Ok(activity.all("object"))
}

fn id<'a>(node: Node<'a>, what: &str) -> Result<&'a str> {
    node.id().ok_or_else(|| Error::Rejected(format!("{what} has no `id` to find it by")))
}
