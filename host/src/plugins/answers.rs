//! Decodes hooks' answers, and refuses any that breaks the contract.

use feedloom_proto::{Kept, Merged, Normalized, Scores, action::Action};
use prost::Message;

use super::Manifest;
use crate::sandbox::Fault;

const MAX_ACTIONS: usize = 100_000;

/// Counts the actions in a `Normalized` without building them, since two
/// bytes of answer would otherwise take hundreds in memory.
#[derive(Message)]
struct ActionCount {
    #[prost(message, repeated, tag = "1")]
    actions: Vec<()>,
}

pub fn normalized(answer: &[u8], manifest: &Manifest) -> Result<Normalized, Fault> {
    let count = decode::<ActionCount>(answer)?.actions.len();
    if count > MAX_ACTIONS {
        return invalid(format!("it has {count} actions, and the limit is {MAX_ACTIONS}"));
    }
    let mut normalized: Normalized = decode(answer)?;
    if normalized.rejection.is_some() {
        normalized.actions.clear();
    }
    for action in &normalized.actions {
        match &action.action {
            None => return invalid("an action is empty"),
            Some(Action::Publish(activity) | Action::Edit(activity))
                if !manifest.declares(&activity.kind) =>
            {
                return invalid(format!(
                    "kind `{:.100}` is not `{}.` followed by one of the manifest's `kinds`",
                    activity.kind, manifest.name
                ));
            }
            Some(Action::Publish(activity)) if !activity.id.is_empty() => {
                return invalid("it sets an `id`, which only the host assigns");
            }
            Some(Action::Retract(name)) if name.actor.is_none() => {
                return invalid("a retraction names no actor");
            }
            Some(_) => {}
        }
    }
    Ok(normalized)
}

/// The indexes to keep, ascending.
pub fn kept(answer: &[u8], candidates: usize) -> Result<Vec<u32>, Fault> {
    let Kept { mut indexes } = decode(answer)?;
    check_indexes(indexes.iter(), candidates)?;
    indexes.sort_unstable();
    Ok(indexes)
}

/// The groups of two or more, each ascending.
pub fn merged(answer: &[u8], candidates: usize) -> Result<Vec<Vec<u32>>, Fault> {
    let Merged { groups } = decode(answer)?;
    check_indexes(groups.iter().flat_map(|group| &group.indexes), candidates)?;
    let mut groups: Vec<_> = groups.into_iter().map(|group| group.indexes).collect();
    groups.retain(|members| members.len() > 1);
    groups.iter_mut().for_each(|members| members.sort_unstable());
    Ok(groups)
}

pub fn scores(answer: &[u8], expected: usize) -> Result<Vec<f32>, Fault> {
    let Scores { scores } = decode(answer)?;
    if scores.len() != expected {
        return invalid(format!("it has {} scores for {expected} items", scores.len()));
    }
    match scores.iter().position(|score| !score.is_finite()) {
        Some(index) => invalid(format!("score {index} is not a finite number")),
        None => Ok(scores),
    }
}

fn check_indexes<'a>(
    indexes: impl Iterator<Item = &'a u32>,
    candidates: usize,
) -> Result<(), Fault> {
    let mut used = vec![false; candidates];
    for &index in indexes {
        match used.get_mut(index as usize) {
            None => return invalid(format!("index {index} is beyond {candidates} candidates")),
            Some(true) => return invalid(format!("index {index} is used twice")),
            Some(unused) => *unused = true,
        }
    }
    Ok(())
}

fn decode<T: Message + Default>(answer: &[u8]) -> Result<T, Fault> {
    T::decode(answer).or_else(|error| invalid(error.to_string()))
}

fn invalid<T>(reason: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Answer(reason.into()))
}
