use feedloom_proto::Normalized;
use prost::Message;

use crate::{Action, Error, Kept, Merged, Result, Scores, Submission, Window};

/// The type of a `normalize` hook.
pub type Normalize = fn(&Submission) -> Result<Vec<Action>>;

/// The type of a `filter`, `merge` or `rank` hook that answers with a `T`.
pub type ReadHook<T> = fn(&Window) -> Result<T>;

/// A plugin's manifest and hooks. [`plugin!`](crate::plugin) defines one, named `PLUGIN`.
#[derive(Clone, Copy, Debug)]
pub struct Plugin {
    /// The text of its `plugin.toml`.
    pub manifest: &'static str,
    /// Turns a submission into actions.
    pub normalize: Option<Normalize>,
    /// Chooses the candidates to keep.
    pub filter: Option<ReadHook<Kept>>,
    /// Groups candidates.
    pub merge: Option<ReadHook<Merged>>,
    /// Scores groups.
    pub rank: Option<ReadHook<Scores>>,
}

impl Plugin {
    /// A plugin with no hooks yet.
    pub const fn new(manifest: &'static str) -> Self {
        Self { manifest, normalize: None, filter: None, merge: None, rank: None }
    }
}

fn unreadable() -> Error {
    Error::Failed("the host's input does not match this SDK's ABI".into())
}

/// Runs `normalize` on the ABI's input. Only a failure is an `Err`.
pub(crate) fn normalize(hook: Normalize, input: &[u8]) -> Result<Normalized> {
    let submission = Submission(Message::decode(input).map_err(|_| unreadable())?);
    match hook(&submission) {
        Ok(actions) => Ok(Normalized { actions, rejection: None }),
        Err(Error::Rejected(reason)) => Ok(Normalized { actions: vec![], rejection: Some(reason) }),
        Err(failure) => Err(failure),
    }
}

/// Runs a read hook on the ABI's input.
pub(crate) fn read<T>(hook: ReadHook<T>, input: &[u8]) -> Result<T> {
    hook(&Window::decode(input).ok_or_else(unreadable)?)
}
