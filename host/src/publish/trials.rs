//! What trying out a new version needs of ingest: its share of the submissions, and a
//! recording of some to replay.

use std::sync::Arc;

use feedloom_proto::{self as proto, action::Action as Asked};

use super::Publisher;
use crate::access::Caller;
use crate::model::{Action, Target, Term, UserName};
use crate::plugins::{Active, Sample};

/// A submission to record once it is stored, when the users that it names have numbers.
pub struct Pending {
    sample: Sample,
    users: Vec<UserName>,
}

impl Publisher {
    /// The plugins that serve the user whom a submission is from.
    pub(super) async fn plugins_for(
        &self,
        caller: &Caller,
        name: &str,
        submission: &proto::Submission,
    ) -> Arc<Active> {
        let plugins = &self.feeds.plugins;
        let live = plugins.live();
        let Some(plugin) = live.plugin(name).filter(|_| plugins.has_canary(name)) else {
            return live;
        };
        let named = caller.user().map(|user| &**user);
        if let Some(user) = named.or(submission.query.get("actor").map(String::as_str)) {
            return plugins.active(user);
        }
        // Only the plugin can find the user in its format, so the live version is asked.
        let actions =
            plugin.try_normalize(submission.clone()).await.result.unwrap_or_default().actions;
        let user = actions.into_iter().find_map(|action| match action.action? {
            Asked::Publish(activity) | Asked::Edit(activity) => Some(activity.actor),
            Asked::Retract(name) => name.actor,
            Asked::React(reaction) | Asked::Unreact(reaction) => Some(reaction.user),
        });
        plugins.active(user.as_ref().map_or(&submission.body[..], String::as_bytes))
    }

    pub(super) async fn record(&self, pending: Pending) {
        let names: Vec<&str> = pending.users.iter().map(|user| &**user).collect();
        // A sample that cannot be attributed is not worth failing a stored write for.
        if let Ok(users) = self.feeds.store.user_ids(&names).await {
            let all_known = names.iter().all(|name| users.contains_key(*name));
            let users = users.into_values().filter(|_| all_known).collect();
            self.feeds.plugins.recordings.keep(pending.sample, users);
        }
    }
}

impl Pending {
    pub(super) fn new(sample: Sample, actions: &[Action]) -> Self {
        let mut users = Vec::new();
        for action in actions {
            let target = match action {
                Action::Publish(draft) => {
                    users.push(&draft.actor);
                    users.extend(draft.patch.terms().filter_map(Term::user));
                    draft.refers_to.as_ref()
                }
                Action::React { target, user, .. } | Action::Detach(target, user) => {
                    users.push(user);
                    Some(target)
                }
                Action::Edit(target, patch) => {
                    users.extend(patch.terms().filter_map(Term::user));
                    Some(target)
                }
                Action::Delete(target) => Some(target),
            };
            if let Some(Target::Foreign { actor, .. }) = target {
                users.extend(actor);
            }
        }
        users.sort_unstable();
        users.dedup();
        Self { sample, users: users.into_iter().cloned().collect() }
    }
}
