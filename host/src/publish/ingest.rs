//! The normalize stage: a payload in a business's own format becomes actions.

use std::collections::BTreeMap;

use feedloom_proto as proto;

use super::{Publisher, Submission, trials::Pending};
use crate::access::Caller;
use crate::model::{Action, Code, Error, Result, Scope, Term, Time, UserName};

/// One raw request to a plugin.
pub struct Ingest {
    pub plugin: String,
    pub body: Vec<u8>,
    /// With lower-case names. The plugin gets only those that its manifest names.
    pub headers: BTreeMap<String, String>,
    pub query: BTreeMap<String, String>,
}

impl Publisher {
    pub async fn normalize(&self, caller: &Caller, ingest: Ingest) -> Result<Submission> {
        let Ingest { plugin: name, body, headers, query } = ingest;
        caller.require(Scope::Publish)?;
        caller.may_use_plugin(&name)?;
        let cap = query.get("to").map(|terms| Term::parse_cap(terms)).transpose()?;
        let submission =
            proto::Submission { body, headers, query, now: Time::now().0, ..Default::default() };
        let active = self.plugins_for(caller, &name, &submission).await;
        let plugin = active.plugin(&name).ok_or_else(|| {
            Error::not_found(format!("there is no plugin `{name:.60}`; GET /v1/plugins lists them"))
        })?;

        let recordings = &self.feeds.plugins.recordings;
        let mut sample = recordings.sample(plugin.manifest(), &submission);
        let normalized = plugin.normalize(submission).await;
        let is_refused = normalized.as_ref().map_or(true, |it| it.rejection.is_some());
        if let Some(sample) = sample.take_if(|_| is_refused) {
            recordings.keep(sample, Vec::new());
        }
        let normalized =
            normalized.map_err(|failure| Error::new(Code::PluginFailed, failure.to_string()))?;
        if let Some(reason) = normalized.rejection {
            return Err(Error::new(
                Code::Rejected,
                format!("`{name}` rejected the payload: {reason}"),
            ));
        }
        let actions = actions_of(normalized.actions, cap.as_deref())?;
        let recording = sample.map(|sample| Box::new(Pending::new(sample, &actions)));
        Ok(Submission {
            actions,
            recording,
            plugin: Some(name),
            lenient: true,
            newest_first: plugin.manifest().newest_first,
            ..Submission::default()
        })
    }
}

/// A plugin's actions, with no audience wider than `cap`.
fn actions_of(asked: Vec<proto::Action>, cap: Option<&[Term<UserName>]>) -> Result<Vec<Action>> {
    let capped = |(index, asked): (usize, proto::Action)| {
        let mut action =
            Action::try_from(asked).map_err(|error| error.at(format!("items[{index}]")))?;
        let (patch, cap) = match &mut action {
            Action::Publish(draft) => (&mut draft.patch, cap),
            // An edit that names no audience keeps the one it finds.
            Action::Edit(_, patch) if patch.to.is_none() => (&mut **patch, None),
            Action::Edit(_, patch) => (&mut **patch, cap),
            _ => return Ok(action),
        };
        // A plugin derives topics from the whole payload, so none means none.
        patch.topics.get_or_insert_default();
        patch.cap_audience(cap);
        Ok(action)
    };
    asked.into_iter().enumerate().map(capped).collect()
}
